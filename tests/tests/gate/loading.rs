//! Arguments, and task files as people write them.

use crate::support::*;

const WORK: &str = "goal: Write the marker\nacceptance_criteria:\n  - id: marker\n    verify: {cmd: test -f marker}\n";

fn run_text(text: impl AsRef<[u8]>, flags: &[&str]) -> (World, Output) {
    let mut world = World::new();
    world.agent_does("touch marker");
    world.write("task.yaml", text);
    let output = world
        .command("ccs-dispatch-run")
        .arg("task.yaml")
        .args(flags)
        .run();
    (world, output)
}

#[track_caller]
fn refused(text: impl AsRef<[u8]>, kind: &str, cause: &str) {
    let (world, output) = run_text(text, &[]);
    let output = output.exits(2).says(cause);
    assert!(
        output.stderr.starts_with(&format!(
            "gate: task {kind}: {}/task.yaml\n",
            world.repo.display()
        )),
        "{output}"
    );
    assert!(
        output
            .stderr
            .ends_with("\nccs-dispatch-run: could not load task: task.yaml\n"),
        "{output}"
    );
    assert!(output.stdout.is_empty() && !world.runs().exists() && !world.exists("marker"));
}

#[test]
fn usage_goes_to_stdout() {
    let world = World::empty();
    for name in ["ccs-dispatch-run", "ccs-dispatch-plan"] {
        for (flags, code) in [(&[][..], 1), (&["-h"], 0), (&["--help"], 0)] {
            assert_eq!(
                world
                    .command(name)
                    .args(flags)
                    .run()
                    .exits(code)
                    .prints("Usage: ")
                    .stderr,
                ""
            );
        }
    }
}

#[test]
fn extra_arguments_are_ignored_but_never_hide_a_flag() {
    let text = format!("id: t\n{WORK}");
    run_text(&text, &["other", "--unknown"])
        .1
        .ok()
        .says("`other` is ignored");
    run_text(&text, &["other", "--strict"])
        .1
        .exits(2)
        .says("USAGE: `--strict` comes after");
}

#[test]
fn a_load_error_names_its_place_and_leaves_nothing() {
    let invalid = "validation failed";
    refused(
        format!("{WORK}id: fix/auth"),
        invalid,
        "task.yaml:5: id: cannot hold `/`",
    );
    refused(
        format!("id: t\n{WORK}  - {{id: verdict, verify: {{cmd: x}}}}"),
        invalid,
        "`verdict` is reserved",
    );
    refused(
        format!("id: t\nexecution_policy:\n  loop_budget: 2.5\n{WORK}"),
        invalid,
        "task.yaml:3: execution_policy.loop_budget:",
    );
    refused(
        format!("id: t\nbackend: agentpager\n{WORK}"),
        invalid,
        "agentpager is not supported",
    );
    refused(
        format!("id: t\nexecutor: cluade\n{WORK}"),
        invalid,
        "did you mean `claude`?",
    );
    refused(
        format!("id: t\n{WORK}  - {{id: p, verify: {{plugin: absent}}}}"),
        invalid,
        "task.yaml:6: acceptance_criteria[1].verify.plugin:",
    );
    refused(
        format!("id: t\nscope: {{cwd: absent}}\n{WORK}"),
        invalid,
        "absent is not a directory",
    );
    refused(
        format!("id: t\nscope: {{cwd: ../bin}}\n{WORK}"),
        invalid,
        "is not in a git repository",
    );
    refused("id: t\ngoal: [", "YAML parse failed", "task.yaml:");
    refused(
        format!("id: t\n{WORK}  - id: n\n    verify:\n      cmd: ! grep x y"),
        "YAML parse failed",
        "put the whole value in quotes",
    );
    refused(
        b"id: t\ngoal: caf\xe9",
        "YAML parse failed",
        "task.yaml:2: this is not UTF-8",
    );
    let world = World::new();
    world.sh("mkfifo pipe").ok();
    for name in ["absent.yaml", "pipe"] {
        world
            .alp(&["gate", "run", name])
            .exits(2)
            .says("gate: task file not found: ");
    }
}

