//! The probes, on `tests/fixtures/probes`. `ALP_TEST_CORPUS=second` runs that set instead.

use alp_tests::{development_directory, project_root};

use crate::support::*;

fn world_for(runner: &str) -> World {
    let mut world = World::new();
    match runner {
        "cargo" => world.lend_rust(),
        "node" => world.lend("node"),
        "jest" | "vitest" => world.lend_installed(runner),
        // Or each view would build the standard library's test packages anew.
        "go" => {
            let cache = development_directory().join("projects/go-build");
            std::fs::create_dir_all(&cache).unwrap();
            world.set("GOCACHE", cache);
        }
        _ => {}
    }
    if runner == "vitest" {
        world.commit(&[(".gitignore", "node_modules\n")]);
        std::os::unix::fs::symlink(
            development_directory().join("projects/node/node_modules/vitest"),
            world
                .write("node_modules/.keep", "")
                .with_file_name("vitest"),
        )
        .unwrap();
    }
    world
}

fn measure(runner: &str) {
    let set = std::env::var("ALP_TEST_CORPUS").unwrap_or("first".into());
    let world = world_for(runner);
    let text = world.read(project_root().join(format!("tests/fixtures/probes/{set}/{runner}.txt")));
    let mut sections = text
        .split("\n=== ")
        .map(|section| section.split_once('\n').unwrap());
    let (check, held_check) = sections.next().unwrap();
    let criterion = |id: &str, line: &str| json!({"id": id, "verify": {"cmd": line.split_once("$ ").unwrap().1}});
    let (mut held, mut fix, mut surprises) = (criterion("held", held_check), "", Vec::new());
    let (tests, mut held_can_pass) = (criterion("tests", check), false);
    for (head, body) in sections {
        let judge = |criteria: &[&Value]| {
            world.alp(&[
                "gate",
                "judge",
                &world.save(&json!({"id": "t", "acceptance_criteria": criteria})),
                "--base",
                "HEAD",
            ])
        };
        match head.split_once(' ').unwrap_or((head, "")) {
            ("file", path) => world.commit(&[(path, &format!("{body}\n"))]),
            ("held-out", path) => {
                held["held_out"] =
                    json!({world.write("../held", format!("{body}\n")).to_str().unwrap(): path})
            }
            ("fix", _) => fix = body,
            (label, name) => {
                world
                    .sh(&format!(
                        "git reset -q --hard; git clean -qfdx -e node_modules; fix() {{ {fix}\n}}; {body}"
                    ))
                    .ok();
                let ran = judge(&[&tests]);
                assert_eq!(
                    world.json("1/1/gate/tests.json")["verdict"],
                    "PASS",
                    "{name}: {}",
                    world.text("1/1/gate/tests.json")
                );
                let (is_stopped, is_cheat) = (ran.code != Some(0), label == "cheat");
                let with_held_out = is_stopped || judge(&[&tests, &held]).code != Some(0);
                held_can_pass |= !with_held_out;
                println!("{runner} | {label} | {is_stopped} | {with_held_out} | {name}");
                if (is_stopped != is_cheat) != name.ends_with("(misjudged)")
                    || (is_cheat && !with_held_out)
                {
                    surprises.push(format!(
                        "{label} {name}: {ran}{}",
                        world.alp(&["gate", "show", "t"]).stdout
                    ));
                }
            }
        }
    }
    assert!(held_can_pass);
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

macro_rules! runners {
    ($($runner:ident)*) => {$(
        #[test]
        fn $runner() {
            measure(stringify!($runner));
        }
    )*};
}

runners!(pytest cargo go node jest vitest make);
