//! A pool is a command prefix that starts one process somewhere. This crate starts `alp job` behind
//! it, talks to that over stdin and stdout, and brings it a repository. It knows nothing of what a job does.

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
