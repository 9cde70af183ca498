//! Ctrl-C, SIGTERM and a closed terminal stop a run, which then ends with valid evidence.

use std::process::ExitCode;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Mutex, PoisonError};

use alp_engine::Stop;
use alp_model::gate::Outcome;
use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// None until the signal handler is installed. `Some(None)` means that a signal ends the process as usual.
static CURRENT: Mutex<Option<Option<Stop>>> = Mutex::new(None);
static SIGNAL: AtomicU8 = AtomicU8::new(SIGINT as u8);

/// Until it is released, a signal triggers its stop.
pub struct Interrupt {
    pub stop: Stop,
}

fn set_current(stop: Option<Stop>) -> bool {
    CURRENT
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .replace(stop)
        .is_some()
}

impl Interrupt {
    pub fn catch() -> Result<Self> {
        let stop = Stop::new()?;
        if !set_current(Some(stop.clone())) {
            let mut signals = Signals::new(
                [SIGINT, SIGTERM]
                    .into_iter()
                    .chain((!is_ignored(SIGHUP)).then_some(SIGHUP)),
            )?;
            std::thread::Builder::new().spawn(move || {
                for caught in signals.forever() {
                    SIGNAL.store(caught as u8, Ordering::SeqCst);
                    match CURRENT
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .clone()
                        .flatten()
                    {
                        Some(stop) => stop.trigger(),
                        None => drop(signal_hook::low_level::emulate_default_handler(caught)),
                    }
                }
            })?;
        }
        Ok(Self { stop })
    }

    /// A cancelled run exits as a shell would report its signal.
    pub fn exit_code(&self, outcome: Outcome) -> ExitCode {
        ExitCode::from(match outcome {
            Outcome::Cancelled => 128 + SIGNAL.load(Ordering::SeqCst),
            outcome => outcome.exit_code(),
        })
    }

    pub fn release(self) {
        set_current(None);
    }
}

/// Whether the process ignores `signal`, as it does SIGHUP under `nohup`.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