#[test]
fn input_past_a_limit_is_refused_under_a_memory_cap() {
    let world = World::new();
    let mut bomb = "x-0: &a0 [x, x]\n".to_owned();
    for level in 1..60 {
        bomb += &format!("x-{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
    }
    world.write("bomb.yaml", bomb);
    world.write("deep.yaml", "- ".repeat(1_000_000));
    world.sh("truncate -s 20G huge.yaml").ok();
    for name in ["bomb", "deep", "huge"] {
        world
            .sh(&format!(
                "ulimit -d 150000 -t 20; exec ccs-dispatch-run {name}.yaml"
            ))
            .exits(2)
            .says("YAML_TOO_LARGE");
    }
}

#[test]
fn unquoted_words_are_text() {
    let (world, output) = run_text(
        "id: 0042\ngoal: 2027-05-06\nacceptance_criteria: [{id: 1, text: 2027-05-06, verify: {cmd: false}}]",
        &[],
    );
    output.exits(10).prints("/0042-chain-01\n");
    assert_eq!(world.text("1/1/prompt.md"), "Task: 2027-05-06");
    assert_eq!(
        fields(&world.json("1/2/gate/1.json"), "cmd exit_code text"),
        json!(["false", 1, "2027-05-06"])
    );
}

#[test]
fn a_file_saved_on_windows_with_anchors_runs_and_is_frozen_as_it_is() {
    let text = "\u{feff}# note\r\nid: t\r\nx-check: &check\r\n  cmd: |\r\n    cd .\r\n    test -f marker\r\ngoal: g\r\n\
                scope: {cwd: ~/../root/repo}\r\nacceptance_criteria:\r\n  - {id: a, verify: {<<: *check}}\r\n";
    let (world, output) = run_text(text, &["--strict"]);
    output.ok();
    assert_eq!(world.text("1/task.yaml"), text);
}

#[test]
fn a_near_key_is_refused_and_a_note_warns_unless_strict() {
    run_text(format!("id: t\nnetx: other.yaml\n{WORK}"), &[])
        .1
        .exits(2)
        .says("task.yaml:2: netx: unknown key; did you mean `next`?");
    let text = format!("id: t\nticket: 12\n{WORK}");
    run_text(&text, &[])
        .1
        .ok()
        .says("task.yaml:2: ticket: unknown key, ignored");
    run_text(&text, &["--strict"])
        .1
        .exits(2)
        .says("ticket: unknown key");
}

#[test]
fn the_starter_is_valid_with_every_comment_switched_on() {
    let world = World::new();
    world.write(
        ".alp/settings.json",
        json!({"verify": {"commands": [{"id": "test", "run": "echo 'a: b'"}]}}).to_string(),
    );
    assert_eq!(
        world.alp(&["gate", "new", "my fix"]).ok().stdout,
        "my fix.yaml\n"
    );
    let checked = world
        .alp(&["gate", "check", "--strict", "--json", "my fix.yaml"])
        .ok()
        .json();
    assert_eq!(
        fields(&checked["hops"][0], "task_id already_passing"),
        json!(["my fix", ["tests"]])
    );
    world.write(
        "my fix.yaml",
        regex::Regex::new(r"(?m)^( *)# (\w+: )")
            .unwrap()
            .replace_all(&world.read("my fix.yaml"), "$1$2")
            .as_bytes(),
    );
    let edited = world.read("my fix.yaml");
    world
        .alp(&["gate", "check", "--strict", "my fix.yaml"])
        .exits(2)
        .says("TASK_NOT_FOUND")
        .says("second.task.yaml");
    world
        .alp(&["gate", "new", "my fix"])
        .exits(2)
        .says("TASK_EXISTS");
    assert_eq!(world.read("my fix.yaml"), edited);
}
