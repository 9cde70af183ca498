use crate::session::{Session, project};

#[test]
fn a_review_is_evidence_only_by_what_its_scripts_show() {
    let mut world = project();
    let fault = r#"{"requirements": [], "faults": [{"requirement": "b is new", "why": "it is old", "reproducer": "touch t; grep new src/b"}]}"#;
    world.agent_does(&format!(
        r#"[ -z "$ALP_REVIEW" ] || {{ echo '{fault}' >"$ALP_REVIEW"; exit; }}; exec bash -c "${{PROMPT#*'#!sh'}}""#
    ));
    let main = Session::open(&world);
    let worker = "worker --require-evidence change --require-evidence review";
    let half = main.delegate(worker, "echo new >src/a");
    assert_eq!(half.evaluation(), "unsatisfied", "{:#}", half.result);
    assert!(half.evidence(&world).to_string().contains("it is old"));
    let whole = main.delegate(worker, "echo new >src/b");
    assert_eq!(whole.evaluation(), "satisfied", "{:#}", whole.result);
    assert!(!world.exists("t"));
}
