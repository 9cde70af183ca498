//! What an evaluator learns of the worker and the reviewer, and what it adds to a result.

use serde_json::json;

use crate::support::{author, copy, edit, gate, install, run_directory, session};

const WITNESS: &str = r#"
use alp_sdk::evaluator::*;

pub struct Witness;

impl Evaluator for Witness {
    type Config = alp_sdk::serde_json::Value;

    fn evaluate(_: Self::Config, facts: &dyn Facts) -> alp_sdk::Result<Judgement> {
        let seen = Finding::at("a", Some(1), format!("{:?}", facts.disposition()));
        let mut findings = vec![facts.rate(seen, Severity::Warning, Some(4))];
        for rated in facts.reviewer_findings() {
            findings.push(facts.rate(rated.finding, rated.severity.unwrap(), rated.end_line));
        }
        facts.tested(&["test_a".to_owned()]);
        Ok(Judgement::from_findings(findings))
    }
}

alp_sdk::export_evaluator!(Witness);
"#;

#[test]
fn an_evaluator_learns_how_the_worker_ended_and_rates_its_findings() {
    let world = author();
    let project = copy(&world, "examples/plugins/mutants");
    world.sh(&format!("rm {project}/fixtures/*")).ok();
    world.write(format!("{project}/src/lib.rs"), WITNESS);
    world.write(
        format!("{project}/plugin.toml"),
        "name = 'mutants'\nversion = '1.0.0'\nkind = 'evaluator'\n",
    );
    let fault =
        json!({"path": "b", "line": 2, "end_line": 3, "severity": "error", "message": "wrong"});
    let fixture = json!({
        "work": {"disposition": "ran-out", "reviewer_findings": [fault]},
        "expect": {
            "findings": [{"message": {"contains": "RanOut"}, "severity": "warning", "end_line": 4}, fault],
            "notes": [{"kind": "tested", "message": {"contains": "test_a"}}],
        },
    });
    world.write(format!("{project}/fixtures/a.json"), fixture.to_string());
    world
        .alp(&["plugin", "test", &project])
        .ok()
        .prints("1 passed");
    install(&world, &project);

    let criteria = json!([{"id": "seen", "verify": {"plugin": "mutants"}}]);
    for (ending, seen) in [("true", "EndedWell"), ("exit 3", "Crashed")] {
        let command = format!("echo $RANDOM >>out.txt; {ending}");
        gate(
            &world,
            json!({"executor": "command", "command": command, "acceptance_criteria": criteria}),
        )
        .exits(10)
        .says(&format!("a:1-4: warning: Some(Disposition::{seen})"));
    }
    session(
        &world,
        "alp delegate worker --require-evidence plugin:mutants -- '#!sh\ntouch b'",
    )
    .ok()
    .prints("Disposition::EndedWell");
}

#[test]
fn trials_are_tested_by_fixture_and_a_mistyped_check_costs_no_run() {
    let world = author();
    let project = copy(&world, "examples/plugins/mutants");
    world
        .alp(&["plugin", "test", &project])
        .ok()
        .prints("2 passed");
    install(&world, &project);
    let run = |plugin: &str, with| {
        let criteria = json!([{"id": "tests", "verify": {"cmd": "grep -q + sum.sh"}}, {"id": "more", "verify": {"plugin": plugin, "with": with}}]);
        gate(
            &world,
            json!({"executor": "command", "command": "echo '2 + 3' >sum.sh", "acceptance_criteria": criteria}),
        )
    };
    for (plugin, with) in [
        ("mutants", json!({"check": "test"})),
        ("check", json!({"id": "test"})),
    ] {
        run(plugin, with)
            .exits(2)
            .says("does not take this config")
            .says("tests");
        assert!(!world.exists("sum.sh"));
    }
    let directory = run_directory(&run("mutants", json!({"check": "tests"})).ok());

    edit(
        &world,
        &format!("{project}/plugin.toml"),
        "most = 8",
        "most = 8\ncheck = 'tests'",
    );
    world
        .alp(&[
            "plugin", "test", &project, "--from", &directory, "--name", "real",
        ])
        .exits(2)
        .says("expects nothing yet");
    let fixture = world.read_json(format!("{project}/fixtures/real.json"));
    assert_eq!(
        (&fixture["expect"], &fixture["trials"]),
        (&json!(null), &json!([]))
    );
}
