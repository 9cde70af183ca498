//! Reads a file whose lines are `TODO id title` or `DONE id title`.

use alp_sdk::Result;
use alp_sdk::backlog::{Backlog, Listing, Source, SourceFile, State, Task};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    ending: String,
}

pub struct Plugin;

/// The state, the id and the title.
fn parse(line: &str) -> Option<(State, &str, &str)> {
    let (word, rest) = line.trim_end().split_once(' ')?;
    let (id, title) = rest.split_once(' ')?;
    match word {
        "TODO" => Some((State::Open, id, title)),
        "DONE" => Some((State::Done, id, title)),
        _ => None,
    }
}

impl Backlog for Plugin {
    type Config = Config;

    const FORMATS: &[&str] = &["lines that start with TODO or DONE"];

    fn list_tasks(source: &Source, config: Config) -> Result<Option<Listing>> {
        let is_ours = |file: &&SourceFile| file.path.ends_with(&config.ending);
        let Some(file) = source.file().filter(is_ours) else {
            return Ok(None);
        };
        let mut listing = Listing::default();
        for (text, line) in file.text()?.lines().zip(1..) {
            match parse(text) {
                Some((state, id, title)) => listing.tasks.push(Task {
                    state,
                    ..file.task(line, id, title)
                }),
                None if text.trim().is_empty() => {}
                None => listing.warnings.push(file.warning(line, "this is no task")),
            }
        }
        Ok(Some(listing))
    }

    fn mark_done(file: &SourceFile, key: &str, _time: &str, _: Config) -> Result<Option<String>> {
        let mut lines = Vec::from_iter(file.text()?.split('\n').map(str::to_owned));
        let is_it = |line: &&mut String| parse(line).is_some_and(|(_, id, _)| id == key);
        let Some(line) = lines.iter_mut().find(is_it) else {
            return Ok(None);
        };
        line.replace_range(..4, "DONE");
        Ok(Some(lines.join("\n")))
    }
}

alp_sdk::export_backlog!(Plugin);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_task_is_marked() {
        let file = SourceFile::new("a.todo", "TODO a One\nTODO b Two\n");
        let ending = ".todo".into();
        let marked = Plugin::mark_done(&file, "b", "", Config { ending }).unwrap();
        assert_eq!(marked.unwrap(), "TODO a One\nDONE b Two\n");
    }
}
