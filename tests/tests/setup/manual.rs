//! Runs the commands that the manual shows. Each page gets a machine of its own, and a comment
//! above a fenced block says what to do with it:
//!
//! | Comment | Effect |
//! |---|---|
//! | `tested`, `tested: exit N` | Runs it. In a `console` block, what is not a `$` line must be printed; `…` matches anything |
//! | `tested: terminal` | Runs it on a terminal, and types `yes` |
//! | `file: PATH` | Saves it |
//! | `agent: SCRIPT` | From here on, the scripted agent runs this |
//! | `project: NAME` | Moves to a new machine, with that project of `tests/fixtures/projects` and its dependencies |
//! | `untested: WHY` | Excuses a shell block of the README, where all others run on a terminal |

use std::path::{Path, PathBuf};

use alp_tests::{RunExt, World, binary, project_root};

use crate::references::files_under;

#[derive(Default)]
struct Block<'a> {
    line: usize,
    language: &'a str,
    comments: Vec<(&'a str, &'a str)>,
    text: String,
}

fn blocks(page: &str) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    let mut comments = Vec::new();
    let mut lines = page.lines().enumerate();
    while let Some((index, line)) = lines.next() {
        let content = line.trim_start();
        let indent = &line[..line.len() - content.len()];
        if let Some(comment) = content
            .strip_prefix("<!-- ")
            .and_then(|rest| rest.strip_suffix(" -->"))
        {
            comments.push(comment.split_once(": ").unwrap_or((comment, "")));
        } else if let Some(language) = content.strip_prefix("```") {
            let body = lines
                .by_ref()
                .map(|(_, line)| line)
                .take_while(|line| line.trim() != "```");
            let text = body
                .map(|line| format!("{}\n", line.strip_prefix(indent).unwrap_or(line)))
                .collect();
            blocks.push(Block {
                line: index + 1,
                language,
                comments: std::mem::take(&mut comments),
                text,
            });
        }
    }
    blocks
}

impl Block<'_> {
    fn comment(&self, name: &str) -> Option<&str> {
        self.comments
            .iter()
            .find(|(found, _)| *found == name)
            .map(|(_, value)| *value)
    }

    /// The commands, and the lines that they are shown to print.
    fn session(&self) -> (String, Vec<&str>) {
        if self.language != "console" {
            return (self.text.clone(), Vec::new());
        }
        let mut script = String::new();
        let mut printed = Vec::new();
        for line in self.text.lines() {
            let continued = script.ends_with("\\\n").then_some(line);
            match line.strip_prefix("$ ").or(continued) {
                Some(command) => script += &format!("{command}\n"),
                None => printed.push(line),
            }
        }
        (script, printed)
    }
}

struct Reader {
    world: World,
    directory: PathBuf,
}

impl Reader {
    fn new() -> Self {
        let mut world = World::new();
        world.set("ALP_BIN", binary("alp").parent().unwrap());
        world.set("NO_COLOR", "1");
        world.set("TMPDIR", world.root.clone());
        let sources = ["examples", "scripts"].map(|name| project_root().join(name));
        let copy = r#"tar -c -C "$0" --exclude target --exclude node_modules "${@##*/}" | tar -x"#;
        world
            .command("bash")
            .args(["-ec", copy])
            .arg(project_root())
            .args(sources)
            .run()
            .ok();
        world.sh("git add -A && git commit -q -m examples").ok();
        Self {
            directory: world.repo.clone(),
            world,
        }
    }

    fn follow(&mut self, block: &Block, runs_unmarked: bool) -> Result<(), String> {
        if let Some(name) = block.comment("project") {
            self.world = World::with_project(name);
            self.world.set("NO_COLOR", "1");
            self.directory = self.world.repo.clone();
        }
        if let Some(script) = block.comment("agent") {
            self.world.agent_does(script);
        }
        if let Some(path) = block.comment("file") {
            let in_home = path
                .strip_prefix("~/")
                .map(|rest| self.world.home.join(rest));
            self.world
                .write(in_home.unwrap_or(self.directory.join(path)), &block.text);
        }
        let is_shell = ["sh", "bash", "shell", "console"].contains(&block.language);
        let unmarked = runs_unmarked
            && is_shell
            && block
                .comment("untested")
                .or(block.comment("file"))
                .is_none();
        match block.comment("tested").or(unmarked.then_some("terminal")) {
            Some(how) => self.run(block, how),
            None => Ok(()),
        }
    }

