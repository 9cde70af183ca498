//! A backlog's time beyond its workers', and how that grows.

use anyhow::Result;
use serde_json::json;

use super::{Lab, report, report_ratio};

/// Gives the seconds that it took, and alp's peak memory in MB.
fn run(lab: &Lab, tasks: usize, work: &str) -> Result<(f64, f64)> {
    // They share 50 files, so that the repository does not grow with the queue.
    for index in 0..tasks {
        let task = json!({
            "id": format!("t{index}"), "goal": "Work", "executor": "command", "command": format!("{work}; echo {index} >part0/made{}", index % 50),
            "acceptance_criteria": [{"id": "quick", "verify": {"cmd": "test -f part0/file0"}}],
        });
        lab.write(&format!("tasks{tasks}/t{index:04}.yaml"), &task.to_string())?;
    }
    let printed = lab.sh(&format!(
        "/usr/bin/time -f '%e %M' -o ../used alp queue run ../tasks{tasks} -j 8 >/dev/null; cat ../used"
    ))?;
    let figures = printed
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<Vec<f64>, _>>()?;
    Ok((figures[0], figures[1] * 1024.0 / 1e6))
}

pub fn speed(lab: &Lab) -> Result<()> {
    let (seconds, _) = run(lab, 40, "sleep 2")?;
    report(
        "A queue of 40 tasks of 2 s at `-j 8`",
        &format!("{seconds:.1} s"),
        "ideal: 10 s",
    );
    let few = run(&Lab::new(&lab.built)?, 100, "true")?;
    let many = run(&Lab::new(&lab.built)?, 1000, "true")?;
    report_ratio(
        "Each of 1,000 tasks that do no work",
        many.0,
        ("each of 100", few.0 * 10.0),
    );
    report(
        "alp's memory for those 1,000",
        &format!("{:.0} MB, {:.2}x", many.1, many.1 / few.1),
        &format!("for 100: {:.0} MB", few.1),
    );
    Ok(())
}
