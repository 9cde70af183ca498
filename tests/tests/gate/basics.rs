//! One hop: its output, its verdicts and its evidence.

use alp_tests::project_root;

use crate::support::*;

fn keys(value: &Value) -> String {
    value
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn an_accepted_hop_leaves_the_documented_evidence() {
    let world = World::new();
    let task = task(
        "echo hello > new.txt; echo said; echo warned >&2",
        "cat new.txt; echo note >&2",
    )
    .with(json!({"model": "m1"}))
    .and(json!({"id": "style", "verify": {"guidance": "tidy"}}));
    let ran = world.gate(task.clone()).ok();
    let run = world.runs().join("t-chain-01");
    let expected = "run: RUN\noutcome: accepted (see RUN/chain.json)\nsuggested trailer: X-Executor: claude/m1 (ccs-dispatch-run)\n";
    assert_eq!(
        (ran.stdout, ran.stderr),
        (
            expected.replace("RUN", run.to_str().unwrap()),
            "gate: unproven: the checks pass, but nothing was seen to fail before the work; \
             no one has judged the guidance in style\n"
                .to_owned()
        )
    );

    let hop = json!({"hop": 1, "task_id": "t", "outcome": "accepted", "attempts": 1, "dir": run.join("hop-01-t"), "executor": "claude", "model": "m1", "cost_usd": null});
    let chain = json!({"chain_id": "t-chain-01", "hops": [hop], "stopped_at_hop": 1, "stop_reason": "empty-next", "outcome": "accepted", "depth": 0, "stop_detail": null, "error": null, "cost_usd": null});
    assert_eq!(world.text("chain.json"), format!("{chain:#}\n"));
    let ending = json!({"outcome": "accepted", "attempts": 1, "stage2": null, "worker_rc": 0, "escalation": null, "decision": null});
    assert_eq!(world.text("1/final.json"), format!("{ending:#}\n"));

    let head = world.sh("git rev-parse HEAD").stdout;
    assert_eq!(world.text("1/base-commit"), head);
    assert_eq!(world.text("1/task.yaml"), world.read(world.save(&task)));
    assert_eq!(
        world.text("1/1/prompt.md"),
        format!("Task: {}", task["goal"].as_str().unwrap())
    );
    let execution = &world.json("1/1/worker.json")["execution_id"];
    let repro = json!({"executor": "claude", "model": "m1", "cli_version": "0.0.0 (scripted agent)", "cwd_head": head.trim(), "sandbox": true, "execution_id": execution});
    assert_eq!(world.json("1/1/repro.json"), repro);
    assert!(
        ["said\n", "warned\n"]
            .iter()
            .all(|line| world.text("1/1/executor-output.md").contains(line))
    );
    assert_eq!(world.text("1/1/executor-exit-code"), "0\n");
    assert_eq!(world.text("1/1/git-status.txt"), "?? new.txt\n");
    assert!(
        world
            .text("1/1/diff.patch")
            .contains("+++ b/new.txt\n@@ -0,0 +1 @@\n+hello\n")
    );
    assert!(
        !world.evidence("1/1/worker-error").exists() && !world.evidence("1/ac-lint.json").exists()
    );

    let done = world.json("1/1/gate/done.json");
    let style = world.json("1/1/gate/style.json");
    let verdict = world.json("1/1/gate/verdict.json");
    assert!(keys(&done).starts_with("ac_id track cmd verdict exit_code stdout_tail stderr_tail duration_ms na_reason stage2_note"));
    assert_eq!(
        fields(&done, "track verdict exit_code stdout_tail stderr_tail"),
        json!(["cmd", "PASS", 0, "hello", "note"])
    );
    assert_eq!(
        fields(
            &style,
            "track cmd verdict exit_code stdout_tail duration_ms"
        ),
        json!(["guidance", null, "SKIPPED_FOR_LLM", null, "", null])
    );
    assert!(keys(&verdict).starts_with(
        "verdict attempt failed_acs loop_budget_remaining next_executor timestamp worker_error"
    ));
    let same = json!({"cli": "", "reason": "same_executor_no_tier_ladder"});
    assert_eq!(
        fields(
            &verdict,
            "verdict attempt failed_acs loop_budget_remaining next_executor"
        ),
        json!(["PASS", 1, [], 0, same])
    );
}

#[test]
fn the_example_catches_a_false_claim_and_passes_on_retry() {
    let mut world = World::new();
    world.set("TZ", "XXX-8");
    world
        .sh(&format!(
            "cp '{}'/examples/gate/* . && git add -A && git commit -qm example",
            project_root().display()
        ))
        .ok();
    let ran = world
        .command("ccs-dispatch-run")
        .arg("task.yaml")
        .run()
        .ok();
    ran.says("task.yaml, so the worker can read its criteria\n");
    assert!(
        world
            .text("1/1/executor-output.md")
            .contains("All tests pass")
    );
    let verdict = world.json("1/1/gate/verdict.json");
    assert_eq!(
        fields(&verdict, "verdict failed_acs"),
        json!(["RETRY", ["tests"]])
    );
    assert!(verdict["timestamp"].as_str().unwrap().ends_with("+08:00"));
    assert_eq!(world.json("1/2/gate/verdict.json")["verdict"], "PASS");
}

#[test]
fn a_retry_is_told_the_facts_and_none_of_the_workers_words() {
    let world = World::new();
    let task = task("echo MY$((1+1))WORDS", "seq 5000; echo broke >&2; exit 3")
        .and(json!({"id": ".a", "verify": {"cmd": "false"}}))
        .and(json!({"id": "fine", "verify": {"cmd": "echo UNSEEN"}}));
    world
        .gate(task)
        .exits(10)
        .prints("outcome: escalated, stop=ESCALATE (see ")
        .says("gate: done FAIL: exit 3");
    let prompt = world.text("1/2/prompt.md");
    assert!(prompt.starts_with("attempt-1 failed the acceptance gate:\n- .a FAIL: `false` → exit 1\n- done FAIL: `seq 5000; echo broke >&2; exit 3` → exit 3\n"));
    assert!(prompt.contains("    5000\n    broke\n") && prompt.contains("\n\nTask: #!sh"));
    assert!(
        prompt.len() < 5000 && !prompt.contains("MY2WORDS") && !prompt.contains("UNSEEN"),
        "{prompt}"
    );
    assert_eq!(
        world.json("1/1/gate/verdict.json")["failed_acs"],
        json!(["done", ".a"])
    );
    assert_eq!(
        fields(&world.json("1/final.json"), "attempts escalation"),
        json!([2, {"reason": "gate"}])
    );
}

#[test]
fn variables_set_the_defaults() {
    let mut world = World::new();
    world.set("CCS_DISPATCH_GATE_LOOP_BUDGET", "2");
    world.set("CCS_DISPATCH_GATE_CMD_TAIL_CHARS", "4");
    world.set("CCS_DISPATCH_TIMEOUT", "");
    world.gate(task("", "printf abcdefg; false")).exits(10);
    let remaining = [1, 2, 3].map(|n| {
        fields(
            &world.json(&format!("1/{n}/gate/verdict.json")),
            "verdict loop_budget_remaining",
        )
    });
    assert_eq!(
        remaining,
        [
            json!(["RETRY", 1]),
            json!(["RETRY", 0]),
            json!(["ESCALATE", 0])
        ]
    );
    assert_eq!(world.json("1/1/gate/done.json")["stdout_tail"], "defg");
    world.set("CCS_DISPATCH_TIMEOUT", "1s");
    world
        .gate(task("", "true"))
        .exits(2)
        .says("VARIABLE_INVALID: CCS_DISPATCH_TIMEOUT");
}

#[test]
fn the_patch_holds_the_workers_changes_and_no_others() {
    let world = World::new();
    world.commit(&[("staged", "a\n"), ("committed", "a\n"), ("dirty", "a\n")]);
    world.write("dirty", "mine\n");
    world.write("untracked", "mine\n");
    let script = "echo b > committed; git commit -qm work committed; echo b > staged; git add staged; echo b > new";
    world.gate(task(script, "touch litter")).ok();
    let patch = world.text("1/1/diff.patch");
    let files: Vec<_> = patch
        .lines()
        .filter_map(|line| line.strip_prefix("+++ b/"))
        .collect();
    assert_eq!(files, ["committed", "new", "staged"]);
    assert!(!patch.contains("litter"));
}

#[test]
fn runs_are_numbered_past_every_existing_one() {
    let world = World::new();
    world.write(world.runs().join("t-chain-02/keep"), "");
    world.write(world.runs().join("t-chain-x-chain-01/keep"), "");
    world.gate(task("", "true")).ok().prints("/t-chain-03\n");
}

#[test]
fn evidence_kept_inside_the_checkout_is_no_change_and_out_of_reach() {
    let mut world = World::new();
    world.set("XDG_DATA_HOME", world.repo.join("evidence"));
    let script =
        "echo noise; rm -rf evidence/*/*/runs/*; cat evidence/*/*/runs/*/*/task.yaml > seen; true";
    world.gate(task(script, "true")).ok();
    let patch = world
        .read("evidence/ccs-dashboard/dispatch/runs/t-chain-01/hop-01-t/attempt-01/diff.patch");
    assert_eq!(
        (patch.matches("diff --git").count(), world.read("seen")),
        (1, String::new()),
        "{patch}"
    );
}

#[test]
fn the_lint_advises_and_changes_nothing() {
    let world = World::new();
    let task = task("", r#"test "$(printf 'b\na\n' | sort | xargs)" = "b a" || true"#)
        .and(json!({"id": "set", "verify": {"cmd": r#"[ "$(echo b a | tr ' ' '\n' | sort | xargs)" = "a b" ]"#}}));
    world
        .gate(task)
        .ok()
        .says("ccs-dispatch: AC lint (advisory): t/done: AC_SORT_ORDER: ")
        .says("t/set: AC_LITERAL_SET: ");
    let hits = json!([
        {"ac_id": "done", "rule": "AC_SORT_ORDER", "collation": "C.UTF-8", "literal": "b a", "recomputed": "a b"},
        {"ac_id": "set", "rule": "AC_LITERAL_SET", "collation": "C.UTF-8", "literal": "a b", "recomputed": null},
    ]);
    assert_eq!(
        world.json("1/ac-lint.json"),
        json!({"advisory": true, "task_id": "t", "hits": hits})
    );
}

#[test]
fn progress_can_be_asked_for_without_a_terminal() {
    let world = World::new();
    let task = task("touch work", "true")
        .and(json!({"id": "new", "before": "fail", "verify": {"cmd": "test -f work"}}));
    let ran = world
        .gate_with(task, &["--progress"])
        .ok()
        .says("t  ·  before any work\n  new fails, as it must\ntask 1 t  ·  attempt 1 of 2");
    assert!(ran.stderr.ends_with("  verdict PASS\n") && !ran.stderr.contains('\u{1b}'));
}

#[test]
fn a_terminal_shows_progress_that_an_agent_cannot_steer() {
    let world = World::new();
    let call = json!({"type": "assistant", "message": {"id": "m", "content": [
        {"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "make \u{1b}]0;owned\u{7}"}},
    ]}});
    world.write("call.json", format!("{call}\n"));
    let file = world.save(&task(
        "cat call.json; until grep -qs 'Bash make' ../screen; do sleep 0.05; done",
        "true",
    ));
    let screen = world
        .on_terminal(
            &format!("script -qfec 'stty cols 100; ccs-dispatch-run {file}' ../screen"),
            "",
        )
        .ok()
        .stdout;
    let plain = regex::Regex::new("\u{1b}\\[[0-9;]*m")
        .unwrap()
        .replace_all(&screen, "");
    for shown in [
        "task 1 t  ·  attempt 1 of 2  ·  claude",
        "Bash make",
        "PASS  done  ·  ",
        "verdict PASS",
    ] {
        assert!(plain.contains(shown), "{shown}: {plain}");
    }
    assert!(!screen.contains("\u{1b}]0;"));
}
