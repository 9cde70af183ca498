//! A run, told to people and to CI.

mod diff;
mod html;
mod junit;
mod reasons;

pub use html::html;
pub use junit::junit;
pub use reasons::{duration, reasons};
