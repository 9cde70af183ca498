//! Ctrl-C, SIGTERM and a closed terminal stop a run, which then ends with valid evidence.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use alp_engine::Stop;
use alp_model::gate::Outcome;
use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

pub struct Interrupt {
    pub stop: Stop,
    signal: Arc<AtomicU8>,
}

impl Interrupt {
    pub fn catch() -> Result<Self> {
        let interrupt = Self {
            stop: Stop::new()?,
            signal: Arc::new(AtomicU8::new(SIGINT as u8)),
        };

        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        if !is_ignored(SIGHUP) {
            signals.add_signal(SIGHUP)?;
        }
        let (stop, signal) = (interrupt.stop.clone(), interrupt.signal.clone());
        std::thread::Builder::new().spawn(move || {
            for caught in signals.forever() {
                signal.store(caught as u8, Ordering::SeqCst);
                stop.trigger();
            }
        })?;
        Ok(interrupt)
    }

    /// A cancelled run exits as a shell would report its signal.
    pub fn exit_code(&self, outcome: Outcome) -> ExitCode {
        ExitCode::from(match outcome {
            Outcome::Cancelled => 128 + self.signal.load(Ordering::SeqCst),
            outcome => outcome.exit_code(),
        })
    }
}

/// As `nohup` has it for SIGHUP.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
