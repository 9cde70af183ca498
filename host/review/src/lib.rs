//! The server behind `alp review`. It changes no run or queue itself: each button starts a command of alp's.

mod api;
mod commands;
mod guard;
mod http;
mod readings;

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use alp_model::run::Run;
use alp_model::{Code, Error};
use alp_report::page::Subject;
use alp_report::queue::Status;
use alp_settings::StateHome;
use alp_store::Store;
use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::api::Api;
use crate::guard::Guard;

/// What a page is about.
pub enum Record {
    Queue(Box<Status>),
    Run(Box<Run>),
}

impl Record {
    fn subject(&self) -> Subject<'_> {
        match self {
            Self::Queue(status) => Subject::Queue(status),
            Self::Run(run) => Subject::Run(run),
        }
    }
}

/// Gives the record as it is now.
pub type Reader = Box<dyn Fn() -> Result<Record> + Send + Sync>;

/// A running server. It serves until the process ends.
pub struct Server {
    link: String,
    doorway: NamedTempFile,
}

impl Server {
    /// Port 0 picks any free port.
    pub fn start(home: &StateHome, store: &Store, port: u16, read: Reader) -> Result<Self> {
        let api = Api::new(store, read)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            Error::new(
                Code::IoError,
                format!("cannot listen on port {port}: {error}"),
            )
            .hint("name another with --port, or leave that out")
        })?;
        let (guard, link) = Guard::new(listener.local_addr()?.port())?;
        let doorway = doorway(home, &link).context("cannot write the file that opens the page")?;
        http::serve(listener, guard, api)?;
        Ok(Self { link, doorway })
    }

    /// The link works once. Until it is used, keep it out of command lines and of files that a sandbox can read.
    pub fn link(&self) -> &str {
        &self.link
    }

    /// A page that leads a browser to the link. Only the user can read it, and no sandbox sees it.
    pub fn doorway(&self) -> &Path {
        self.doorway.path()
    }
}

fn doorway(home: &StateHome, link: &str) -> std::io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    let mut file = builder
        .prefix("review-")
        .suffix(".html")
        .tempfile_in(home.root())?;
    writeln!(
        file,
        "<!DOCTYPE html><title>alp review</title><meta http-equiv=\"refresh\" content=\"0;url={link}\">"
    )?;
    Ok(file)
}
