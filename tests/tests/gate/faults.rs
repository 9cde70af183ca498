//! Kills, crowds and broken places.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::Instant;

use rustix::process::Signal;

use crate::support::*;

/// `ALP_TEST_KILLS` raises the number of moments.
#[test]
fn a_kill_at_any_moment_leaves_nothing_half_written_or_overstated() {
    let world = World::new();
    let sleep = endless();
    let script = format!("{sleep} & if [[ $PROMPT == attempt* ]]; then touch work; fi");
    world.save(&task("touch second", "test -f second").with(json!({"id": "b"})));
    let chain = task(&script, "test -f work").with(json!({"next": "b.yaml"}));
    world.gate(chain.clone()).ok();
    world.sh("rm -f work second").ok();
    let started = Instant::now();
    world.gate(chain.clone()).ok();
    let whole = started.elapsed();

    let mut moments = fastrand::Rng::with_seed(8);
    for _ in 0..std::env::var("ALP_TEST_KILLS").map_or(20, |count| count.parse().unwrap()) {
        world.sh("rm -f work second").ok();
        std::fs::remove_dir_all(world.runs()).unwrap();
        std::fs::create_dir(world.runs()).unwrap();
        let gate = world.start(chain.clone());
        std::thread::sleep(whole.mul_f64(moments.f64()));
        signal(&gate, Signal::KILL);
        let killed = finish(gate);
        eventually("the end of every process", || {
            !running(&sleep) && !running(&format!("{}/", world.root.display()))
        });

        for entry in walkdir::WalkDir::new(world.runs())
            .into_iter()
            .map(Result::unwrap)
        {
            if entry
                .path()
                .extension()
                .is_some_and(|extension| extension == "json")
            {
                world.read_json(entry.path());
            }
        }
        // A child that was just being started holds the gate's lifeline until its `exec`, a moment after the kill.
        eventually("the end of every execution", || {
            let executions = world.alp(&["delegation", "list"]).ok().json();
            let mut executions = executions.as_array().unwrap().iter();
            executions.all(|execution| execution["status"] != "running")
        });
        let listed = world.alp(&["gate", "list", "--json"]).ok();
        let is_recovery = |line: &str| line.ends_with("that is now finished");
        assert!(listed.stderr.lines().all(is_recovery), "{listed}");
        match listed.json()[0]["outcome"].as_str() {
            Some("accepted") => assert!(world.exists("work") && world.exists("second")),
            outcome => {
                assert!(
                    matches!(outcome, None | Some("interrupted"))
                        && !killed.stdout.contains("accepted"),
                    "{outcome:?}"
                );
                if world.runs().join("t-chain-01/run.json").exists() {
                    world.alp(&["gate", "resume", "t"]).ok().prints("2 hops");
                    assert!(world.exists("work") && world.exists("second"));
                }
            }
        }
    }
}

#[test]
fn a_run_in_place_resumes_after_a_kill_during_the_removal_of_its_copy() {
    for (was_applied, code) in [(true, 0), (false, 2)] {
        let world = World::new();
        let script = "if test -e first; then touch second; fi; touch first";
        let once = json!({"execution_policy": {"loop_budget": 0}});
        world
            .gate(task(script, "test -f second").with(once))
            .exits(10);
        // Put the record back to how such a kill leaves it.
        let half_removed = world.root.join("copy");
        world.write(half_removed.join("first"), "");
        let mut run = world.json("run.json");
        let verdict = world.json("1/1/gate/verdict.json");
        run["worktree"] = json!({
            "path": half_removed,
            "git_dir": half_removed.join(".git"),
            "checkout": world.repo,
            "in_place_hop": 0,
            "applied_hops": 0,
            "removed": true,
            "applied": verdict[if was_applied { "tree" } else { "base" }],
        });
        world.sh("rm ~/.alp/alp.db").ok();
        world.write(world.evidence("run.json"), run.to_string());
        world.alp(&["gate", "resume", "t"]).exits(code);
        assert_eq!(world.exists("second"), was_applied);
        assert_eq!(world.exists(half_removed), !was_applied);
    }
}

#[test]
fn thirty_two_runs_share_one_state_home_and_one_repository() {
    let world = World::new();
    let file = world.save(
        &task("mktemp -p .", "test $(ls | wc -l) = 2")
            .with(json!({"scope": {"isolation": "worktree"}})),
    );
    let start = |_| {
        world
            .command("ccs-dispatch-run")
            .args([&file, "--json"])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let gates: Vec<_> = (0..32).map(start).collect();
    let ids: BTreeSet<_> = gates
        .into_iter()
        .map(|gate| finish(gate).ok().json()["chain_id"].to_string())
        .collect();
    assert_eq!(ids.len(), 32);
    assert_eq!(
        world
            .alp(&["gate", "list", "--all", "--json"])
            .json()
            .as_array()
            .unwrap()
            .len(),
        32
    );
}

#[test]
fn a_full_or_read_only_data_directory_is_a_clear_error() {
    let world = World::new();
    let file = world.save(&task("touch work", "true"));
    world.sh("mkdir ../data").ok();
    for (options, fill, said) in [
        ("ro", "", "RUNS_UNWRITABLE"),
        (
            "size=64k",
            "cat /dev/zero > ../data/fill;",
            "RUNS_UNWRITABLE",
        ),
        (
            "size=64k",
            "head -c 56k /dev/zero > ../data/fill;",
            "No space left",
        ),
    ] {
        let script = format!(
            "mount -t tmpfs -o {options} none ../data; {fill} XDG_DATA_HOME=../data exec ccs-dispatch-run {file}"
        );
        let refused = world
            .command("unshare")
            .args(["-rm", "bash", "-c", &script])
            .run()
            .exits(2)
            .says(said);
        assert!(refused.stdout.is_empty() && !world.exists("work"));
    }
}

#[test]
fn a_disk_that_fills_during_a_run_accepts_nothing_and_the_run_resumes() {
    let world = World::new();
    let worker = "echo x > work; until test -e ../go; do sleep 0.02; done";
    let file = world.save(&task(worker, "test -s work"));
    let script = format!(
        "mkdir ../data; mount -t tmpfs -o size=1m none ../data; export XDG_DATA_HOME=$PWD/../data
        ccs-dispatch-run {file} >&2 &
        until ls ../data/*/*/worktrees/*/work >&2; do sleep 0.02; done
        cat /dev/zero > ../data/fill 2>/dev/null; touch ../go; wait $!; echo exit $?
        rm ../data/fill; alp gate show t --json | jq -r .outcome
        alp gate resume t >&2; echo exit $?; grep -c '^+x' ../data/*/*/runs/*/*/attempt-02/diff.patch"
    );
    let output = world
        .command("unshare")
        .args(["-rm", "bash", "-c", &script])
        .run()
        .says("No space left");
    assert_eq!(
        output.stdout, "exit 2\ninterrupted\nexit 0\n1\n",
        "{output}"
    );
}

#[test]
fn a_workspace_that_is_deleted_never_passes() {
    let world = World::new();
    world.gate_with(task("rm -rf \"$PWD\"", "true"), &["--no-sandbox"]);
    assert_ne!(world.json("chain.json")["outcome"], "accepted");
    assert_eq!(world.json("1/1/gate/done.json")["verdict"], "ERROR");
}

#[test]
fn a_closed_stdout_changes_no_outcome() {
    let world = World::new();
    let mut gate = world.start(task("touch work", "test -f work"));
    drop((gate.stdout.take(), gate.stderr.take()));
    assert!(gate.wait().unwrap().success());
    assert_eq!(world.json("chain.json")["outcome"], "accepted");
}
