//! Reading tests from source text, in whichever language a [`profile::Profile`] describes.

pub mod assertions;
pub mod code;
pub mod functions;
pub mod grammar;
pub mod inventory;
pub mod lexer;
pub mod marks;
pub mod profile;
mod reachability;
pub mod strength;
pub mod tables;
