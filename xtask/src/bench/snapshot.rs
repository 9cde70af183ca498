//! One snapshot from nothing, beside git's own look at the same tree.

use anyhow::Result;

use super::{Lab, report_ratio};

pub fn speed(lab: &Lab) -> Result<()> {
    let snapshot = format!("{} .", lab.built.join("examples/snapshot").display());
    for (files, name) in [(0..5_000, "5,000"), (5_000..50_000, "50,000")] {
        for index in files {
            let path = format!("repo/tree/{}/{}/file{index}", index / 1000, index / 25 % 40);
            lab.write(&path, &format!("line {index}\n").repeat(40))?;
        }
        // Git trusts an index entry only if the file is older than the index.
        lab.sh("git add -A && git commit -q -m more && sleep 2 && git status && date > part0/file0 && date > new")?;
        let [ours, theirs] = lab.time([&snapshot, "git status --porcelain -uall"], 30)?;
        report_ratio(
            &format!("Snapshot, {name} files"),
            ours,
            ("`git status`", theirs),
        );
    }
    Ok(())
}
