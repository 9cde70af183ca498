//! What a workspace costs beside a worktree with a copy of the dependencies.

use anyhow::Result;
use serde_json::json;

use super::lab::percentile;
use super::{Lab, report};

const ROUNDS: usize = 8;

pub fn cost(lab: &Lab) -> Result<()> {
    let text = "a line of source of ordinary length\n".repeat(60);
    for (directory, count) in [("src", 5_000 - 22), ("node_modules", 50_000)] {
        for index in 0..count {
            lab.write(
                &format!("repo/{directory}/{}/{index}.js", index / 25),
                &format!("{text}{index}\n"),
            )?;
        }
    }
    lab.sh("echo '{}' >package.json; echo node_modules >.gitignore; git add -A; git commit -qm more; git gc -q; sleep 1; git status; sync")?;
    let task = json!({
        "id": "bench", "goal": "Nothing", "scope": {"isolation": "worktree"},
        "executor": "command", "command": "test -e node_modules/0/0.js && date +%s%N >began",
        "acceptance_criteria": [{"id": "began", "verify": {"cmd": "test -s began"}}],
    });
    let run = format!(
        "alp gate run {} >&2",
        lab.write("task.yaml", &task.to_string())?
    );
    lab.sh(&format!("{run}; alp gate discard last"))?;
    let milliseconds = |script: &str| {
        anyhow::Ok(
            lab.sh(&format!(
                "sync; start=$(date +%s%N); end=$({script}); echo $((end - start))"
            ))?
            .trim()
            .parse::<f64>()?
                / 1e6,
        )
    };
    let mut times = [const { Vec::new() }; 3];
    for round in 0..ROUNDS {
        let add = |place: &str| format!("git worktree add -q --detach ../{place}/{round}");
        times[0].push(milliseconds(&format!(
            "{run}; cat ~/.local/share/*/*/worktrees/*/began | sort | tail -1"
        ))?);
        times[1].push(milliseconds(&format!("{}; date +%s%N", add("bare")))?);
        times[2].push(milliseconds(&format!(
            "{}; cp -a node_modules ../full/{round}; date +%s%N",
            add("full")
        ))?);
    }
    let [ours, bare, full] = times.map(|times| percentile(times, 50));
    report(
        "From the start to a worker in its workspace",
        &format!("{ours:.0} ms, {:.1} times faster", full / ours),
        &format!("`git worktree add` and `cp -a`: {full:.0} ms; the first alone: {bare:.0} ms"),
    );
    let megabytes = |paths: &str| {
        anyhow::Ok(
            lab.sh(&format!("du -sck {paths} | tail -1 | cut -f1"))?
                .trim()
                .parse::<f64>()?
                / 1000.0,
        )
    };
    let ours = megabytes("~/.local/share ~/.alp/executions")?;
    let bare = megabytes("../bare")?;
    report(
        "Eight workspaces on disk",
        &format!("{ours:.0} MB, {:.2}x", ours / bare),
        &format!("eight bare checkouts: {bare:.0} MB"),
    );
    Ok(())
}
