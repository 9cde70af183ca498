//! Keeps apart the sandboxes that share a server: each gets a slot number, and checks take turns at the server's port.
//!
//! Both are locks on files, so they work across processes, and are released when the holder dies.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::time::Duration;

use alp_fs::own;
use alp_model::network::HostPattern;
use alp_sandbox::Stop;
use alp_settings::task::Options;
use anyhow::{Context, Result};

use crate::Engine;

pub const SLOT_VARIABLE: &str = "ALP_SLOT";
const PAUSE: Duration = Duration::from_millis(50);

/// The ports of this machine's loopback that `options` let in, in order.
pub fn shared_ports(options: &Options) -> BTreeSet<u16> {
    let hosts = options.hosts.iter().flatten().map(|host| &host.0);
    let of_hosts = hosts.filter(|host| host.is_loopback());
    let named = options.ports.iter().flatten().map(|port| port.get());
    named.chain(of_hosts.flat_map(HostPattern::ports)).collect()
}

impl Engine {
    /// Takes the lock called `name`. None while someone else holds it.
    fn try_lock(&self, name: &str) -> Result<Option<File>> {
        let directory = self.home.root().join("turns");
        let file = own::create_dir_all(&directory)
            .and_then(|()| own::create(directory.join(name)))
            .with_context(|| format!("cannot write in {}", directory.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// The lowest free number, from 1. It is taken until the file is closed.
    pub(crate) fn take_slot(&self) -> Result<(u32, File)> {
        let mut number = 1;
        loop {
            match self.try_lock(&format!("slot-{number}"))? {
                Some(held) => return Ok((number, held)),
                None => number += 1,
            }
        }
    }

    /// Waits until no other check has any of the shared ports, or until `stop`. Everyone takes them
    /// in the same order, so no two wait for each other.
    pub(crate) fn take_ports(&self, options: &Options, stop: &Stop) -> Result<Vec<File>> {
        let mut held = Vec::new();
        // Checks that ask for `ALP_SLOT` use it to avoid each other, so they need no turn.
        if options
            .env
            .iter()
            .flatten()
            .any(|name| name == SLOT_VARIABLE)
        {
            return Ok(held);
        }
        for port in shared_ports(options) {
            while !stop.is_triggered() {
                if let Some(turn) = self.try_lock(&format!("port-{port}"))? {
                    held.push(turn);
                    break;
                }
                std::thread::sleep(PAUSE);
            }
        }
        Ok(held)
    }
}
