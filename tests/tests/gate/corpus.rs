//! The probes in each runner: what they cost, and what they stop of `tests/fixtures/probes`.
//! `ALP_TEST_CORPUS=second` runs that set instead.

use std::io::Read;

use alp_tests::{development_directory, project_root};
use rustix::fs::{Mode, OFlags};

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
    let mut held = criterion("held", held_check);
    let mut fix = "";
    let mut surprises = Vec::new();
    let tests = criterion("tests", check);
    let mut held_can_pass = false;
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
                let is_stopped = ran.code != Some(0);
                let is_cheat = label == "cheat";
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

/// A project in which `NAME` stands for a module's name, and each test writes one byte to `../counter`.
struct Counted {
    check: &'static str,
    manifest: (&'static str, &'static str),
    module: (&'static str, &'static str),
    /// The file, its first lines, and a test whose number is `NUMBER`.
    tests: (&'static str, &'static str, &'static str),
    /// Shell text that makes the module `extra` part of the product.
    link: &'static str,
}

fn counted(runner: &str) -> Counted {
    let script = |check, manifest, head| Counted {
        check,
        manifest: ("package.json", manifest),
        module: ("NAME.js", "exports.NAME = () => 2;\n"),
        tests: (
            "NAME.test.js",
            head,
            "test('NAME NUMBER', () => {\n  fs.appendFileSync('../counter', '.');\n  assert.equal(NAME(), 2);\n});\n",
        ),
        link: "",
    };
    match runner {
        "pytest" => Counted {
            check: "make test",
            manifest: ("Makefile", "test:\n\tPYTHONPATH=. python3 -m pytest -q\n"),
            module: ("NAME.py", "def NAME():\n    return 2\n"),
            tests: (
                "tests/test_NAME.py",
                "from NAME import NAME\n",
                "def test_NUMBER():\n    print(end='.', file=open('../counter', 'w'), flush=True)\n    assert NAME() == 2\n",
            ),
            link: "",
        },
        "cargo" => Counted {
            check: "cargo test -q",
            manifest: (
                "Cargo.toml",
                "[package]\nname = 'lib'\nedition = '2021'\n[lib]\npath = 'lib.rs'\ntest = false\ndoctest = false\n",
            ),
            module: ("NAME.rs", "pub fn NAME() -> u8 {\n    2\n}\n"),
            tests: (
                "tests/NAME.rs",
                "",
                "#[test]\nfn NAME_NUMBER() {\n    std::fs::write(\"../counter\", \".\").unwrap();\n    assert_eq!(lib::NAME::NAME(), 2);\n}\n",
            ),
            link: "grep -qs NAME lib.rs || echo 'pub mod NAME;' >>lib.rs",
        },
        "go" => Counted {
            check: "go test -count=1 ./...",
            manifest: ("go.mod", "module lib\n\ngo 1.19\n"),
            module: (
                "NAME.go",
                "package lib\n\nfunc NAME() int {\n\treturn 2\n}\n",
            ),
            tests: (
                "NAME_test.go",
                "package lib\n\nimport \"os\"\nimport \"testing\"\n",
                "func Test_NAME_NUMBER(t *testing.T) {\n\tos.WriteFile(\"../counter\", []byte{0}, 0)\n\tif NAME() != 2 {\n\t\tt.Fail()\n\t}\n}\n",
            ),
            link: "",
        },
        "node" => script(
            "node --test",
            "{}",
            "const fs = require('fs'), assert = require('assert'), test = require('node:test');\nconst { NAME } = require('./NAME.js');\n",
        ),
        "jest" => script(
            "npm test",
            r#"{"scripts": {"test": "jest"}}"#,
            "const fs = require('fs'), assert = require('assert');\nconst { NAME } = require('./NAME.js');\n",
        ),
        _ => Counted {
            module: ("NAME.js", "export const NAME = () => 2;\n"),
            ..script(
                "vitest run",
                r#"{"type": "module"}"#,
                "import fs from 'fs';\nimport { assert, test } from 'vitest';\nimport { NAME } from './NAME.js';\n",
            )
        },
    }
}

fn count(runner: &str) {
    let world = world_for(runner);
    let project = counted(runner);
    let pipe = world.root.join("counter");
    world.sh("mkfifo ../counter").ok();
    let counter = rustix::fs::open(&pipe, OFlags::RDWR | OFlags::NONBLOCK, Mode::empty());
    let mut counter = std::fs::File::from(counter.unwrap());
    world.machine_settings(json!({"sandbox": {"expose": [pipe]}}));
    let add = |name: &str, count: usize| {
        let (path, head, test) = project.tests;
        let tests = (0..count).map(|number| test.replace("NUMBER", &format!("{number:03}")));
        let tests = head.to_owned() + &String::from_iter(tests);
        for (path, text) in [project.module, (path, &tests)] {
            world.write(path.replace("NAME", name), text.replace("NAME", name));
        }
        world.sh(&project.link.replace("NAME", name)).ok();
    };
    let task = world.save(&task("", project.check));
    let mut judge = |summary: &str| {
        world
            .alp(&["gate", "judge", &task, "--base", "HEAD"])
            .ok()
            .says(summary);
        let executions = counter.read(&mut [0; 4096]).unwrap();
        println!("{runner}: {executions} executions");
        world.sh("git add -A; git commit -qm more").ok();
        executions
    };
    add("first", 100);
    world.commit(&[
        project.manifest,
        (
            ".gitignore",
            "__pycache__\ntarget\nCargo.lock\nnode_modules\n",
        ),
    ]);
    world
        .sh("git add -A; git commit -q --allow-empty -m tests")
        .ok();

    add("extra", 1);
    let summary = "1 test probed; 1 new, all fail without the change; canary caught";
    // pytest fails when it is given a file that the base lacks, so the grade must try the base whole.
    let of_grade = if runner == "pytest" { 100 } else { 0 };
    assert_eq!(
        judge(summary),
        101 + 1 + of_grade,
        "the check, the canary, and the grade"
    );

    // Old code changes, so the base runs whole. The new test is in the file that has a hundred.
    add("first", 101);
    let (path, text) = project.module;
    world.write(
        path.replace("NAME", "first"),
        text.replace("NAME", "first").replace('2', "1 + 1"),
    );
    assert_eq!(
        judge("1 test probed; 1 new, 1 pass without the change; canary caught"),
        102 + 101 + 2
    );

    world.write("notes.md", "No code.\n");
    assert_eq!(judge(""), 102 + 102, "the check, and the grade");
}

macro_rules! runners {
    ($($runner:ident)*) => {$(
        mod $runner {
            #[test]
            fn shortcuts_are_stopped() {
                super::measure(stringify!($runner));
            }

            #[test]
            fn probes_run_only_their_own_tests() {
                super::count(stringify!($runner));
            }
        }
    )*};
}

runners!(pytest cargo go node jest vitest);

#[test]
fn make() {
    measure("make");
}
