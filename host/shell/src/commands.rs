//! The commands that a script would start.

use tree_sitter::Node;

use crate::parse_with_errors;

const MAX_SCRIPT_BYTES: usize = 1 << 20;
/// Limits the output's size, since each level of nesting repeats the text of the levels inside it.
const MAX_SUBSTITUTION_DEPTH: usize = 32;
const WORDS: &[&str] = &[
    "word",
    "number",
    "string",
    "raw_string",
    "concatenation",
    "command_name",
    "command_substitution",
    "expansion",
    "simple_expansion",
    "variable_assignment",
    "variable_name",
];

#[derive(Debug, PartialEq)]
pub struct Command {
    /// The command's words, unquoted and unexpanded. The targets of its redirections come last.
    pub words: Vec<String>,
    /// A pipe or a `$(…)` takes its output.
    pub is_observed: bool,
    pub here_document: Option<String>,
}

/// Lists the script's commands in the order in which they are written. The head of a `for` loop counts as a command.
pub fn commands(script: &str) -> Result<Vec<Command>, String> {
    if script.len() > MAX_SCRIPT_BYTES {
        return Err("a shell script is over 1 MiB".to_owned());
    }
    let tree = parse_with_errors(script).ok_or("a shell script takes too long to parse")?;
    let mut found = Vec::new();
    // Each node has its depth of substitutions, whether a pipe follows, and the redirections around it.
    let mut pending = vec![(tree.root_node(), 0, false, Vec::new())];
    while let Some((node, depth, is_piped, mut redirects)) = pending.pop() {
        if depth > MAX_SUBSTITUTION_DEPTH {
            return Err("a shell script nests its substitutions too deeply".to_owned());
        }
        let kind = node.kind();
        let inside = children(node);
        redirects.extend(inside.iter().filter(|it| it.kind().ends_with("_redirect")));
        // The parser marks text that it cannot parse as ERROR, and that text may still be a command.
        if matches!(
            kind,
            "command" | "declaration_command" | "for_statement" | "ERROR"
        ) {
            let redirected = Vec::from_iter(redirects.drain(..).flat_map(children));
            let is_word =
                |it: &&Node| WORDS.contains(&it.kind()) || matches!(it.kind(), "for" | "in");
            let words = inside.iter().chain(&redirected).filter(is_word);
            let body = redirected.iter().find(|it| it.kind() == "heredoc_body");
            let command = Command {
                words: words.map(|word| unquoted(*word, script)).collect(),
                is_observed: is_piped || depth > 0,
                here_document: body.map(|body| text(*body, script).to_owned()),
            };
            found.extend((!command.words.is_empty()).then_some(command));
        }
        // The parser attaches the last command's redirections to the whole list or pipeline, so pass them down to that command.
        let last = inside
            .iter()
            .rposition(|it| it.is_named() && !it.kind().ends_with("_redirect"));
        let depth = depth + usize::from(kind.ends_with("_substitution"));
        for (index, child) in inside.into_iter().enumerate().rev() {
            let is_last = Some(index) == last;
            let own = Vec::from_iter(
                is_last
                    .then(|| redirects.split_off(0))
                    .into_iter()
                    .flatten(),
            );
            pending.push((
                child,
                depth,
                is_piped || (kind == "pipeline" && !is_last),
                own,
            ));
        }
    }
    Ok(found)
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

fn text<'a>(node: Node, script: &'a str) -> &'a str {
    script.get(node.byte_range()).unwrap_or_default()
}

fn unquoted(word: Node, script: &str) -> String {
    let whole = text(word, script);
    let between_quotes = whole.get(1..whole.len().saturating_sub(1));
    match word.kind() {
        "command_name" | "concatenation" | "variable_assignment" => children(word)
            .into_iter()
            .map(|piece| unquoted(piece, script))
            .collect(),
        "raw_string" => between_quotes.unwrap_or_default().to_owned(),
        "string" => without_escapes(between_quotes.unwrap_or_default()),
        "word" => without_escapes(whole),
        _ => whole.to_owned(),
    }
}

fn without_escapes(text: &str) -> String {
    let mut plain = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => plain.extend(characters.next().filter(|next| *next != '\n')),
            _ => plain.push(character),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An observed command has a `|` after it.
    fn listed(script: &str) -> String {
        let all = commands(script).unwrap().into_iter();
        let all = all.map(|it| it.words.join(",") + if it.is_observed { "|" } else { "" });
        Vec::from_iter(all).join(" ")
    }

    #[test]
    fn each_command_is_found_with_its_words() {
        for (script, expected) in [
            ("a 'b c' \"d\"e\\ f # g", "a,b c,de f"),
            ("X='1 2' a && b || c; d\ne &", "X=1 2,a b c d e"),
            ("a | b | c", "a| b| c"),
            ("[ \"$(a b)\" = c ] && d", "a,b| d"),
            ("x=`a`; export y=$(b)", "a| y=$(b) b|"),
            ("a | diff - <expected", "a| diff,-,expected"),
            ("cd a && sh <check.sh", "cd,a sh,check.sh"),
            ("if a; then b; fi", "a b"),
            ("for f in t/*.sh; do sh $f; done", "for,f,in,t/*.sh sh,$f"),
            ("f() { a; }; case x in y) b ;; esac", "a b"),
        ] {
            assert_eq!(listed(script), expected, "{script}");
        }
    }

    #[test]
    fn a_here_document_is_text() {
        let found = commands("sh <<END\nmake test\nEND\n").unwrap();
        assert_eq!(found.len(), 1);
        assert_eq!(found[0].here_document.as_deref(), Some("make test\n"));
    }

    #[test]
    fn a_syntax_error_hides_no_other_line() {
        let found = listed("sh before.sh\nfi )\nsh after.sh\n");
        assert!(found.contains("before.sh") && found.contains("after.sh"));
    }

    #[test]
    fn a_script_past_a_limit_is_refused() {
        let nested = |depth| format!("{}a{}", "$(".repeat(depth), ")".repeat(depth));
        assert!(commands(&nested(5)).is_ok() && commands(&nested(500)).is_err());
        assert!(commands(&"a\n".repeat(1000)).is_ok());
        assert!(commands(&"a\n".repeat(1 << 20)).is_err());
    }
}
