//! Setting up and looking after a machine and a project; the packages; the manual.

mod agents;
mod conventions;
mod doctor;
mod gc;
mod init;
mod limits;
mod manual;
mod mode;
mod packages;
mod presets;
mod references;
mod slips;
mod trust;

use alp_tests::{Output, World};

/// Has `main` run `script` in a headless session. Its output is the session's answer.
#[track_caller]
fn in_session(world: &World, script: &str) -> Output {
    world.alp(&["run", "--", &format!("#!sh\n{script}\n#!end")])
}
