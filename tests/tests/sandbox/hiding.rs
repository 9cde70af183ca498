use std::os::unix::net::UnixListener;

use alp_tests::{RunExt, World};
use serde_json::json;

use crate::{claude_task, gate, gate_command};

#[test]
fn alps_state_is_hidden_and_the_rest_of_home_is_not() {
    let world = World::new();
    world.write(
        world.home.join(".alp/memory/private/main/note.md"),
        "private",
    );
    world.write(world.home.join("note.md"), "open");
    let look =
        |file: &str| format!("cat ~/.alp/memory/private/main/note.md ~/note.md > {file}; true");
    gate(&world, &look("worker"), &look("check")).ok();
    assert_eq!(
        [world.read("worker"), world.read("check")],
        ["open", "open"]
    );
}

#[test]
fn settings_hide_and_expose_paths() {
    let world = World::new();
    for file in ["keys/secret", "keys/public/known", "token"] {
        world.write(world.home.join(file), format!("{file} "));
    }
    let sandbox = json!({"hide": ["~/keys", "~/token"], "expose": ["~/keys/public"]});
    world.machine_settings(json!({"sandbox": sandbox}));
    gate(
        &world,
        "cat ~/keys/secret ~/keys/public/known ~/token > seen; true",
        "true",
    )
    .ok();
    assert_eq!(world.read("seen"), "keys/public/known ");
}

#[test]
fn only_an_open_worker_gets_a_login_and_the_ssh_agent() {
    let mut world = World::new();
    world.write(
        world.home.join(".claude/.credentials.json"),
        "made-up login\n",
    );
    let socket = world.root.join("ssh-agent");
    let _agent = UnixListener::bind(&socket).unwrap();
    world.set("SSH_AUTH_SOCK", &socket);
    world.set("ANTHROPIC_API_KEY", "dummy");
    world.set("PROJECT_SETTING", "kept");
    let look = |file: &str| {
        let original = socket.display();
        format!(
            r#"exec > {file}; cat ~/.claude/.credentials.json; echo $ANTHROPIC_API_KEY $PROJECT_SETTING
            for socket in "$SSH_AUTH_SOCK" {original}; do test -S "$socket" && echo $socket; done; true"#
        )
    };
    gate(&world, &look("worker"), &look("check")).ok();
    assert_eq!([world.read("worker"), world.read("check")], ["kept\n"; 2]);
    world.machine_settings(serde_json::json!({"taskDefaults": {"network": "open"}}));
    gate(&world, &look("worker"), &look("check")).ok();
    assert_eq!(
        world.read("worker"),
        "made-up login\ndummy kept\n/run/alp/ssh-agent\n"
    );
    assert_eq!(world.read("check"), "kept\n");
}

#[test]
fn a_cli_under_tmp_gets_its_prefix_back_and_nothing_beside_it() {
    let mut world = World::new();
    let outer = tempfile::tempdir_in("/tmp").unwrap();
    let prefix = outer.path().join("prefix");
    world.write(outer.path().join("beside"), "beside");
    world.write(prefix.join("lib/data"), "data");
    let cli = format!(
        "#!/bin/sh\ncat {0}/lib/data {0}/../beside > seen\nexit 0\n",
        prefix.display()
    );
    world.write(prefix.join("bin/claude"), cli);
    world
        .sh(&format!("chmod +x {}/bin/claude", prefix.display()))
        .ok();
    world.set(
        "PATH",
        format!(
            "{}/bin:{}",
            prefix.display(),
            world.variables["PATH"].display()
        ),
    );
    gate_command(&world, &claude_task("true")).run().ok();
    assert_eq!(world.read("seen"), "data");
}

#[test]
fn a_socket_that_goes_while_the_sandbox_is_set_up_stops_nothing() {
    let world = World::new();
    let bubblewrap = world.sh("command -v bwrap").ok().stdout;
    let [going, staying] = ["going", "staying"].map(|name| world.root.join(name));
    let _servers = [&going, &staying].map(|directory| {
        std::fs::create_dir(directory).unwrap();
        UnixListener::bind(directory.join("socket")).unwrap()
    });
    let (going, staying) = (going.display(), staying.display());
    world.write(
        world.bin.join("bwrap"),
        format!(
            "#!/bin/sh\ncase $* in *a-worker*) /bin/rm -rf {going};; esac\nexec {} \"$@\"\n",
            bubblewrap.trim()
        ),
    );
    world.sh("chmod +x ../bin/bwrap").ok();
    let worker = format!("test -S {staying}/socket || echo a-worker >> ran");
    gate(&world, &worker, "test -f ran").ok();
    assert_eq!(world.read("ran"), "a-worker\n");
    assert!(!world.root.join("going").exists());
}