    fn run(&mut self, block: &Block, how: &str) -> Result<(), String> {
        let (commands, printed) = block.session();
        let world = &self.world;
        let directory = &self.directory;
        let [file, last_directory] =
            ["block.sh", "last-directory"].map(|name| world.root.join(name));
        world.write(
            &file,
            format!("cd {directory:?}; trap 'pwd >{last_directory:?}' EXIT; exec 2>&1\n{commands}"),
        );
        let shell = format!("bash -e {file:?}");
        let output = match how {
            "terminal" => world.on_terminal(&shell, &"yes\n".repeat(commands.lines().count())),
            _ => world.sh(&shell),
        };
        self.directory = world.read(last_directory).trim_end().into();
        let code = how
            .strip_prefix("exit ")
            .map_or(0, |code| code.parse().unwrap());
        if output.code != Some(code) {
            return Err(format!("should exit {code}\n{output}"));
        }
        let shows = |line: &str| {
            line.split('…').try_fold(&*output.stdout, |rest, part| {
                Some(rest.split_once(part.trim())?.1)
            })
        };
        match printed.iter().find(|line| shows(line).is_none()) {
            Some(line) => Err(format!("does not print {line:?}\n{output}")),
            None => Ok(()),
        }
    }
}

fn follow_page(page: &Path, runs_unmarked: bool) -> Result<(), String> {
    let text = std::fs::read_to_string(page).unwrap();
    if !runs_unmarked && !text.contains("<!-- tested") {
        return Ok(());
    }
    let mut reader = Reader::new();
    blocks(&text).iter().try_for_each(|block| {
        let followed = reader.follow(block, runs_unmarked);
        followed.map_err(|why| format!("{}:{}: {why}", page.display(), block.line))
    })
}

#[test]
fn the_readme_works() {
    follow_page(&project_root().join("README.md"), true).unwrap_or_else(|why| panic!("{why}"));
}

#[test]
fn the_marked_examples_in_the_docs_work() {
    let pages = ["docs", "examples"]
        .into_iter()
        .flat_map(|name| files_under(&project_root().join(name), "md"));
    let failures: Vec<_> = pages
        .filter_map(|page| follow_page(&page, false).err())
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn the_skill_is_in_agent_skills_form_and_its_example_passes() {
    let mut reader = Reader::new();
    let skill = reader.world.alp(&["skill", "print"]).ok().stdout;
    let header: Vec<_> = skill.lines().take(4).collect();
    assert_eq!(
        [header[0], header[1], header[3]],
        ["---", "name: alp-gate", "---"]
    );
    assert!(header[2].starts_with("description: ") && header[2].len() <= 1024);
    reader.world.write("tool.sh", "echo done\n");
    reader
        .world
        .agent_does(r#"echo '[ "$1" = --quiet ] || echo done' >tool.sh"#);
    for block in blocks(&skill) {
        reader
            .follow(&block, true)
            .unwrap_or_else(|why| panic!("{why}"));
    }
    assert!(reader.world.read("tool.sh").contains("--quiet"));
}

#[test]
fn a_page_that_shows_the_wrong_output_or_a_failing_command_is_caught() {
    let mut reader = Reader::new();
    let mut follow = |page: &str| reader.follow(&blocks(page)[0], true);
    assert!(follow("```console\n$ echo one two\none …\n```").is_ok());
    assert!(follow("```console\n$ echo one two\ntwo … one\n```").is_err());
    assert!(follow("```sh\nfalse\ntrue\n```").is_err());
    assert!(follow("<!-- tested: exit 1 -->\n```sh\nfalse\n```").is_ok());
}
