//! What a job on a pool costs. The pool is this machine, with another home.

use std::fs;
use std::time::Instant;

use anyhow::Result;
use serde_json::json;

use super::lab::percentile;
use super::{Lab, report};

/// Each job leaves what it was sent in `sent/`, if `records`.
fn add_pool(lab: &Lab, slots: usize, records: bool) -> Result<()> {
    let home = format!("HOME={}", lab.path("far").display());
    let mut command = vec!["env", &home];
    let record = format!(
        r#"exec "$@" < <(tee "{}/$(date +%s%N)")"#,
        lab.path("sent").display()
    );
    if records {
        command.extend(["bash", "-c", &record, "bash"]);
    }
    lab.sh("mkdir -p ../far ../sent")?;
    let settings = json!({"pools": {"far": {"command": command, "slots": slots}}});
    lab.write("home/.alp/settings.json", &settings.to_string())
        .map(drop)
}

fn seconds(lab: &Lab, script: &str) -> Result<f64> {
    let started = Instant::now();
    lab.sh(script).map(|_| started.elapsed().as_secs_f64())
}

/// Its two jobs are the worker and the check.
fn goal(place: &str) -> String {
    format!("alp do Work --command 'echo >>made' --check 'test -s made' --no-review --on {place}")
}

fn added_by_a_job(lab: &Lab, work: &str, rounds: usize) -> Result<()> {
    add_pool(lab, 1, false)?;
    let mut samples = [Vec::new(), Vec::new()];
    for round in 0..=rounds {
        for (place, samples) in ["local", "far"].iter().zip(&mut samples) {
            samples.extend(Some(seconds(lab, &goal(place))?).filter(|_| round > 0));
        }
    }
    let [here, there] = samples.map(|samples| percentile(samples, 50));
    let added = (there - here) / 2.0;
    let beside = format!("two jobs: {there:.2} s, and {here:.2} s with no pool");
    report(work, &format!("{added:.2} s"), &beside);
    Ok(())
}

pub fn job(lab: &Lab) -> Result<()> {
    added_by_a_job(lab, "What a job on a pool adds", 7)?;

    let large = Lab::new(&lab.built)?;
    for index in 0..50_000 {
        let lines = (0..20).map(|line| format!("let value_{line} = {};\n", index * 7919 + line));
        large.write(
            &format!("repo/src{}/file{index}", index % 250),
            &String::from_iter(lines),
        )?;
    }
    large.sh("git add -A && git commit -q -m large && git gc -q")?;
    add_pool(&large, 1, true)?;
    large.sh(&goal("far"))?;
    let mut jobs = Vec::from_iter(fs::read_dir(large.path("sent"))?.flatten());
    jobs.sort_by_key(fs::DirEntry::file_name);
    let first = jobs[0].metadata()?.len();
    let second = jobs[1].metadata()?.len();
    let share = second as f64 * 100.0 / first as f64;
    report(
        "Sent for a second job, with 50,000 files",
        &format!("{second} bytes, {share:.2}%"),
        &format!("the first: {first} bytes"),
    );
    added_by_a_job(&large, "What a job adds, with 50,000 files", 3)
}

pub fn slots(lab: &Lab) -> Result<()> {
    const TASKS: usize = 256;
    const SLOTS: usize = 64;
    const WORK_SECONDS: usize = 60;
    add_pool(lab, SLOTS, false)?;
    for index in 0..TASKS {
        let task = json!({
            "id": format!("t{index}"), "goal": "Work", "executor": "command", "command": format!("sleep {WORK_SECONDS}; echo >made{index}"),
            "acceptance_criteria": [{"id": "quick", "verify": {"cmd": "test -f part0/file0"}}],
        });
        lab.write(&format!("tasks/t{index:04}.yaml"), &task.to_string())?;
    }
    let took = seconds(lab, "alp queue run ../tasks --on far")?;
    let ideal = (TASKS / SLOTS * WORK_SECONDS) as f64;
    report(
        &format!("{TASKS} tasks of {WORK_SECONDS} s on {SLOTS} slots"),
        &format!("{took:.0} s, {:.2}x", took / ideal),
        &format!("ideal: {ideal:.0} s"),
    );
    Ok(())
}
