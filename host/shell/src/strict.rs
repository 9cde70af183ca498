//! Makes a check's script strict: a failure on any line counts, and `| tail` hides no failure.
//!
//! `set -e` and `pipefail` are not enough. `set -e` ignores a failed `a && b` or `! a`, and `pipefail` wrongly fails `tool --bad
//! 2>&1 | grep usage`. So alp inserts its own checks into the script.

use tree_sitter::Node;

use crate::parse;

/// Programs that only reformat their input, so their exit code says nothing about the command before them.
const FILTERS: &[&str] = &[
    "tail", "head", "tee", "cat", "sed", "sort", "uniq", "cut", "tr", "wc", "nl", "fold", "column",
    "less", "more", "ts", "tac",
];
const LEAVES: &[&str] = &["exit", "return", "continue", "break", "exec"];
const LINE: &str = r#"alp_line() { [ "$1" = 0 ] || exit "$1"; }; "#;
/// Exit code 141 is SIGPIPE, which only means that the next stage stopped reading.
const PIPE: &str = r#"alp_pipe() { local s; for s in "${@:$1+2}"; do case $s in 0 | 141) ;; *) return "$s" ;; esac; done; }; "#;

/// The script to give bash in the place of `script`.
pub fn strict(script: &str) -> String {
    if !script.trim().contains(['\n', '|']) {
        return script.to_owned();
    }
    // If the script cannot be parsed, fall back on bash's own options.
    let Some(tree) = parse(script) else {
        return format!("set -eo pipefail; {script}");
    };
    let mut rewriter = Rewriter {
        script,
        insertions: Vec::new(),
        counts_lines: true,
    };
    rewriter.block(tree.root_node(), true, 0);
    if rewriter.insertions.is_empty() {
        return script.to_owned();
    }
    rewriter.insertions.sort_by_key(|(at, _)| *at);
    let mut text = format!("{LINE}{PIPE}");
    let mut done = 0;
    for (at, inserted) in rewriter.insertions {
        text.extend([&script[done..at], &inserted]);
        done = at;
    }
    text + &script[done..]
}

struct Rewriter<'a> {
    script: &'a str,
    insertions: Vec<(usize, String)>,
    /// Whether a failing line ends the script. True until the script runs `set +e`.
    counts_lines: bool,
}

fn parts(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk())
        .filter(|child| child.kind() != "comment")
        .collect()
}

