//! Finds criteria that compare a command's output with a hand-typed list of words.

mod shell;

use shell::{Part, Token};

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
    let tokens = shell::tokens(command);
    let opening = opening_operand(&tokens).filter(|_| {
        let sets_locale = ["LC_ALL", "LC_COLLATE", "LANG"]
            .iter()
            .any(|name| command.contains(name));
        !sets_locale && !command.contains("<<")
    });
    let compare = |(index, window): (usize, &[Token])| {
        let [Token::Word(left), sign, Token::Word(right)] = window else {
            return None;
        };
        sign.bare().filter(|sign| matches!(*sign, "=" | "=="))?;
        let ((Part::Output(pipeline), Part::Quoted(literal))
        | (Part::Quoted(literal), Part::Output(pipeline))) = (left.last()?, right.first()?)
        else {
            return None;
        };
        literal.split_whitespace().nth(1)?;
        let certain = opening == Some(index) && left.len() == 1 && right.len() == 1;
        Some(Comparison {
            literal: (*literal).to_owned(),
            sorted: certain.then(|| final_sort(pipeline)).flatten(),
        })
    };
    tokens.windows(3).enumerate().filter_map(compare).collect()
}

/// Where the first operand is, if the command opens with a test.
fn opening_operand(tokens: &[Token]) -> Option<usize> {
    let mut words = tokens
        .iter()
        .map(Token::bare)
        .enumerate()
        .filter(|(_, word)| *word != Some("!"));
    words
        .next()?
        .1
        .filter(|word| matches!(*word, "test" | "[" | "[["))?;
    Some(words.next()?.0)
}

fn final_sort(pipeline: &str) -> Option<Sort> {
    if pipeline.contains('\n') {
        return None;
    }
    let tokens = shell::tokens(pipeline);
    let tokens = match tokens.as_slice() {
        [cd, Token::Word(_), Token::Operator("&&"), rest @ ..] if cd.bare() == Some("cd") => rest,
        all => all,
    };
    if tokens
        .iter()
        .any(|token| matches!(token, Token::Operator(operator) if *operator != "|"))
    {
        return None;
    }
    let stages: Vec<_> = tokens
        .split(|token| *token == Token::Operator("|"))
        .collect();
    if stages
        .iter()
        .any(|stage| stage.first().is_none_or(Token::assigns))
    {
        return None;
    }
    for stage in stages.iter().rev() {
        let words: Vec<String> = stage.iter().map(Token::text).collect::<Option<_>>()?;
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
        assert_eq!(sorts(&"\"$(".repeat(100_000)), []);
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
