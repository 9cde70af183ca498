//! Finding the right command: the groups of `alp --help`, and hints for common slips.

use std::ffi::OsString;

use clap::Command;
use clap::error::{ContextKind, ErrorKind};

/// A command that no group names goes under [`REST`].
const GROUPS: [(&str, &[&str]); 4] = [
    ("Every day", &["init", "do", "queue", "review", "doctor"]),
    ("Single tasks", &["gate", "dispatch"]),
    (
        "Sessions",
        &[
            "run",
            "delegate",
            "delegation",
            "thread",
            "watch",
            "mode",
            "agent",
        ],
    ),
    ("Plugins and trust", &["plugin", "policy", "trust"]),
];
const REST: &str = "Other commands";

pub fn grouped(alp: Command) -> Command {
    let is_grouped = |name: &str| GROUPS.iter().any(|group| group.1.contains(&name));
    let shown = alp.get_subcommands().filter(|it| !it.is_hide_set());
    let rest = Vec::from_iter(shown.map(Command::get_name).filter(|it| !is_grouped(it)));
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n\n");
    for (title, names) in GROUPS.into_iter().chain([(REST, &rest[..])]) {
        let members = names.iter().filter_map(|name| alp.find_subcommand(name));
        let mut group = Command::new("alp")
            .disable_help_subcommand(true)
            .help_template("{subcommands}")
            .subcommands(
                members
                    .enumerate()
                    .map(|(at, it)| it.clone().display_order(at)),
            );
        let list = group.render_help().to_string();
        template += &format!("{title}:\n{}\n\n", list.trim_end());
    }
    alp.help_template(template + "Options:\n{options}")
}

/// What was probably meant by `arguments`, of which the first is the program.
pub fn hint(alp: &Command, mistake: &clap::Error, arguments: &[OsString]) -> Option<String> {
    let words = Vec::from_iter(arguments.iter().skip(1).map(|it| it.to_string_lossy()));
    let words = Vec::from_iter(words.iter().map(AsRef::<str>::as_ref));
    let blamed = |kind| mistake.get(kind).map(ToString::to_string);
    let goal = "put the goal in quotes, as in `alp do \"Fix the login page\"`";
    match (mistake.kind(), &words[..]) {
        (ErrorKind::UnknownArgument, _) if blamed(ContextKind::InvalidArg)?.starts_with('-') => {
            None
        }
        (ErrorKind::UnknownArgument, ["do", ..]) => Some(goal.to_owned()),
        (ErrorKind::UnknownArgument, _) if words.iter().any(|word| word.starts_with("--")) => {
            Some("if it belongs to a value of several words, put that value in quotes".to_owned())
        }
        (ErrorKind::InvalidSubcommand, ["queue", "undo", ..]) => {
            Some("did you mean `alp queue merge --undo`?".to_owned())
        }
        (ErrorKind::InvalidSubcommand, ["queue", word, ..]) if word.contains(['.', '/']) => {
            Some("to work through a backlog, write `alp queue run FILE`".to_owned())
        }
        (ErrorKind::InvalidSubcommand, [word, ..]) if alp.find_subcommand(word).is_none() => {
            let owners = alp.get_subcommands();
            let owners = owners.filter(|owner| owner.find_subcommand(word).is_some());
            let meant = Vec::from_iter(owners.map(|it| format!("`alp {} {word}`", it.get_name())));
            let is_sentence = word.contains(' ') || words.len() > 2;
            if meant.is_empty() {
                (is_sentence && blamed(ContextKind::SuggestedSubcommand).is_none())
                    .then(|| goal.to_owned())
            } else {
                Some(format!("did you mean {}?", meant.join(" or ")))
            }
        }
        _ => None,
    }
}
