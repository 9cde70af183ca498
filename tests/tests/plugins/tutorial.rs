//! Follows docs/plugin-tutorial.md. A comment above a block says what to do with it.

use alp_tests::{World, project_root};

use crate::support::lend_compilers;

fn follow(language: &str) {
    let mut world = World::empty();
    lend_compilers(&mut world);
    let page = std::fs::read_to_string(project_root().join("docs/plugin-tutorial.md")).unwrap();
    let mut exits = Vec::new();
    for step in page.split("<!-- step").skip(1) {
        let (comment, rest) = step.split_once(" -->\n```").unwrap();
        let block = rest
            .split_once('\n')
            .unwrap()
            .1
            .split_once("```")
            .unwrap()
            .0;
        let (audience, action) = comment.split_once(": ").unwrap_or((comment, "exit 0"));
        if audience
            .strip_prefix(" for ")
            .is_some_and(|only| only != language)
        {
            continue;
        }
        if let Some(path) = action.strip_prefix("save as ") {
            world.write(path, block);
            continue;
        }
        let code = action.strip_prefix("exit ").unwrap().parse().unwrap();
        let output = world.sh(block).exits(code);
        for (_, promised) in block.lines().filter_map(|line| line.split_once("   # ")) {
            assert!(
                output.to_string().contains(promised),
                "no {promised:?} in\n{output}"
            );
        }
        if block.contains("alp gate run") {
            exits.push(code);
        }
    }
    assert_eq!(
        exits,
        [0, 10, 0],
        "the plugin turns the verdict, and only for the long change"
    );
}

#[test]
fn in_rust() {
    follow("rust");
}

#[test]
fn in_python() {
    follow("python");
}

#[test]
fn in_javascript() {
    follow("js");
}
