//! A pool is a command prefix, such as `ssh HOST`, that starts one process somewhere. This crate starts `alp job` with the
//! prefix, talks to it over stdin and stdout, and sends it a repository. The crate does not know what a job does.

#![cfg_attr(
    test,
    expect(clippy::disallowed_methods, reason = "tests make their own files")
)]

mod files;
mod link;
mod mirror;
mod pool;
mod process;
mod upload;

pub use link::{Link, Lost};
pub use mirror::Mirror;
pub use pool::{JobOptions, Pool};
pub use upload::{Manifest, Upload};
