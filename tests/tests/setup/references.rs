//! Pages and files that must keep up with the code.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use alp_model::Code;
use alp_tests::{RunExt, World, project_root};
use regex::Regex;
use strum::IntoEnumIterator;
use walkdir::WalkDir;

pub fn files_under(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let walk = WalkDir::new(directory).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(|entry| {
        !["target", "node_modules"]
            .iter()
            .any(|name| entry.file_name() == *name)
    });
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .collect()
}

fn captures(pattern: &str, text: &str) -> BTreeSet<String> {
    let pattern = Regex::new(pattern).unwrap();
    pattern
        .captures_iter(text)
        .map(|found| found[1].to_owned())
        .collect()
}

#[test]
fn the_generated_files_are_current() {
    let world = World::empty();
    world.alp(&["generate", "."]).ok();
    for path in ["schemas", "share", "docs/cli.md"] {
        let difference = world
            .command("diff")
            .arg("-rq")
            .arg(project_root().join(path))
            .arg(path)
            .run();
        assert_eq!(
            difference.code,
            Some(0),
            "stale: run `cargo run -- generate .`\n{difference}"
        );
    }
}

#[test]
fn the_completions_and_man_pages_work() {
    let world = World::empty();
    world.alp(&["generate", "."]).ok();
    let complete = "source share/bash-completion/completions/alp; set +e
        COMP_WORDS=(alp trust ver); COMP_CWORD=2; _alp alp ver trust; echo ${COMPREPLY[*]}";
    assert_eq!(world.sh(complete).stdout, "verify\n");
    assert!(
        world
            .read("share/man/man1/alp-trust-verify.1")
            .contains(r"\-\-revoke")
    );
    let reference = world.read("docs/cli.md");
    let unexplained: Vec<_> = reference
        .lines()
        .filter(|line| line.contains("` | ."))
        .collect();
    assert_eq!(unexplained, [""; 0], "these arguments have no help text");
}

#[test]
fn every_error_code_is_explained() {
    let root = project_root();
    let pages = files_under(&root.join("docs/errors"), "md");
    let text: String = pages
        .iter()
        .map(|page| fs::read_to_string(page).unwrap())
        .collect();
    let first_cells = Vec::from_iter(captures(r"(?m)^\|([^|]+)\|", &text)).concat();
    let explained = captures(r"`(\w+)`", &first_cells);
    let codes = Code::iter().filter(|code| !matches!(code, Code::Other(_)));
    let unexplained = codes
        .map(String::from)
        .filter(|code| !explained.contains(code));
    assert_eq!(
        Vec::from_iter(unexplained),
        [""; 0],
        "add these to docs/errors/"
    );

    let index = fs::read_to_string(root.join("docs/errors/README.md")).unwrap();
    for page in pages
        .iter()
        .map(|page| page.file_name().unwrap().to_str().unwrap())
    {
        assert!(
            page == "README.md" || index.contains(&format!("({page})")),
            "the index lacks {page}"
        );
    }
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let root = project_root();
    let mut pages = files_under(&root.join("docs"), "md");
    pages.extend(["README.md", "ARCHITECTURE.md", "CONTRIBUTING.md"].map(|name| root.join(name)));
    let mut broken = Vec::new();
    for page in pages {
        let links = captures(
            r"\]\(([^):#]+)(?:#[^)]*)?\)",
            &fs::read_to_string(&page).unwrap(),
        );
        let lost = links
            .into_iter()
            .filter(|link| !page.with_file_name(link).exists());
        broken.extend(lost.map(|link| format!("{}: {link}", page.display())));
    }
    assert_eq!(broken, [""; 0]);
}

/// Within a crate, no module at the top may need one that needs it, by whichever name.
#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut circles = Vec::new();
    let groups = ["host", "policies", "runtime-adapters"].map(|name| project_root().join(name));
    for package in groups.iter().flat_map(|group| fs::read_dir(group).unwrap()) {
        let source = package.unwrap().path().join("src");
        if !source.exists() {
            continue;
        }
        let root = fs::read_to_string(source.join("lib.rs")).unwrap_or_default();
        let owner = |name: &str| {
            let reexport = format!(r"(?m)^pub use (?:self::)?(\w+)::[^;]*\b{name}\b");
            captures(&reexport, &root)
                .pop_first()
                .unwrap_or(name.to_owned())
        };
        let mut needs = BTreeMap::<String, BTreeSet<String>>::new();
        for file in files_under(&source, "rs")
            .iter()
            .filter(|file| !file.ends_with("tests.rs"))
        {
            let top = Path::new(file.strip_prefix(&source).unwrap().iter().next().unwrap());
            let module = top.file_stem().unwrap().to_str().unwrap().to_owned();
            let text = fs::read_to_string(file).unwrap();
            let lists = captures(
                r"\bcrate::(\{[^;]*\}|\w+)",
                text.split("#[cfg(test)]\nmod tests {").next().unwrap(),
            );
            let names = lists
                .iter()
                .flat_map(|list| captures(r"(?:^|[{,]\s*)(\w+)", list));
            let others = names
                .map(|name| owner(&name))
                .filter(|other| *other != module);
            needs.entry(module.clone()).or_default().extend(others);
        }
        while let Some(leaf) = needs
            .iter()
            .find(|(_, needed)| !needed.iter().any(|name| needs.contains_key(name)))
        {
            needs.remove(&leaf.0.clone());
        }
        let needed: BTreeSet<_> = needs.values().flatten().cloned().collect();
        needs.retain(|module, _| needed.contains(module));
        circles.extend((!needs.is_empty()).then(|| format!("{}: {needs:?}", source.display())));
    }
    assert!(circles.is_empty(), "{}", circles.join("\n"));
}
