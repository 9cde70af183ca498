//! The command reference, in Markdown.

use clap::builder::StyledStr;
use clap::{Arg, ArgAction, Command};

const OPENING: &str = "\
# Command reference

<!-- Written by `cargo run -- generate .`: edit the help text in host/cli. -->

Every command takes `--help`. Results go to stdout; progress and errors go to stderr, and an error exits 2 unless
the command says otherwise. `ccs-dispatch-run`, `ccs-dispatch-plan` and `ccs-dispatch` are other names for
`alp gate run`, `alp gate plan` and `alp dispatch`. [Settings](settings.md#variables) lists the environment variables.

| Command | What it does |
|---|---|
";

pub fn page(mut commands: Vec<&Command>) -> String {
    // A group such as `alp gate` has no entry of its own.
    commands.retain(|command| !command.is_subcommand_required_set());
    let mut page = OPENING.to_owned();
    for command in &commands {
        let name = name(command);
        let about = cell(command.get_about());
        page += &format!("| [`{name}`](#{}) | {about} |\n", name.replace(' ', "-"));
    }
    page.extend(commands.into_iter().map(section));
    page
}

fn name(command: &Command) -> &str {
    command.get_bin_name().unwrap_or(command.get_name())
}

fn section(command: &Command) -> String {
    let about = prose(command.get_long_about().or(command.get_about()));
    let usage = command.clone().render_usage().to_string();
    let usage = usage
        .trim_start_matches("Usage: ")
        .replace("\n       ", "\n");
    let mut section = format!(
        "\n## {}\n\n{about}\n\n```text\n{usage}\n```\n",
        name(command)
    );
    let shown = |argument: &&Arg| !argument.is_hide_set() && argument.get_id() != "help";
    let rows: String = command.get_arguments().filter(shown).map(row).collect();
    if !rows.is_empty() {
        section += &format!("\n| Argument | Meaning |\n|---|---|\n{rows}");
    }
    section
}

fn row(argument: &Arg) -> String {
    let mut sentences = vec![cell(argument.get_long_help().or(argument.get_help()))];
    let mut list = |label: &str, items: Vec<String>| {
        if !items.is_empty() {
            sentences.push(format!("{label} `{}`", items.join("`, `")));
        }
    };
    if argument.get_action().takes_values() {
        let values = argument.get_possible_values();
        list(
            "One of",
            values
                .iter()
                .map(|value| value.get_name().to_owned())
                .collect(),
        );
        let defaults = argument.get_default_values().iter();
        list(
            "Default:",
            defaults.map(|value| value.display().to_string()).collect(),
        );
    }
    let aliases = argument.get_visible_aliases().unwrap_or_default();
    list(
        "Also",
        aliases.iter().map(|alias| format!("--{alias}")).collect(),
    );
    let repeats = matches!(argument.get_action(), ArgAction::Append) && !argument.is_positional();
    if repeats && !sentences[0].to_lowercase().contains("repeat") {
        sentences.push("Repeatable".to_owned());
    }
    let sentences: Vec<_> = sentences
        .iter()
        .map(|text| text.trim_end_matches('.'))
        .collect();
    let syntax = argument.to_string().replace('|', "\\|");
    format!("| `{syntax}` | {}. |\n", sentences.join(". "))
}

/// Outside code spans, Markdown would take `<id>` for a tag.
fn prose(text: Option<&StyledStr>) -> String {
    let text = text.map(ToString::to_string).unwrap_or_default();
    let escape = |(index, part): (usize, &str)| match index % 2 {
        0 => part.replace('<', "&lt;"),
        _ => part.to_owned(),
    };
    text.split('`')
        .enumerate()
        .map(escape)
        .collect::<Vec<_>>()
        .join("`")
}

fn cell(text: Option<&StyledStr>) -> String {
    let text = prose(text).replace(".\n\n", ". ").replace("\n\n", ". ");
    text.replace('\n', " ").replace('|', "\\|")
}
