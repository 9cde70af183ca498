//! The relay between the user's terminal and the pty that an interactive sandbox runs on. No agent
//! holds the user's own terminal, so none can type into it or read it after the session.

use std::fs::File;
use std::io::{Read, Write, stdin, stdout};
use std::os::fd::{AsFd, OwnedFd};
use std::thread::JoinHandle;

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};

use crate::Stop;

const FLAGS: OpenptFlags = OpenptFlags::RDWR
    .union(OpenptFlags::NOCTTY)
    .union(OpenptFlags::CLOEXEC);
const ENTER_ALTERNATE_SCREEN: &[u8] = b"\x1b[?1049h";
const LEAVE_ALTERNATE_SCREEN: &[u8] = b"\x1b[?1049l";
/// Resets what a killed program may leave on: colours, a hidden cursor, a scroll region, held output, and reports
/// of keys, mouse, focus and paste.
const RESET: &[u8] = b"\x1b[0m\x1b[?25h\x1b7\x1b[r\x1b8\x1b[?2026l\x1b[?1l\x1b>\x1b[<u\x1b[>4m\
\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l";

/// The master of a new pty, set up like the user's terminal.
pub fn open_pty() -> Result<File> {
    let master = File::from(openpt(FLAGS)?);
    unlockpt(&master)?;
    tcsetattr(&master, OptionalActions::Now, &tcgetattr(stdin())?)?;
    copy_size(&master);
    Ok(master)
}

pub fn slave_of(master: impl AsFd) -> Result<OwnedFd> {
    Ok(ioctl_tiocgptpeer(master, FLAGS)?)
}

pub fn copy_size(master: &File) {
    // Ignore a failure: it means that the terminal is gone, and the relay then ends by itself.
    let _ = tcgetwinsize(stdin()).and_then(|size| tcsetwinsize(master, size));
}

/// Dropping it shows the last output and gives the terminal back as it was.
pub struct Relay {
    cooked: Termios,
    over: Stop,
    screen: Option<JoinHandle<()>>,
}

impl Relay {
    /// `on_loss` runs if the user's terminal goes away.
    pub fn start(master: &File, on_loss: impl FnOnce() + Send + 'static) -> Result<Self> {
        let mut relay = Self {
            cooked: tcgetattr(stdin())?,
            over: Stop::new()?,
            screen: None,
        };
        let mut raw = relay.cooked.clone();
        raw.make_raw();
        tcsetattr(stdin(), OptionalActions::Now, &raw)?;

        let mut inward = master.try_clone()?;
        let over = relay.over.clone();
        let keyboard = File::from(stdin().as_fd().try_clone_to_owned()?);
        // Never joined: it may be stuck writing to a program that reads nothing.
        std::thread::Builder::new().spawn(move || {
            copy(&keyboard, &over, 0, |keys| inward.write_all(keys));
            if !over.is_triggered() {
                on_loss();
            }
        })?;
        let outward = master.try_clone()?;
        let over = relay.over.clone();
        relay.screen = Some(std::thread::Builder::new().spawn(move || show(&outward, &over))?);
        Ok(relay)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.over.trigger();
        let _ = self.screen.take().map(JoinHandle::join);
        let _ = tcsetattr(stdin(), OptionalActions::Drain, &self.cooked);
    }
}

fn show(master: &File, over: &Stop) {
    /// More than a pty can hold.
    const LAST_READS: usize = 64;
    let write = |bytes: &[u8]| stdout().write_all(bytes).and_then(|()| stdout().flush());
    let mut recent = Vec::new();
    let mut alternate = false;
    copy(master, over, LAST_READS, |bytes| {
        recent.drain(..recent.len().saturating_sub(ENTER_ALTERNATE_SCREEN.len()));
        recent.extend(bytes);
        let mut windows = recent.windows(ENTER_ALTERNATE_SCREEN.len());
        let switch = windows
            .rfind(|window| [ENTER_ALTERNATE_SCREEN, LEAVE_ALTERNATE_SCREEN].contains(window));
        alternate = switch.map_or(alternate, |switch| switch == ENTER_ALTERNATE_SCREEN);
        write(bytes)
    });
    // Leaving a screen that was not entered would move the cursor.
    let leave = if alternate {
        LEAVE_ALTERNATE_SCREEN
    } else {
        b""
    };
    let _ = write(&[leave, RESET].concat());
}

/// Copies until either side closes. Once `over` fires, at most `last_reads` more, and none waits.
fn copy(
    mut source: &File,
    over: &Stop,
    mut last_reads: usize,
    mut sink: impl FnMut(&[u8]) -> std::io::Result<()>,
) {
    let mut buffer = [0; 16 << 10];
    loop {
        let mut watched = [
            PollFd::new(source, PollFlags::IN),
            PollFd::new(over, PollFlags::IN),
        ];
        match poll(&mut watched, None) {
            Err(Errno::INTR) => continue,
            Err(_) => return,
            Ok(_) => {}
        }
        let [readable, ending] = watched.map(|end| !end.revents().is_empty());
        if ending && (!readable || last_reads == 0) {
            return;
        }
        last_reads -= usize::from(ending);
        match source.read(&mut buffer) {
            Ok(count @ 1..) if sink(&buffer[..count]).is_ok() => {}
            _ => return,
        }
    }
}
