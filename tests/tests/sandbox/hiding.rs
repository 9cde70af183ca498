use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use alp_tests::{RunExt, World, eventually};
use serde_json::json;

use crate::{attempt_directory, claude_task, gate, gate_command, printed_by_both, task};

#[test]
fn a_worker_and_a_check_see_only_what_is_listed() {
    let world = World::new();
    let files = [
        world.home.join(".alp/memory/private/main/note.md"),
        world.home.join(".bashrc"),
        world.home.join("code/shop/.env"),
        world.outside.join("shop/.env"),
        world.root.join("on-path"),
    ];
    for (number, file) in files.iter().enumerate() {
        world.write(file, number.to_string());
    }
    let files = files.map(|file| file.display().to_string()).join(" ");
    let look = format!("cat {files}");
    assert_eq!(printed_by_both(&world, &look), ["4"; 2]);
    world.machine_settings(json!({"sandbox": {"expose": ["~/code", world.outside]}}));
    assert_eq!(printed_by_both(&world, &look), ["234"; 2]);
}

#[test]
fn a_failure_that_names_a_hidden_path_gets_the_line_that_lets_it_in() {
    let world = World::new();
    world.write(world.outside.join("fixture"), "data");
    symlink(&world.outside, world.home.join("data")).unwrap();
    let line = r#""sandbox": {"expose": ["~/data/fixture"]}"#;
    let failed = gate(&world, "touch work", "cat ~/data/fixture ~/absent")
        .exits(10)
        .says(line);
    assert!(!failed.stderr.contains("absent exists"), "{failed}");
    world.machine_settings(serde_json::from_str(&format!("{{{line}}}")).unwrap());
    gate(&world, "touch more", "cat ~/data/fixture").ok();
}

#[test]
fn a_socket_that_is_made_during_a_run_is_out_of_reach_unless_it_is_exposed() {
    let world = World::new();
    let [unlisted, exposed] = ["unlisted", "exposed"].map(|name| world.home.join(name));
    world.sh("mkdir ~/unlisted ~/exposed ../flags").ok();
    world.machine_settings(json!({"sandbox": {"expose": [exposed]}}));
    let worker = "touch begun; until [ -e ../flags/go ]; do sleep 0.05; done; cd; ls -d */socket >$OLDPWD/seen";
    std::thread::scope(|scope| {
        let run = scope.spawn(|| gate(&world, worker, "true"));
        eventually("the worker", || world.has_anywhere("begun"));
        let _servers =
            [unlisted, exposed].map(|place| UnixListener::bind(place.join("socket")).unwrap());
        world.write("../flags/go", "");
        run.join().unwrap().ok();
    });
    assert_eq!(world.read("seen"), "exposed/socket\n");
}

#[test]
fn a_sibling_package_shows_if_the_user_named_it_and_not_if_the_worker_did() {
    let world = World::new();
    for name in ["kit", "shop"] {
        world.write(world.outside.join(name).join("package.json"), name);
        world.write(world.outside.join(name).join(".env"), "secret");
    }
    let manifest = |name: &str| json!({"config": {name: format!("file:../../outside/{name}")}});
    world.write("package.json", manifest("kit").to_string());
    let look = "cat ../../outside/{kit,shop}/{package.json,.env}";
    let worker = format!("{look} >worker; echo '{}' >package.json", manifest("shop"));
    let output = gate(&world, &worker, &format!("{look}; true")).ok();
    let check = world.read_json(attempt_directory(&output).join("gate/check.json"));
    assert_eq!(world.read("worker"), "kit");
    assert_eq!(check["stdout_tail"], "kit");
}

#[test]
fn a_session_in_the_home_directory_sees_its_files_and_not_its_dotfiles() {
    let mut world = World::new();
    for file in ["notes", ".bashrc", ".ssh/id"] {
        world.write(world.home.join(file), format!("in {file}\n"));
    }
    world.agent_does("cat notes .bashrc .ssh/id; git config user.name");
    let mut session = world.command("alp");
    let ran = session
        .args(["run", "look"])
        .current_dir(&world.home)
        .run()
        .ok();
    assert_eq!(ran.stdout, "in notes\nTest\n");
}

#[test]
fn a_reviewers_script_runs_from_wherever_it_lies_and_sees_nothing_beside_it() {
    let world = World::new();
    world.write(world.home.join("reviews/other"), "");
    world.write(
        world.home.join("reviews/review.sh"),
        "test -e ~/reviews/other || echo 'REVIEW neat: PASS fine'",
    );
    let mut task = task("touch work", "true");
    let criteria = task["acceptance_criteria"].as_array_mut().unwrap();
    criteria
        .push(json!({"id": "neat", "text": "It is neat", "verify": {"guidance": "Look at it"}}));
    task["stage2"] = json!("auto");
    task["reviewer"] = json!({"executor": "command", "command": "sh ~/reviews/review.sh"});
    gate_command(&world, &task).run().ok();
}

#[test]
fn a_cli_gets_its_instructions_and_its_key_helper_and_not_its_history() {
    let mut world = World::new();
    let settings =
        json!({"apiKeyHelper": "sh ~/keys/helper.sh", "statusLine": {"command": "~/keys/unused"}});
    for (file, text) in [
        (".claude/settings.json", &*settings.to_string()),
        (".claude/CLAUDE.md", "@style.md\n"),
        (".claude/style.md", "style\n"),
        (".claude/history.jsonl", "history\n"),
        ("keys/helper.sh", "helper\n"),
        ("keys/unused", "unused\n"),
    ] {
        world.write(world.home.join(file), text);
    }
    world.agent_does("exec >seen; cd; cat $CLAUDE_CONFIG_DIR/CLAUDE.md .claude/{style.md,history.jsonl,settings.json} keys/*; true");
    gate_command(&world, &claude_task("true")).run().ok();
    assert_eq!(world.read("seen"), "@style.md\nstyle\nhelper\n");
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
    let look = format!(
        r#"cat ~/.claude/.credentials.json; echo $ANTHROPIC_API_KEY $PROJECT_SETTING
        for socket in "$SSH_AUTH_SOCK" {}; do test -S "$socket" && echo $socket; done"#,
        socket.display()
    );
    assert_eq!(printed_by_both(&world, &look), ["kept"; 2]);
    world.machine_settings(serde_json::json!({"taskDefaults": {"network": "open"}}));
    assert_eq!(
        printed_by_both(&world, &look),
        ["made-up login\ndummy kept\n/run/alp/ssh-agent", "kept"]
    );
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
    let going = going.display();
    let staying = staying.display();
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
