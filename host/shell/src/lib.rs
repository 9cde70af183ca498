//! Everything that reads shell scripts, with one parser.

mod commands;
pub mod comparisons;
mod deciding;
mod strict;

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

pub use commands::{Command, commands};
pub use deciding::deciding_script;
pub use strict::strict;

/// Some broken scripts take the parser far longer than their size suggests.
const TIME_LIMIT: Duration = Duration::from_secs(5);

/// The tree may hold errors. None if the time ran out.
fn parse_with_errors(script: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    let started = Instant::now();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .ok()?;
    let mut is_in_time = |_: &ParseState| match started.elapsed() < TIME_LIMIT {
        true => ControlFlow::Continue(()),
        false => ControlFlow::Break(()),
    };
    parser.parse_with_options(
        &mut |offset, _| script.as_bytes().get(offset..).unwrap_or_default(),
        None,
        Some(ParseOptions::new().progress_callback(&mut is_in_time)),
    )
}

fn parse(script: &str) -> Option<Tree> {
    parse_with_errors(script).filter(|tree| !tree.root_node().has_error())
}

/// Whether bash should check the script's syntax. False if this crate's parser accepts the script.
pub fn may_have_syntax_error(script: &str) -> bool {
    parse(script).is_none()
}
