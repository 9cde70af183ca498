//! Finds criteria that compare a command's output with a hand-typed list of words.

use tree_sitter::Node;

use crate::parse;

/// The kinds of node that stand for one word, whatever they hold.
const WORDS: &[&str] = &[
    "string",
    "concatenation",
    "command_substitution",
    "expansion",
    "simple_expansion",
    "variable_assignment",
    "file_redirect",
];

/// `"$(…)"` compared with a quoted literal of two or more words.
#[derive(Debug, PartialEq, Eq)]
pub struct Comparison {
    pub literal: String,
    /// Set when the output is certain to be in `sort`'s order, in the caller's locale.
    pub sorted: Option<Sort>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    All,
    Unique,
}

pub fn comparisons(command: &str) -> Vec<Comparison> {
    let Some(tree) = parse(command) else {
        return Vec::new();
    };
    let words = Word {
        node: tree.root_node(),
        command,
    }
    .inside();
    let opening = opening_operand(&words).filter(|_| {
        let sets_locale = ["LC_ALL", "LC_COLLATE", "LANG"]
            .iter()
            .any(|name| command.contains(name));
        !sets_locale && !command.contains("<<")
    });
    let compare = |(index, window): (usize, &[Word])| {
        let [left, sign, right] = window else {
            return None;
        };
        if !matches!(sign.text(), "=" | "==") {
            return None;
        }
        let near_left = *left.pieces().last()?;
        let near_right = *right.pieces().first()?;
        let (output, literal) = near_left
            .output()
            .zip(near_right.quoted())
            .or_else(|| near_right.output().zip(near_left.quoted()))?;
        literal.split_whitespace().nth(1)?;
        let certain =
            opening == Some(index) && left.pieces().len() == 1 && right.pieces().len() == 1;
        Some(Comparison {
            literal: literal.to_owned(),
            sorted: certain.then(|| final_sort(output)).flatten(),
        })
    };
    words.windows(3).enumerate().filter_map(compare).collect()
}

/// A word or an operator.
#[derive(Clone, Copy)]
struct Word<'a> {
    node: Node<'a>,
    command: &'a str,
}

impl<'a> Word<'a> {
    fn text(&self) -> &'a str {
        &self.command[self.node.byte_range()]
    }

    fn children(&self) -> Vec<Self> {
        let mut cursor = self.node.walk();
        let children = self.node.children(&mut cursor);
        children.map(|node| Self { node, ..*self }).collect()
    }

    /// The words in this node, in order and without comments. `test`, `[` and `[[` parse differently but give the same words.
    fn inside(&self) -> Vec<Self> {
        let mut words = Vec::new();
        let mut pending = Vec::from_iter(self.children().into_iter().rev());
        while let Some(next) = pending.pop() {
            match next.node.kind() {
                "comment" => {}
                kind if WORDS.contains(&kind) || next.node.child_count() == 0 => words.push(next),
                _ => pending.extend(next.children().into_iter().rev()),
            }
        }
        words
    }

    fn pieces(&self) -> Vec<Self> {
        match self.node.kind() {
            "concatenation" => self.children(),
            _ => vec![*self],
        }
    }

    /// The text between the quotes, if it has nothing to expand.
    fn quoted(&self) -> Option<&'a str> {
        let text = self.text();
        let is_plain = self.node.kind() == "raw_string"
            || self.node.kind() == "string" && !text.contains(['$', '`']);
        text.get(1..text.len().saturating_sub(1))
            .filter(|_| is_plain)
    }

    /// The substitution in a `"$(…)"`.
    fn output(&self) -> Option<Self> {
        let [_, inner, _] = self.children()[..] else {
            return None;
        };
        let is_alone = self.node.kind() == "string"
            && self.text().starts_with("\"$(")
            && self.text().ends_with(")\"");
        (is_alone && inner.node.kind() == "command_substitution").then_some(inner)
    }

    /// The word's literal value. None if it needs a shell to expand it.
    fn value(&self) -> Option<String> {
        let of = |piece: &Self| match piece.node.kind() {
            "word" | "number" => Some(piece.text().replace('\\', "")),
            _ => piece.quoted().map(str::to_owned),
        };
        self.pieces().iter().map(of).collect()
    }
}

/// The index of the first operand, if the command starts with a test.
fn opening_operand(words: &[Word]) -> Option<usize> {
    let mut words = words
        .iter()
        .map(Word::text)
        .enumerate()
        .filter(|(_, word)| *word != "!");
    let is_test = matches!(words.next()?.1, "test" | "[" | "[[");
    Some(words.next().filter(|_| is_test)?.0)
}

