//! What Wasm adds to a process once its cache is warm.

use anyhow::Result;

use super::{Lab, report};

pub fn speed(lab: &Lab) -> Result<()> {
    let call = |calls: &str| {
        format!(
            "{} {calls}",
            lab.built.join("examples/plugin-calls").display()
        )
    };
    let [none, gate, delegation] =
        lab.time([&call("none"), &call("gate"), &call("delegation")], 300)?;
    for (work, time) in [("a gate run", gate), ("a delegation", delegation)] {
        let (work, more) = (format!("The plugin calls of {work}"), time - none);
        let beside = format!("no Wasm: {none:.1} ms");
        report(
            &work,
            &format!("{more:.1} ms more"),
            &beside,
            "under 3 ms more",
            more < 3.0,
        );
    }
    Ok(())
}
