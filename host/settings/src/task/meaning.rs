//! Refuses a task in which YAML reads a text differently from how its author almost surely meant it.

use alp_model::Error;
use alp_model::text::excerpt;

use super::TaskSource;
use crate::yaml::{Ambiguity, Node, Value};

const PROSE: [&str; 2] = ["goal", "guidance"];
const COMMANDS: [&str; 5] = ["cmd", "command", "setup", "run", "ready"];
/// After these, the next line goes on with the same command.
const OPENERS: [&str; 10] = [
    "&&", "||", "|", ";", "\\", "{", "(", " then", " do", " else",
];
/// Words that take another command as their argument.
const WRAPPERS: [&str; 12] = [
    "run", "env", "exec", "timeout", "xargs", "-m", "-c", "--", "npx", "cargo", "go", "git",
];
const BUILTINS: [&str; 10] = [
    "cd", "export", "source", "set", "!", "[", "[[", "if", "for", "exit",
];

pub fn refuse_misread_text(source: &TaskSource) -> Result<(), Error> {
    look_into(source, &source.root, "")
}

fn look_into(source: &TaskSource, node: &Node, path: &str) -> Result<(), Error> {
    let key = path.rsplit('.').next().unwrap_or_default();
    match (&node.value, &node.doubt) {
        (Value::Map(entries), _) => {
            let own = entries.iter().filter(|entry| {
                entry.key != "with" && !entry.key.starts_with(crate::yaml::FREE_PREFIX)
            });
            own.into_iter().try_for_each(|entry| {
                look_into(
                    source,
                    &entry.node,
                    format!("{path}.{}", entry.key).trim_start_matches('.'),
                )
            })
        }
        (Value::List(items), _) => items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| look_into(source, item, &format!("{path}[{index}]"))),
        (_, Some(Ambiguity::Comment(rest))) if PROSE.contains(&key) || COMMANDS.contains(&key) => {
            let error = source.fault(
                path,
                format!(
                    "YAML takes `{}` for a comment, and drops it",
                    excerpt(rest, 60)
                ),
            );
            Err(error.hint(
                "put the whole value in quotes; for a real comment, write a space after the `#`",
            ))
        }
        (_, Some(Ambiguity::Folded(pairs))) if COMMANDS.contains(&key) => {
            match pairs
                .chunks(2)
                .find(|pair| starts_command(&pair[0], &pair[1]))
            {
                Some(pair) => {
                    let error = source.fault(path, format!("YAML joins these lines, so `{}` would only be arguments of the command before it", excerpt(&pair[1], 60)));
                    Err(error.hint(format!("write `{key}: |` to keep each line a command; for one command, write one line")))
                }
                None => Ok(()),
            }
        }
        _ => Ok(()),
    }
}

fn starts_command(before: &str, line: &str) -> bool {
    let first = line.split(' ').next().unwrap_or_default();
    let last = before.rsplit(' ').next().unwrap_or_default();
    let is_program = BUILTINS.contains(&first)
        || first.starts_with("./") && first != "./..."
        || before.split(' ').next() == Some(first)
        || (!first.contains('/') && which::which(first).is_ok());
    let continues = OPENERS.iter().any(|opener| before.ends_with(opener))
        || WRAPPERS.contains(&last)
        || before.split(' ').all(|word| word.contains('='));
    is_program && !continues
}
