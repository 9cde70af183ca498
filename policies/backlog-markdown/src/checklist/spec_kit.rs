//! Spec Kit's additions to a checklist: items of the form `T001 [P] [US1] Title`, and the spec files beside `tasks.md`.

use alp_sdk::backlog::SourceFile;

use super::Item;
use super::lines::Line;

const BESIDE: [&str; 6] = [
    "spec.md",
    "plan.md",
    "data-model.md",
    "research.md",
    "quickstart.md",
    "contracts",
];

/// The id, the labels in brackets, and the rest.
fn parts(text: &str) -> Option<(&str, Vec<&str>, &str)> {
    let (id, mut rest) = text.split_once(char::is_whitespace)?;
    let id = id.trim_matches(['*', '[', ']', ':']);
    let digits = id.strip_prefix('T')?.trim_end_matches(char::is_lowercase);
    if digits.len() < 3 || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let mut labels = Vec::new();
    while let Some((label, after)) = rest
        .trim_start()
        .strip_prefix('[')
        .and_then(|rest| rest.split_once(']'))
        && !after.starts_with('(')
    {
        labels.push(label);
        rest = after;
    }
    Some((id, labels, rest.trim()))
}

pub fn has_written(file: &SourceFile, lines: &[Line]) -> bool {
    file.name().to_lowercase().ends_with("tasks.md")
        && lines
            .iter()
            .any(|line| line.mark.is_some() && parts(line.content).is_some())
}

pub fn name(item: &mut Item) {
    if let Some((id, _, title)) = parts(&item.task.title).filter(|(.., title)| !title.is_empty()) {
        item.notes.id.get_or_insert(id.to_owned());
        item.task.title = title.to_owned();
    }
}

pub fn is_parallel(item: &Item) -> bool {
    parts(&item.task.goal)
        .is_some_and(|(_, labels, _)| labels.iter().any(|label| label.eq_ignore_ascii_case("p")))
}

pub fn references(file: &SourceFile) -> Vec<String> {
    let directory = file.path.strip_suffix(file.name()).unwrap_or_default();
    let names = BESIDE.into_iter().chain([file.name()]);
    names.map(|name| format!("{directory}{name}")).collect()
}
