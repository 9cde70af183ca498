//! A person's comments and read marks. They are stored in the hop's directory, so that they outlive the page and the server.

use std::path::PathBuf;

use alp_model::{Code, Error};
use alp_report::page::review_state::{Comment, ReadingState};
use alp_report::task::Task;
use alp_settings::files;
use anyhow::{Context, Result, ensure};

const FILE: &str = "reading.json";
const MAX_FILE_BYTES: u64 = 16 << 20;
/// The limit for all comments that are sent together, which must fit in one command-line argument.
const MAX_HINT_BYTES: usize = 100_000;

fn file(task: &Task) -> Result<PathBuf> {
    let unstarted = || {
        Error::new(Code::InvalidRequest, format!("{} has not started", task.id))
            .hint("wait for its first attempt")
    };
    Ok(task.hop.ok_or_else(unstarted)?.dir.join(FILE))
}

pub fn read(task: &Task) -> Result<ReadingState> {
    let file = file(task)?;
    let Some(text) = files::read_optional_text(&file, MAX_FILE_BYTES)? else {
        return Ok(ReadingState::default());
    };
    serde_json::from_str(&text).with_context(|| format!("{} is damaged", file.display()))
}

pub fn change<T>(task: &Task, change: impl FnOnce(&mut ReadingState) -> Result<T>) -> Result<T> {
    let file = file(task)?;
    // Lock out the page's other requests, and any other `alp review`.
    let directory = std::fs::File::open(file.with_file_name(""))?;
    directory.lock()?;
    let mut reading = read(task)?;
    let result = change(&mut reading)?;
    files::write_json(&file, &reading).map(|()| result)
}

/// Adds `comment`, replacing the unsent comment on the same line. A blank comment only removes the old one.
pub fn put(reading: &mut ReadingState, attempts: usize, mut comment: Comment) -> Result<()> {
    comment.sent_after = None;
    comment.text = comment.text.replace('\0', "");
    // Drop the comments that were sent: the run's record has them.
    reading.comments.retain(|it| it.is_unsent(attempts));
    let mut own = reading.comments.iter();
    let place = own.position(|it| it.at == comment.at);
    let place = place.map_or(reading.comments.len(), |place| {
        reading.comments.remove(place);
        place
    });
    if !comment.text.trim().is_empty() {
        reading.comments.insert(place, comment);
    }
    let too_long = Error::new(
        Code::InvalidRequest,
        format!(
            "the comments on one task may have {MAX_HINT_BYTES} bytes, so this one is not saved"
        ),
    );
    ensure!(
        hint(reading, attempts).len() <= MAX_HINT_BYTES,
        too_long.hint("shorten it")
    );
    Ok(())
}

/// The unsent comments, as the worker gets them.
fn hint(reading: &ReadingState, attempts: usize) -> String {
    let mut comments = Vec::from_iter(reading.unsent(attempts));
    comments.sort_by_key(|comment| comment.at.as_ref().map(|at| (&at.path, at.line)));
    Vec::from_iter(comments.iter().map(ToString::to_string)).join("\n\n")
}

/// Returns the unsent comments as a hint, and marks them as sent.
pub fn hand_over(task: &Task) -> Result<String> {
    change(task, |reading| {
        let attempts = task.attempts().len();
        let hint = hint(reading, attempts);
        let none = Error::new(Code::InvalidRequest, "there is no comment to send");
        ensure!(!hint.is_empty(), none.hint("write one first"));
        mark_sent(reading, attempts, Some(attempts));
        Ok(hint)
    })
}

/// Marks comments as unsent again if they never reached a worker.
pub fn take_back(task: &Task) -> Result<()> {
    let attempts = task.attempts().len();
    if read(task)?
        .unsent(attempts)
        .all(|it| it.sent_after.is_none())
    {
        return Ok(());
    }
    change(task, |reading| {
        mark_sent(reading, attempts, None);
        Ok(())
    })
}

fn mark_sent(reading: &mut ReadingState, attempts: usize, mark: Option<usize>) {
    let unsent = reading
        .comments
        .iter_mut()
        .filter(|it| it.is_unsent(attempts));
    unsent.for_each(|comment| comment.sent_after = mark);
}

#[cfg(test)]
mod tests {
    use alp_report::page::review_state::CommentPlace;

    use super::*;

    fn comment(line: Option<u64>, text: &str) -> Comment {
        let at = line.map(|line| CommentPlace {
            attempt: 1,
            path: "a.py".to_owned(),
            is_old: line == 9,
            line,
            quote: "  x = 1".to_owned(),
        });
        Comment {
            at,
            text: text.to_owned(),
            sent_after: None,
        }
    }

    #[test]
    fn comments_become_one_hint_and_are_sent_only_once_an_attempt_follows() {
        let mut reading = ReadingState::default();
        for (line, text) in [
            (Some(9), "Why?"),
            (Some(2), "N"),
            (Some(2), "No\0."),
            (Some(5), "x"),
            (Some(5), " "),
            (None, "Almost."),
        ] {
            put(&mut reading, 1, comment(line, text)).unwrap();
        }
        let all =
            "Almost.\n\na.py:2\n> x = 1\nNo.\n\na.py:9 (a line that you removed)\n> x = 1\nWhy?";
        assert_eq!(hint(&reading, 1), all);
        mark_sent(&mut reading, 1, Some(1));
        assert_eq!([hint(&reading, 1), hint(&reading, 2)], [all, ""]);
        put(&mut reading, 2, comment(None, "Still not.")).unwrap();
        assert_eq!(
            (&*hint(&reading, 2), reading.comments.len()),
            ("Still not.", 1)
        );
    }

    #[test]
    fn more_than_a_command_can_take_is_refused() {
        let put = |bytes| {
            put(
                &mut ReadingState::default(),
                1,
                comment(None, &"x".repeat(bytes)),
            )
        };
        assert!(put(MAX_HINT_BYTES).is_ok() && put(MAX_HINT_BYTES + 1).is_err());
    }
}
