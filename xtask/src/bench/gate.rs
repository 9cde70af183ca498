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
    for (count, name, most) in [(1, "1 criterion", 2.0), (10, "10 criteria", 1.5)] {
        let task = task_file(lab, "Nothing", &vec!["true"; count])?;
        let checks = format!("{BARE_BUBBLEWRAP} bash -c true\n").repeat(count);
        let script = format!(
            "#!/bin/sh\n{BARE_BUBBLEWRAP} claude\n{checks}git status --porcelain\ngit diff\n"
        );
        let [ours, theirs] = lab.time(
            [
                &format!("ccs-dispatch-run {task}"),
                &lab.write("bare", &script)?,
            ],
            100,
        )?;
        report_ratio(
            &format!("Gate, {name}"),
            ours,
            ("bare bubblewrap and git", theirs),
            most,
        );
    }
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
    // The first run compiles the plugins, which is not what is measured.
    lab.sh(&format!(
        "ccs-dispatch-run {}",
        task_file(lab, "Nothing", &["true"])?
    ))?;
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
            report(
                &work,
                &format!("{megabytes:.0} MB"),
                "",
                "under 100 MB",
                megabytes < 100.0,
            );
        }
    }
    Ok(())
}
