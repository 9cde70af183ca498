use alp_tests::World;

use crate::session::Session;

const AUDITOR: &str = "\
schemaVersion: 1
id: auditor
displayName: Auditor
model: { claude: claude-haiku-4-5, codex: gpt-5.6-luna }
reasoningEffort: { claude: low, codex: low }
instructions:
  role: Licence auditor
  purpose: Finds dependencies with the wrong licence
  rules: [Quote the licence file]
capabilities:
  tools: [Read, Bash]
  memory: { read: [shared] }
  workspace: { readRoots: [.] }
workflow:
  - { id: list, allowedTools: [Bash] }
";

/// Prints the areas under `$M` that can be written, then the notes that can be read.
const PROBE: &str = r#"cd "$M"
for area in shared shared/reference projects/* projects/*/refs private/*; do
  if touch "$area/probe" 2>/dev/null; then printf '%s ' "$area"; fi
done | sed 's|projects/[^/ ]*|projects/P|g'
echo '|' $(find . -name '*.md' -exec cat {} + | sort)"#;

#[test]
fn each_role_gets_its_own_part_of_memory() {
    for moved in [false, true] {
        let mut world = World::new();
        let root = world.home.join(if moved { "notes" } else { ".alp/memory" });
        world.set("M", &root);
        if moved {
            world.set("ALP_MEMORY_ROOT", &root);
        }
        let main = Session::open(&world);
        main.sh("cd $M; echo fact >shared/a.md; echo plan >$(echo projects/*)/a.md; echo diary >private/main/a.md").ok();
        for (role, expected) in [
            ("worker", "private/worker | fact plan"),
            (
                "librarian",
                "shared/reference projects/P/refs private/librarian | fact plan",
            ),
            ("read-thread", "private/read-thread | fact plan"),
            ("titling", "private/titling |"),
        ] {
            assert_eq!(
                main.delegate(role, PROBE).result["output"]
                    .as_str()
                    .unwrap()
                    .trim(),
                expected
            );
        }
        world.write(root.join("private/worker/a.md"), "workers-own\n");
        let all =
            "shared shared/reference projects/P projects/P/refs private/main | diary fact plan\n";
        assert_eq!(main.sh(PROBE).stdout, all);
    }
}

#[test]
fn read_thread_is_told_where_memory_is_and_sees_no_workspace() {
    let world = World::new();
    world.write(
        world.home.join(".alp/memory/shared/db.md"),
        "We chose SQLite.\n",
    );
    let script = r"ls -A; cat $(sed -n 's|^- \(/.*/shared\) (read)$|\1|p' $CLAUDE_CONFIG_DIR/instructions.md)/db.md";
    let child = Session::open(&world).delegate("read-thread", script);
    assert_eq!(
        child.result["output"].as_str().unwrap().trim(),
        "We chose SQLite."
    );
}

#[test]
fn a_custom_role_runs_only_while_it_is_trusted_and_only_reads() {
    let world = World::new();
    let file = world.write(".alp/agents/auditor/agent.yaml", AUDITOR);
    let main = Session::open(&world);
    let refused = || {
        main.try_delegate("auditor", "")
            .exits(2)
            .says("alp agent add auditor")
    };
    refused();
    world.on_terminal("alp agent add auditor", "yes\n").ok();
    let script = "cat README.md $CLAUDE_CONFIG_DIR/instructions.md; echo $AGENT_ARGS; ! touch file; alp delegate search -- x 2>&1 || true";
    main.try_delegate("auditor", script)
        .ok()
        .prints("example")
        .prints("- Quote the licence file")
        .prints("list (the shell)")
        .prints("--model claude-haiku-4-5")
        .prints("DELEGATION_NOT_ALLOWED");
    assert!(!world.exists("file"));
    Session::open(&world)
        .sh("cat $CLAUDE_CONFIG_DIR/instructions.md")
        .prints("Finds dependencies with the wrong licence");
    world.write(&file, AUDITOR.replace("Quote", "Skip"));
    refused();
    world.on_terminal("alp agent add auditor", "yes\n").ok();
    main.try_delegate("auditor", "").ok();
    world.alp(&["agent", "untrust", "auditor"]).ok();
    refused();
}

#[test]
fn a_role_that_asks_for_too_much_never_launches() {
    let world = World::new();
    let main = Session::open(&world);
    for (from, to, code) in [
        (
            "read: [shared]",
            "read: ['private:main']",
            "PRIVATE_MEMORY_DENIED",
        ),
        ("read: [shared]", "write: [shared]", "MEMORY_NOT_GRANTED"),
        (
            "allowedTools: [Bash]",
            "allowedTools: [WebFetch]",
            "WORKFLOW",
        ),
        (
            "tools: [Read, Bash]",
            "tools: [Edit, Bash]",
            "INVALID_AGENT",
        ),
    ] {
        world.write(".alp/agents/auditor/agent.yaml", AUDITOR.replace(from, to));
        let added = world.on_terminal("alp agent add auditor", "yes\n");
        let refused = main.try_delegate("auditor", "").exits(2);
        assert!(
            added.stdout.contains(code) || refused.stderr.contains(code),
            "{added}\n{refused}"
        );
    }
    assert_eq!(
        main.sh("alp delegation list")
            .json()
            .as_array()
            .unwrap()
            .len(),
        1
    );
}
