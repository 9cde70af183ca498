//! Each refusal has its code, comes in the contract's order, and costs nothing.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use alp_tests::World;
use serde_json::json;

use crate::puppet::{Puppet, Session, list, processes, refused, world};

/// Everything that a refusal must leave as it is.
fn traces(world: &World, caller: &Puppet) -> (serde_json::Value, Vec<PathBuf>, usize) {
    let files = [".alp/executions", ".alp/live", ".alp/memory", "../repo"]
        .into_iter()
        .flat_map(|directory| {
            let entries = walkdir::WalkDir::new(world.home.join(directory)).sort_by_file_name();
            entries
                .into_iter()
                .flatten()
                .map(walkdir::DirEntry::into_path)
        });
    let is_sandbox =
        |pid: &u32| std::fs::read(format!("/proc/{pid}/comm")).is_ok_and(|name| name == b"bwrap\n");
    (
        caller.tree(world),
        files.collect(),
        processes(world).into_iter().filter(is_sandbox).count(),
    )
}

#[track_caller]
pub fn costs_nothing(world: &World, caller: &Puppet, cases: &[(&str, &str)]) {
    let before = traces(world, caller);
    for (arguments, code) in cases {
        let output = refused(caller.sh(&format!("alp delegate {arguments}")), code);
        if *code != "USAGE" {
            output.says("hint: ");
        }
    }
    assert_eq!(traces(world, caller), before);
}

#[test]
fn each_check_refuses_with_its_code() {
    let world = world();
    symlink(&world.bin, world.repo.join("out")).unwrap();
    world.write(world.root.join("repo2/a"), "");
    let main = Session::open(&world);
    let many = format!("worker {} x", "--write-scope src ".repeat(257));
    costs_nothing(
        &world,
        &main,
        &[
            ("", "USAGE"),
            ("worker", "USAGE"),
            ("worker --timeout-ms 0 x", "USAGE"),
            ("worker --budget-tokens -1 x", "USAGE"),
            ("worker --budget-tool-calls 1.5 x", "USAGE"),
            ("worker --runtime claude x", "USAGE"),
            ("worker --backend local x", "USAGE"),
            ("worker --role main x", "USAGE"),
            ("worker --parent-role main x", "USAGE"),
            ("worker --kind a x", "USAGE"),
            ("worker some words --unknown", "USAGE"),
            ("worker ' '", "INVALID_REQUEST"),
            ("worker - </dev/null", "INVALID_REQUEST"),
            ("worker - < <(printf '\\xff')", "INVALID_REQUEST"),
            ("worker - </dev/zero", "TASK_TOO_LARGE"),
            ("worker --objective '' x", "INVALID_REQUEST"),
            ("worker --write-scope '' x", "INVALID_REQUEST"),
            ("worker --workspace ' ' x", "INVALID_REQUEST"),
            ("worker --require-evidence tests x", "INVALID_REQUEST"),
            ("worker --enforce-budget x", "INVALID_REQUEST"),
            (&many, "INVALID_REQUEST"),
            ("wroker x", "UNKNOWN_AGENT"),
            ("main x", "DELEGATION_NOT_ALLOWED"),
            ("worker --workspace missing x", "WORKSPACE_NOT_FOUND"),
            ("worker --workspace README.md x", "WORKSPACE_NOT_FOUND"),
            ("worker --write-scope missing x", "WRITE_SCOPE_NOT_FOUND"),
            (
                "worker --exclude-scope missing x",
                "EXCLUDE_SCOPE_NOT_FOUND",
            ),
            ("search --workspace ~/.alp x", "WORKSPACE_NOT_GRANTED"),
            ("search --write-scope src x", "WRITE_SCOPE_ON_READ_ONLY"),
            (
                "worker --write-scope ../repo2 x",
                "WRITE_SCOPE_OUTSIDE_WORKSPACE",
            ),
            (
                "worker --write-scope out x",
                "WRITE_SCOPE_OUTSIDE_WORKSPACE",
            ),
            ("worker --workspace ~ x", "WRITE_SCOPE_PROTECTED_ROOT"),
            ("search --exclude-scope src x", "EXCLUDE_SCOPE_ON_READ_ONLY"),
            (
                "worker --write-scope src --exclude-scope docs x",
                "EXCLUDE_SCOPE_OUTSIDE_WRITE_SCOPE",
            ),
            (
                "worker --write-scope src --exclude-scope src/ x",
                "EXCLUDE_SCOPE_COVERS_WRITE_SCOPE",
            ),
            (
                "worker --exclude-scope . x",
                "EXCLUDE_SCOPE_COVERS_WRITE_SCOPE",
            ),
            ("search --project ../repo2 x", "WORKSPACE_SCOPE_MISMATCH"),
            ("worker --workspace out x", "WORKSPACE_SCOPE_MISMATCH"),
        ],
    );
    main.delegate(
        "worker --project src --write-scope parser --exclude-scope parser/a",
        "true",
    )
    .ok();
}

#[test]
fn the_earlier_check_wins() {
    let world = world();
    let main = Session::open(&world);
    let worker = main.start(&world, "worker");
    costs_nothing(
        &world,
        &worker,
        &[("review --write-scope missing x", "DELEGATION_NOT_ALLOWED")],
    );
    let search = main.start(&world, "search");
    costs_nothing(&world, &search, &[("search x", "DELEGATION_NOT_ALLOWED")]);
    std::fs::remove_file(world.bin.join("claude")).unwrap();
    costs_nothing(
        &world,
        &main,
        &[
            ("nobody ''", "INVALID_REQUEST"),
            ("nobody --write-scope missing x", "UNKNOWN_AGENT"),
            ("search --write-scope missing x", "WRITE_SCOPE_NOT_FOUND"),
            (
                "search --workspace /usr --write-scope bin x",
                "WRITE_SCOPE_ON_READ_ONLY",
            ),
            ("search --workspace /usr x", "WORKSPACE_SCOPE_MISMATCH"),
            ("worker x", "CONCURRENCY_LIMIT_EXCEEDED"),
        ],
    );
    search.exit(&world, 0);
    costs_nothing(
        &world,
        &main,
        &[
            ("worker x", "WRITE_SCOPE_OVERLAP"),
            ("search x", "RUNTIME_UNAVAILABLE"),
        ],
    );
}

#[test]
fn settings_are_read_at_each_delegation() {
    let world = world();
    let main = Session::open(&world);
    world.write(".alp/settings.json", "{ broken");
    costs_nothing(&world, &main, &[("nobody ''", "INVALID_SETTINGS")]);
    world.write(".alp/settings.json", "{}");
    world.machine_settings(json!({"toolchain": {"writePaths": [world.repo.join("docs")]}}));
    costs_nothing(
        &world,
        &main,
        &[("search x", "TOOLCHAIN_PATH_OVERLAPS_WORKSPACE")],
    );
    world.machine_settings(json!({}));
    main.delegate("search", "true").ok();
}

#[test]
fn a_plain_terminal_cannot_delegate() {
    let world = world();
    refused(
        world.alp(&["delegate", "worker", "--", "x"]),
        "PARENT_EXECUTION_REQUIRED",
    )
    .says(
        "delegation requires an authenticated parent execution; run it from inside an ALP session",
    );
    world.write(".alp/settings.json", "{ broken");
    refused(
        world.alp(&["delegate", "worker", "--", "x"]),
        "INVALID_SETTINGS",
    );
    assert_eq!(list(&world).len(), 0);
}