fn final_sort(output: Word) -> Option<Sort> {
    let words = output.inside();
    let pipeline = match &words[..] {
        [_, cd, _, and, rest @ .., _] if (cd.text(), and.text()) == ("cd", "&&") => rest,
        [_, all @ .., _] => all,
        _ => return None,
    };
    let is_plain = |word: &Word| {
        word.text() == "|" || word.node.is_named() && word.node.kind() != "variable_assignment"
    };
    if output.text().contains('\n') || !pipeline.iter().all(is_plain) {
        return None;
    }
    for stage in pipeline.rsplit(|word| word.text() == "|") {
        let words: Vec<String> = stage.iter().map(Word::value).collect::<Option<_>>()?;
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words.as_slice() {
            ["sort"] => return Some(Sort::All),
            ["sort", "-u"] => return Some(Sort::Unique),
            words if keeps_order(words) => {}
            _ => return None,
        }
    }
    None
}

fn keeps_order(words: &[&str]) -> bool {
    let blank = |text: &str| {
        !text.is_empty() && text.replace("\\n", "").replace("\\t", "").trim().is_empty()
    };
    match words {
        ["xargs"] => true,
        ["head" | "tail", options @ ..] => options.iter().all(|option| {
            let count = option.trim_start_matches(['-', '+', 'n']);
            count.chars().all(|c| c.is_ascii_digit())
        }),
        ["tr", from, to] | ["tr", "-s", from, to] => blank(from) && blank(to),
        ["paste", options @ ..] => options.iter().all(|option| {
            let joined = option.strip_prefix("-sd").or(option.strip_prefix("-d"));
            matches!(*option, "-" | "-s" | "-d" | "-sd") || blank(joined.unwrap_or(option))
        }),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sorts(command: &str) -> Vec<Option<Sort>> {
        comparisons(command)
            .into_iter()
            .map(|found| found.sorted)
            .collect()
    }

    #[test]
    fn a_plain_sorted_pipeline_is_certain() {
        for command in [
            r#"test "$(ls | sort | tr '\n' ' ')" = "b a""#,
            r#"[ 'b a' == "$(cd "my dir" && ls $X | sort | xargs)" ]"#,
            r#"! [[ "$(grep ")" f | sort | head -n 2 | paste -sd' ' -)" == "b a" ]] # note"#,
            r#"[ ! "$(ls 2>/dev/null | sort | tail -2)" = "b a" ]"#,
        ] {
            assert_eq!(sorts(command), [Some(Sort::All)], "{command}");
        }
        assert_eq!(
            sorts(r#"test "$(ls | sort -u)" = "a a""#),
            [Some(Sort::Unique)]
        );
    }

    #[test]
    fn anything_else_is_only_a_literal_set() {
        for command in [
            r#"test "$(ls)" = "b a""#,
            r#"true && test "$(ls | sort)" = "b a""#,
            r#"test x"$(ls | sort)" = "b a""#,
            r#"test "$(ls | sort -r)" = "b a""#,
            r#"test "$(ls | sort | tr a-z A-Z)" = "b a""#,
            r#"test "$(ls | sort | xargs -n1 basename)" = "b a""#,
            r#"test "$(ls | sort | paste -sd,)" = "b a""#,
            r#"test "$(ls | LC_ALL=C sort)" = "b a""#,
            r#"test "$(A=1 ls | sort)" = "b a""#,
            r#"test "$(echo b; ls | sort)" = "b a""#,
            "test \"$(ls |\n sort)\" = \"b a\"",
        ] {
            assert_eq!(sorts(command), [None], "{command}");
        }
    }

    #[test]
    fn other_comparisons_are_no_hit() {
        for command in [
            r#"test "$(ls)" = "one""#,
            r#"test "$(ls)" != "b a""#,
            r#"test "$(ls)" = "$a $b""#,
            r#"test "$(ls)" = "$(ls -a | sort)""#,
            r#"true # test "$(ls)" = "b a""#,
            r#"echo 'test "$(ls)" = "b a"'"#,
            r#"test "$(ls" = "b a"#,
        ] {
            assert_eq!(sorts(command), [], "{command}");
        }
        assert_eq!(sorts(&"\"$(".repeat(1000)), []);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn every_literal_comes_from_the_command(command in r#"("\$\(ls\)"| = |"é b"|["'\\$()`#|&é \n])*"#) {
            for found in comparisons(&command) {
                prop_assert!(command.contains(&found.literal));
            }
        }
    }
}
