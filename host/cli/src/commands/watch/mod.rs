//! `alp watch`.

mod board;
mod screen;

use std::io::IsTerminal;
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use alp_model::{Code, Error};
use alp_session::Client;
use alp_settings::Environment;
use anyhow::Result;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event};
use signal_hook::consts::{SIGINT, SIGTERM};

use self::board::Board;

/// How often the screen is redrawn, to update its clocks.
const TICK: Duration = Duration::from_secs(1);
/// The tree is read again after this long even with no change, since a killed supervisor records nothing.
const LONGEST_QUIET: Duration = Duration::from_secs(10);

/// Watch a session's tree and output live, and cancel what you select
#[derive(clap::Args)]
pub struct Args {
    /// Any execution in the session; the default is the newest session
    execution: Option<String>,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let board = Board::open(Client::connect(env)?, args.execution.map(Into::into))?;
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        let error = Error::new(Code::TerminalRequired, "alp watch needs a terminal");
        return Err(error
            .hint("in a script, use `alp delegation tree` and `alp delegation logs --follow`")
            .into());
    }
    let signalled = Arc::new(AtomicBool::new(false));
    // SIGHUP keeps its default: no terminal is left to restore, and crossterm spins on a lost one.
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, signalled.clone())?;
    }
    let colour = env.get("NO_COLOR").is_none();
    let watched = ratatui::try_init()
        .map_err(Into::into)
        .and_then(|terminal| watch(terminal, board, colour, &signalled));
    let _ = ratatui::try_restore();
    watched.map(|()| ExitCode::SUCCESS)
}

fn watch(
    mut terminal: DefaultTerminal,
    mut board: Board,
    colour: bool,
    signalled: &AtomicBool,
) -> Result<()> {
    let changes = board.client.changes()?;
    let stdin = std::io::stdin();
    let mut read_at = Instant::now();
    let mut is_stale = true;
    while !signalled.load(Ordering::Relaxed) {
        if is_stale || read_at.elapsed() > LONGEST_QUIET {
            changes
                .iter()
                .for_each(|changes| board.client.follow(changes, &board.selected));
            board.refresh()?;
            read_at = Instant::now();
        }
        terminal.draw(|frame| screen::draw(frame, &mut board, colour))?;
        is_stale = match &changes {
            Some(changes) => changes.wait(TICK, Some(stdin.as_fd()))?,
            None => event::poll(TICK).map(|_| true)?,
        };
        while event::poll(Duration::ZERO)? {
            is_stale = true;
            if let Event::Key(key) = event::read()?
                && board.press(key).is_break()
            {
                return Ok(());
            }
        }
    }
    Ok(())
}