impl Rewriter<'_> {
    fn text(&self, node: Node) -> &str {
        &self.script[node.byte_range()]
    }

    /// Inserts the checks into a block. `counts` is false where a failure is expected, as on the left of `||`.
    fn block(&mut self, block: Node, counts: bool, depth: usize) {
        let start = block
            .children(&mut block.walk())
            .find(|child| matches!(child.kind(), "then" | ")") && block.kind() != "subshell")
            .map_or(0, |keyword| keyword.end_byte());
        let statements: Vec<_> = parts(block)
            .into_iter()
            .filter(|part| part.start_byte() >= start)
            .collect();
        for (index, &statement) in statements.iter().enumerate() {
            let next = statements
                .get(index + 1)
                .filter(|next| !next.kind().ends_with("_clause"));
            let reads = |name: &str| {
                next.is_some_and(|next| {
                    self.text(*next)
                        .lines()
                        .next()
                        .is_some_and(|line| line.contains(name))
                })
            };
            let reads_status = reads("$?") || reads("${?}");
            let reads_stages = reads("PIPESTATUS");
            let in_background = statement
                .next_sibling()
                .is_some_and(|after| after.kind() == "&");
            self.counts_lines &= self.text(statement) != "set +e";
            let is_last = next.is_none() && block.kind() != "do_group";
            let ends_line =
                next.is_none_or(|next| next.start_position().row > statement.end_position().row);
            let is_answer = reads_status || reads_stages || in_background;
            if !reads_stages && depth < 100 {
                self.statement(
                    statement,
                    counts && !is_answer && (ends_line || is_last),
                    depth + 1,
                );
            }
            if counts
                && self.counts_lines
                && !is_answer
                && ends_line
                && !is_last
                && !self.is_choice(statement, block)
            {
                let separator = if self.text(statement).contains("<<") {
                    "\n"
                } else {
                    "; "
                };
                self.insertions
                    .push((statement.end_byte(), format!("{separator}alp_line $?")));
            }
        }
    }

    fn statement(&mut self, node: Node, counts: bool, depth: usize) {
        match node.kind() {
            "pipeline" => self.pipeline(node),
            "compound_statement" | "subshell" | "do_group" | "if_statement" | "elif_clause"
            | "else_clause" | "case_item" => self.block(node, counts, depth),
            "list" => {
                let parts = parts(node);
                let is_tested = node
                    .child(1)
                    .is_some_and(|operator| operator.kind() == "||");
                parts.iter().enumerate().for_each(|(index, part)| {
                    self.statement(*part, counts && (index > 0 || !is_tested), depth)
                });
            }
            "redirected_statement"
            | "for_statement"
            | "c_style_for_statement"
            | "while_statement" => node
                .child_by_field_name("body")
                .into_iter()
                .for_each(|body| self.statement(body, counts, depth)),
            "case_statement" => parts(node)
                .into_iter()
                .for_each(|item| self.statement(item, counts, depth)),
            _ => {}
        }
    }

    /// A line such as `[ -e x ] && exit 1`, whose failure only means that there was nothing to do.
    fn is_choice(&self, statement: Node, block: Node) -> bool {
        let text = self.text(statement);
        let is_and = statement.kind() == "list"
            && statement
                .child(1)
                .is_some_and(|operator| operator.kind() == "&&");
        let leaves = parts(statement).last().is_some_and(|last| {
            self.text(*last)
                .split(|c: char| !c.is_alphanumeric())
                .any(|word| LEAVES.contains(&word))
        });
        let counts_up =
            text.starts_with("((") && ["++", "--", "+="].iter().any(|sign| text.contains(sign));
        let is_loop =
            statement.kind().ends_with("for_statement") || statement.kind() == "while_statement";
        counts_up
            || (is_and && (leaves || block.kind() == "do_group"))
            || (is_loop && text.contains("&&"))
            || statement.kind().ends_with("_clause")
    }

    fn pipeline(&mut self, pipeline: Node) {
        fn stages(node: Node) -> Vec<Node> {
            match node.kind() {
                "pipeline" => parts(node).into_iter().flat_map(stages).collect(),
                "redirected_statement" => {
                    node.child_by_field_name("body").map_or(vec![node], stages)
                }
                _ => vec![node],
            }
        }
        let stages = stages(pipeline);
        let is_filter = |stage: &Node| {
            stage.child_by_field_name("name").is_some_and(|name| {
                FILTERS.contains(&self.text(name).rsplit('/').next().unwrap_or_default())
            })
        };
        let Some(decisive) = stages
            .iter()
            .rposition(|stage| !is_filter(stage))
            .or(Some(0))
            .filter(|at| at + 1 < stages.len())
        else {
            return;
        };
        // The parser attaches the last stage's redirections to the whole pipeline, and may make a preceding list part of the
        // first stage.
        let whole = pipeline
            .parent()
            .filter(|parent| parent.kind() == "redirected_statement")
            .unwrap_or(pipeline);
        if self.text(whole).contains("<<") {
            return;
        }
        let mut first = stages[0];
        while first.kind() == "list"
            && let Some(last) = parts(first).pop()
        {
            first = last;
        }
        let start = first.start_byte()
            + if self.text(first).starts_with('!') {
                1
            } else {
                0
            };
        self.insertions.push((start, " { ".to_owned()));
        self.insertions.push((
            whole.end_byte(),
            format!("; alp_pipe {decisive} \"${{PIPESTATUS[@]}}\"; }}"),
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(script: &str) -> bool {
        let ran = std::process::Command::new("bash")
            .args(["-c", &strict(script)])
            .output()
            .unwrap();
        assert!(
            !String::from_utf8_lossy(&ran.stderr).contains("syntax error"),
            "{}",
            strict(script)
        );
        ran.status.success()
    }

    #[test]
    fn no_failure_is_hidden() {
        for script in [
            "false\ntrue",
            "false && true\ntrue",
            "! true\ntrue",
            "false # why\n\n# more\ntrue\n",
            "false;\ntrue",
            "x=$(false)\ntrue",
            "false | tail -1",
            "false 2>&1 | tee /dev/null | tail -1 >/dev/null",
            "cd / && false | tail",
            "cd / && false 2>&1 | tail -3",
            "false | tail && true",
            "true && false | tail >/dev/null",
            "echo a | grep b | head -1",
            "! true | tail",
            "false |& cat",
            "false | tail\ntrue",
            "for x in 1 2; do\n  test $x = 2\ndone",
            "if true; then\n  false\n  true\nfi",
            "if false; then\n true\nelse\n false\n true\nfi",
            "(\nfalse\ntrue\n)",
            "case a in\n a)\n false\n true\n ;;\nesac",
            "grep b <<END\na\nEND\ntrue",
            "false \\\n  x\ntrue",
            "true && exit 1\ntrue",
            "false | tail\ntest $? = 0",
        ] {
            assert!(!passes(script), "{}", strict(script));
        }
    }

    #[test]
    fn what_was_meant_to_pass_does() {
        for script in [
            "true\ntrue",
            "false || true\ntrue",
            "false\ntest $? = 1",
            "false\ncode=$?\ntest $code = 1",
            "! false\ntrue",
            "false; true",
            "set +e\nfalse\ntrue",
            "ls --bad 2>&1 | grep help",
            "! (echo fine; false) | grep warning",
            "yes | head -1",
            "! false | tail",
            "false | tail || true",
            "test \"$(false | wc -l)\" = 0",
            "false | cat\ntest ${PIPESTATUS[1]} = 0",
            "false && exit 1\ntrue",
            "false && { echo no; exit 1; }\ntrue",
            "false &\ntrue",
            "i=0\n((i++))\ntrue",
            "for x in 1 2; do\n  test $x = 1 && echo one\ndone\ntrue",
            "if false\nthen\n false\nelif true\nthen\n true\nfi",
            "while false\ndo\n false\ndone",
            "{\nfalse\nfalse\n} || true",
            "f() {\nfalse\ntrue\n}\nf",
            "cat <<END | tail -1\nfalse\nEND\ntrue",
            "test \"$(cat <<END\na\nEND\n)\" = a\ntrue",
            "echo 'a\nb' | tail -1 >/dev/null\ntrue",
        ] {
            assert!(passes(script), "{}", strict(script));
        }
    }
}
