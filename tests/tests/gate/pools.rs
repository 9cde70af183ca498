//! Workers, reviewers and checks on another machine.

mod engines;
mod machines;

use std::process::{Child, Stdio};

use rustix::process::Signal;

use self::machines::*;
use crate::queue::{landed_files, making, named, needing, queue, states};
use crate::support::*;

const ON: &[&str] = &["--on", "far"];
/// Only the far machine has this file.
const IS_FAR: &str = "test -e \"$(dirname \"$(command -v claude)\")/../flags/far\"";

fn machines() -> (World, World) {
    let user = World::new();
    let far = far_machine();
    plain_pool(&user, &far);
    (user, far)
}

fn start_queue(user: &World, task: Value) -> Child {
    user.save(&task);
    let mut run = user.command("alp");
    run.args(["queue", "run", "../tasks", "--into", "night"])
        .args(ON);
    run.stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn attempts(user: &World, task: &str) -> usize {
    let found = user.sh(&format!("ls -d {:?}/{task}-*/hop-*/attempt-*", user.runs()));
    found.stdout.lines().count()
}

#[test]
fn a_queue_runs_there_with_its_needs_retries_conflicts_and_commits() {
    let (user, far) = machines();
    user.commit(&[
        (".gitignore", "notes\n"),
        ("old", "old\n"),
        ("list", "start\n"),
    ]);
    user.sh("git tag -am one v1").ok();
    let commits =
        "git mv old new; git commit -qm 'Rename it'; ln -s new link; echo : >run; chmod +x run";
    let history = "git describe | grep ^v1 && git log --format=%an | grep Test && test -x run && test -L link";
    let second_try = "if [ -e notes ] && git diff --cached --quiet -- staged; then :; elif [ -e notes ]; then cp notes done; else echo kept >notes; touch staged; git add staged; fi";
    let adds = |word: &str| {
        let script = format!(
            "if grep -q '^<<<<' list; then sed -i -E '/^[<=>|]{{7}}/d' list; else echo {word} >>list; fi"
        );
        named(word, &script, &format!("grep {word} list"))
    };
    let tasks = [
        named(
            "commits",
            &format!("{IS_FAR} && {commits}"),
            &format!("{IS_FAR} && {history}"),
        ),
        needing(
            named("follows", "cp new copy", "grep old copy"),
            &["commits"],
        ),
        adds("one"),
        adds("two"),
        named("liar", "touch junk", "test -f never").once(),
        named("retries", second_try, "grep kept done"),
    ];
    let status = queue(&user, &tasks, &["--on", "far", "-j", "6"])
        .exits(10)
        .json();
    assert_eq!(
        states(&status),
        "commits:landed follows:landed liar:escalated one:landed retries:landed two:landed"
    );
    assert_eq!(
        landed_files(&user),
        ".gitignore README.md copy done link list new run staged"
    );
    user.sh("git log night; git show night:list | sort | xargs")
        .prints("Rename it")
        .prints("one start two");
    assert_eq!(attempts(&user, "retries"), 2);
    far.sh("ls ~/.alp/executions | grep ^scratch").exits(1);
}

#[test]
fn keys_travel_only_on_stdin_and_the_sandbox_is_the_same() {
    let (mut user, far) = machines();
    for (name, value) in [
        ("ANTHROPIC_API_KEY", "sk-the-real-model-key"),
        ("DEPLOY_TOKEN", "the-deploy-token-1"),
        ("CLAUDE_CODE_OAUTH_TOKEN", "the-account-login-1"),
        ("UNNAMED", "stays-here"),
    ] {
        user.set(name, value);
    }
    wrap_alp(
        &far,
        &format!("job < <(tee -a {:?})", far.outside.join("stdin")),
    );
    user.commit(&[("frozen", "as it was\n"), (".gitignore", ".env\n")]);
    user.write(".env", "included\n");
    far.write(far.home.join("private"), "");
    let has_token = "test ${#DEPLOY_TOKEN} = 18 -a -z \"${UNNAMED-}\"";
    let worker = format!(
        "{has_token} && cp .env got; echo $ANTHROPIC_API_KEY >key; echo changed >frozen; ls ~/private >seen; true"
    );
    let check = format!(
        "{has_token} && test -z \"${{ANTHROPIC_API_KEY-}}\" && cmp .env got && grep placeholder key && grep was frozen && test ! -s seen"
    );
    let scope =
        json!({"env": ["DEPLOY_TOKEN"], "include": [".env"], "forbidden_paths": ["frozen"]});
    user.write("../hidden/test.sh", "test -s got");
    let held_out = json!({"id": "held", "verify": {"cmd": "sh hidden/test.sh"}, "held_out": {"../hidden": "hidden"}});
    queue(
        &user,
        &[named("a", &worker, &check)
            .and(held_out)
            .with(json!({"scope": scope}))
            .once()],
        ON,
    )
    .ok();

    let sent = far.read(far.outside.join("stdin"));
    assert!(sent.contains("the-real-model-key") && sent.contains("the-deploy-token"));
    assert!(!sent.contains("the-account-login"));
    far.sh("grep -rlE 'the-(real-model|deploy|account)' ~/.alp ~/.alp-pool ../submitted")
        .exits(1);
    far.sh("grep stays-here ../submitted").ok();
}

#[test]
fn planted_code_and_broken_path_rules_stop_the_work_as_they_do_here() {
    let (user, _far) = machines();
    user.commit(&[(".gitignore", "*.pem\n")]);
    let forbids = json!({"scope": {"forbidden_paths": ["*.pem"]}});
    let tasks = [
        named(
            "hides",
            "mkdir -p a/node_modules; touch a/node_modules/x.pem",
            "true",
        )
        .with(forbids.clone()),
        making("keeps").with(forbids),
        named("plants", "mkdir .alp; echo {} >.alp/settings.json", "true"),
    ];
    assert_eq!(
        states(&queue(&user, &tasks, ON).exits(10).json()),
        "hides:hard_stop keeps:landed plants:hard_stop"
    );
    user.sh(&format!(
        "cat {:?}/plants-*/*/planted/*/*/settings.json",
        user.runs()
    ))
    .ok()
    .prints("{}");
}

#[test]
fn lfs_content_and_installs_go_there_once() {
    let (user, far) = machines();
    user.sh("git lfs install; git lfs track '*.bin'; echo first >old.bin; echo deps >.gitignore; git add -A; git commit -qm lfs").ok();
    let setup = json!({"scope": {"setup": "mkdir deps; echo $RANDOM$RANDOM >deps/made"}});
    let check = "grep first new.bin && cmp deps/made seen";
    let task = named(
        "a",
        "cat old.bin old.bin >new.bin; cp deps/made seen",
        check,
    )
    .with(setup);
    queue(&user, &[task], ON).ok();
    user.sh("git checkout -q night; git lfs ls-files; xargs <new.bin")
        .prints("* new.bin")
        .prints("first first");
    far.sh("ls -d ~/.alp/executions/setup-*/ | wc -l")
        .prints("1");
    user.sh("ls -d ~/.alp/executions/setup-*/").exits(2);
}

#[test]
fn an_ignored_file_that_cannot_be_read_loses_no_work() {
    let (user, _far) = machines();
    user.commit(&[(".gitignore", "locked\n")]);
    let work = "touch a; mkdir locked; touch locked/file; chmod 0 locked/file";
    queue(&user, &[named("a", work, "test -f a").once()], ON).ok();
}

#[test]
fn files_are_converted_there_as_they_are_here() {
    let (user, _far) = machines();
    user.sh("git config --global filter.upper.smudge 'tr a-z A-Z' && git config --global filter.upper.clean 'tr A-Z a-z'").ok();
    let attributes = "*.bat eol=crlf\n*.loud filter=upper\n";
    user.commit(&[
        (".gitattributes", attributes),
        ("a.bat", "a\r\n"),
        ("a.loud", "A\n"),
    ]);
    let check = "test $(wc -c <a.bat) = 3 && grep A a.loud";
    queue(
        &user,
        &[named(
            "a",
            &format!("{check} && touch a"),
            &format!("{check} && test -f a"),
        )],
        ON,
    )
    .ok();
}

#[test]
fn a_goal_is_reviewed_there_and_its_run_resumes_there() {
    let (user, _far) = machines();
    user.commit(&[(".gitignore", "*.json\n*.patch\n")]);
    let answer = json!({"requirements": [{"text": "It is made", "demonstration": "test -s made"}]});
    let reviewer = format!(
        "{IS_FAR} && grep -qF \"$ALP_REVIEW\" && grep made *.patch && echo '{answer}' >$ALP_REVIEW"
    );
    let worker = format!("{IS_FAR} && echo more >>made");
    let goal = [
        "do",
        "Make it",
        "--json",
        "--check",
        IS_FAR,
        "--command",
        &worker,
        "--reviewer-command",
        &reviewer,
    ];
    assert_eq!(
        user.alp(&[&goal, ON].concat()).ok().json()["proof"],
        "proven"
    );
    user.alp(&["gate", "resume", "last", "--hint", "Again"])
        .ok();
    assert_eq!(user.read(user.worktree().join("made")), "more\nmore\n");
    user.alp(&[&goal[..], &["--on", "fat"]].concat())
        .exits(2)
        .says("did you mean `far`");
    user.alp(&[&goal, ON, &["--no-sandbox"]].concat())
        .exits(2)
        .says("POOL_UNFIT");
}

#[test]
fn a_worker_there_hears_what_is_said_and_its_work_comes_back_when_it_is_cancelled() {
    let (user, far) = machines();
    let worker = "if grep -q 'Use tab[s]' <<<$PROMPT; then test -e begun && touch heard; else touch begun; echo At work; sleep 600.1; fi";
    let run = start_queue(&user, named("a", worker, "test -f heard").once());
    eventually("its output", || {
        user.sh(&format!(
            "grep -r 'At work' {:?}/*/*/*/executor-output.md",
            user.runs()
        ))
        .code
            == Some(0)
    });
    user.alp(&["gate", "say", "last", "Use tabs"]).ok();
    eventually("the message", || {
        user.alp(&["gate", "logs", "last"])
            .stdout
            .contains("Use tabs")
    });
    user.alp(&["queue", "cancel"]);
    finish(run).exits(10);
    assert!(!running("sleep 600.1") && user.worktree().join("begun").exists());
    wrap_alp(&far, "job");
    user.alp(&["queue", "resume"]).ok();
    assert!(far.exists("../jobs/2"));
}

#[test]
fn the_mornings_merges_are_checked_there_too() {
    let (user, _far) = machines();
    let task = |id: &str, check: &str| {
        let far = json!({"id": "far", "verify": {"cmd": IS_FAR}});
        named(id, &format!("touch {id}"), check).and(far).once()
    };
    queue(&user, &[task("a", "test -f a"), task("b", "false")], ON).exits(10);
    user.alp(&["gate", "decide", "b", "accept"]).ok();
    user.commit(&[("moved", "")]);
    user.alp(&["queue", "merge"]).ok();
    assert!(user.exists("a") && user.exists("b"));
}

#[test]
fn a_merge_whose_pool_is_down_leaves_the_branch_as_it_is() {
    let (user, far) = machines();
    queue(&user, &[making("a"), making("b")], ON).ok();
    let tip = || user.sh("git rev-parse night").ok().stdout;
    let before = tip();
    user.commit(&[("moved", "")]);
    wrap_alp(&far, "exit 1");
    user.alp(&["queue", "merge"]).exits(10).says("POOL_FAILED");
    assert_eq!(tip(), before);
    assert_eq!(
        states(&user.alp(&["queue", "status", "--json"]).json()),
        "a:landed b:landed"
    );
    user.alp(&["queue", "merge", "--on", "local"]).ok();
    assert!(user.exists("a") && user.exists("b"));
}

#[test]
fn jobs_end_when_alp_is_killed() {
    let (user, far) = machines();
    let mut run = start_queue(
        &user,
        named("a", "touch begun; sleep $((600 + 2)).2", "true"),
    );
    eventually("the worker", || running("sleep 602.2"));
    signal(&run, Signal::KILL);
    run.wait().unwrap();
    eventually("its end", || {
        !running("sleep 602.2") && !running(&far.home.display().to_string())
    });
}

#[test]
fn a_lost_job_spends_no_retry_and_a_pool_that_keeps_failing_pauses_the_queue() {
    // In a worker's job, in a check's, and in that of the check on the merged tree.
    for last_words in ["AgentStarted", "StepStarted", "files=2"] {
        let (user, far) = machines();
        let breaks_off = format!("job | {{ LC_ALL=C sed -u /{last_words}/q1 || kill $$; }}");
        wrap_alp(&far, &breaks_off);
        let task = |id: &str| {
            let check = format!("test -f {id} && echo files=$(ls ? | wc -l)");
            named(id, &format!("touch {id}"), &check).once()
        };
        let paused = queue(&user, &[task("a"), task("b")], ON).exits(10);
        let paused = paused.says("runs again").prints("POOL_FAILED").json();
        assert!(
            states(&paused).contains("pending"),
            "{last_words}: {paused}"
        );
        wrap_alp(&far, "job");
        user.alp(&["queue", "resume"]).ok();
        assert_eq!([attempts(&user, "a"), attempts(&user, "b")], [1, 1]);
    }
}

#[test]
fn an_answer_for_another_action_is_no_pass() {
    let (user, far) = machines();
    wrap_alp(
        &far,
        &format!(
            r#"job | LC_ALL=C sed -uE 's/^(\{{"Done":\[").{{8}}/\1{}/'"#,
            "0".repeat(8)
        ),
    );
    let status = queue(&user, &[making("a")], ON)
        .exits(10)
        .prints("not for the action that was sent")
        .json();
    assert_eq!(states(&status), "a:pending");
    user.alp(&["queue", "resume", "--on", "local"]).ok();
}

#[test]
fn nothing_runs_where_no_sandbox_starts_and_the_doctor_says_so() {
    let (user, far) = machines();
    user.alp(&["doctor", "--on", "far"])
        .prints("a command ran in it");
    script(
        &far,
        far.bin.join("bwrap"),
        "echo 'bwrap: No permissions to create new namespace' >&2; exit 1",
    );
    user.alp(&["doctor", "--on", "far"])
        .exits(1)
        .prints("SANDBOX_UNAVAILABLE");
    let task = named("a", &format!("touch {:?}", far.outside.join("ran")), "true");
    queue(&user, &[task], ON)
        .exits(10)
        .prints("SANDBOX_UNAVAILABLE");
    assert!(!far.outside.join("ran").exists());
    script(&far, far.bin.join("alp"), "echo alp-job 99.0.0");
    user.alp(&["doctor", "--on", "far"])
        .exits(1)
        .prints("alp is 99.0.0");
}

#[test]
fn only_the_machines_settings_name_a_pool() {
    let (user, _far) = machines();
    user.write(
        ".alp/settings.json",
        json!({"pools": {"own": {"command": ["env"], "slots": 1}}}).to_string(),
    );
    user.alp(&["doctor", "--on", "own"])
        .exits(2)
        .says("only the machine's settings");
    user.sh("rm -r .alp").ok();
    for pool in [
        json!({"command": [], "slots": 1}),
        json!({"command": "ssh host", "slots": 1}),
        json!({"command": ["env"], "slots": 0}),
    ] {
        user.machine_settings(json!({"pools": {"own": pool}}));
        user.alp(&["doctor", "--on", "own"])
            .exits(2)
            .says("pools.own");
    }
}
