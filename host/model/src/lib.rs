//! alp's rules as plain values and functions. No I/O happens here, and time is passed in.

mod code;
pub mod denial;
pub mod error;
pub mod evaluation;
pub mod evidence;
pub mod gate;
pub mod ids;
pub mod scope;
pub mod session;
pub mod text;
pub mod usage;

pub use code::Code;
pub use error::Error;
