//! What any well-behaved command does.

use std::process::Stdio;

use alp_tests::{RunExt, World};

#[test]
fn colour_is_for_terminals_and_no_color_turns_it_off() {
    let world = World::new();
    for command in ["alp mode set nothing", "alp --help"] {
        let has_escapes = |prefix: &str| {
            world
                .on_terminal(&format!("{prefix} {command}"), "")
                .stdout
                .contains('\x1b')
        };
        assert!(has_escapes(""), "{command}");
        assert!(
            has_escapes("NO_COLOR="),
            "an empty NO_COLOR counts as unset: {command}"
        );
        assert!(!has_escapes("NO_COLOR=1"), "{command}");
        let piped = world.sh(&format!("TERM=xterm {command} 2>&1"));
        assert!(
            !piped.stdout.is_empty() && !piped.stdout.contains('\x1b'),
            "{piped}"
        );
    }
}

#[test]
fn a_closed_pipe_changes_no_outcome() {
    let world = World::new();
    for (arguments, code) in [
        ("--help", 0),
        ("completions bash", 0),
        ("skill print", 0),
        ("mode show", 0),
        ("delegation list", 0),
        ("plugin list", 0),
        ("trust verify", 1),
        ("mode set nothing", 2),
    ] {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        let mut command = world.command("alp");
        command.args(arguments.split(' ')).stdout(closed());
        let output = command.run().exits(code);
        assert!(!output.stderr.contains("pipe"), "{output}");
        command
            .stdout(closed())
            .stderr(closed())
            .env("ALP_LOG", "debug")
            .run()
            .exits(code);
    }
}

#[test]
fn a_full_disk_on_stdout_is_an_error() {
    World::empty()
        .sh("alp skill print >/dev/full")
        .exits(2)
        .says("cannot write to stdout");
}

#[test]
fn alp_log_writes_to_stderr_alone() {
    let mut world = World::new();
    world.machine_settings(serde_json::json!({}));
    let quiet = world.alp(&["mode", "show"]).ok();
    assert_eq!(quiet.stderr, "");
    for (filter, expected) in [
        ("debug", "settings.json"),
        ("alp_settings=debug", "settings.json"),
        ("a=b=c", "ALP_LOG is ignored"),
    ] {
        world.set("ALP_LOG", filter);
        assert_eq!(
            world.alp(&["mode", "show"]).ok().says(expected).stdout,
            quiet.stdout
        );
    }
    world.set("ALP_LOG", "error");
    assert_eq!(world.alp(&["mode", "show"]).stderr, "");
}
