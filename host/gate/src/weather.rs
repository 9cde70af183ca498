//! Telling a failure of the machine or the set-up from one of the work.

use std::path::Path;

use alp_model::Error;
use alp_model::weather::Weather;

use crate::runs::Runs;

/// With less room than this, hardly any check can run.
const LEAST_ROOM: u64 = 16 << 20;
/// How the system and git report a full disk. The message is needed since the disk may have room again by the time alp checks.
const NO_ROOM: [&str; 2] = ["No space left on device", "Disk quota exceeded"];

impl Runs {
    /// The weather behind a failure of work on the checkout at `top`, if any. `errors` are the errors that alp itself got.
    pub fn weather<'e>(
        &self,
        top: &Path,
        errors: impl IntoIterator<Item = &'e Error>,
    ) -> Option<Weather> {
        let errors = Vec::from_iter(errors);
        let places = [self.home.root(), &self.directory, top];
        let why = if !top.join(".git").exists() {
            format!(
                "{} is no longer a git checkout: if it has moved, resume in its new place",
                top.display()
            )
        } else if let Some(place) = places.iter().find(|place| is_full(place)) {
            format!("the disk of {} is full: make room", place.display())
        } else if let Some(error) = errors.iter().find(|error| tells_of_no_room(error)) {
            format!("a disk is full: make room ({})", error.message)
        } else {
            return errors.into_iter().find_map(Weather::of_error);
        };
        Some(Weather::Machine { why })
    }
}

fn tells_of_no_room(error: &Error) -> bool {
    NO_ROOM.iter().any(|words| error.message.contains(words))
}

/// A file system that does not count blocks or inodes reports a total of 0, and is not full.
fn is_full(place: &Path) -> bool {
    rustix::fs::statvfs(place).is_ok_and(|disk| {
        (disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_ROOM)
            || (disk.f_files > 0 && disk.f_favail == 0)
    })
}
