//! The gate's own cost, in time and in memory.

use anyhow::Result;
use serde_json::json;

use super::{Lab, report, report_ratio};

const BARE_BUBBLEWRAP: &str = "bwrap --unshare-user --unshare-pid --unshare-ipc --die-with-parent \
    --cap-drop ALL --ro-bind / / --dev /dev --proc /proc --ro-bind /proc/sys /proc/sys --tmpfs /tmp \
    --bind \"$PWD\" \"$PWD\"";

fn task_file(lab: &Lab, goal: &str, checks: &[&str]) -> Result<String> {
    let criteria = checks.iter().enumerate();
    let criteria: Vec<_> = criteria
        .map(|(index, cmd)| json!({"id": format!("c{index}"), "verify": {"cmd": cmd}}))
        .collect();
    lab.write(
        "task.yaml",
        &json!({"id": "bench", "goal": goal, "acceptance_criteria": criteria}).to_string(),
    )
}

pub fn speed(lab: &Lab) -> Result<()> {
    let edit = "echo \"def test_${EPOCHREALTIME/./}(): assert part()\" >>tests/test_part.py";
    lab.sh(&format!(
        "mkdir tests; bash -c '{edit}'; git add -A; git commit -qm tests"
    ))?;
    let goal = lab.task("edit", edit)?;
    let script = format!(
        "#!/bin/sh\necho {goal} | {BARE_BUBBLEWRAP} claude\n{BARE_BUBBLEWRAP} bash -c true\n"
    );
    for (place, isolation) in [("in place", "none"), ("isolated", "worktree")] {
        let task = json!({
            "id": "bench", "goal": goal, "scope": {"isolation": isolation},
            "acceptance_criteria": [{"id": "tests", "verify": {"cmd": "true"}}],
        });
        let run = format!(
            "ccs-dispatch-run {}",
            lab.write("task.yaml", &task.to_string())?
        );
        let [ours, bare] = lab.time([&run, &lab.write("bare", &script)?], 100)?;
        report(
            &format!("A gate whose worker edits a test, {place}"),
            &format!("{:.0} ms more", ours - bare),
            &format!("worker and criterion under bare bubblewrap: {bare:.0} ms"),
        );
    }
    Ok(())
}

pub fn first_run(lab: &Lab) -> Result<()> {
    let task = task_file(
        lab,
        &lab.task("edit", "echo $RANDOM >>part0/file0")?,
        &["true"],
    )?;
    let [first, later] = ["rm -rf ../fresh; mkdir ../fresh; HOME=$PWD/../fresh", ""].map(|start| {
        lab.write(
            &format!("run{}", start.len()),
            &format!("#!/bin/sh\n{start} ccs-dispatch-run {task}\n"),
        )
    });
    let [first, later] = lab.time([&first?, &later?], 30)?;
    report_ratio(
        "The first verdict on an empty HOME",
        first,
        ("a later one", later),
    );
    Ok(())
}

pub fn flood(lab: &Lab) -> Result<()> {
    let floods = [
        (
            "in lines",
            "yes 'a line of output of ordinary length' | head -c 1G",
        ),
        ("as one line", "head -c 1G /dev/zero | tr '\\0' x"),
    ];
    for (shape, flood) in floods {
        for (who, goal, check) in [
            ("worker", lab.task("flood", flood)?, "true"),
            ("criterion", "Nothing".to_owned(), flood),
        ] {
            let task = task_file(lab, &goal, &[check])?;
            let peak = lab.sh(&format!(
                "/usr/bin/time -f %M -o ../peak ccs-dispatch-run {task} >&2; cat ../peak"
            ))?;
            let megabytes = peak.trim().parse::<f64>()? * 1024.0 / 1e6;
            let work = format!("A {who} prints 1 GB {shape}");
            report(&work, &format!("{megabytes:.0} MB"), "");
        }
    }
    Ok(())
}
