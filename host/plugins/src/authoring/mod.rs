//! A plugin's project: starting one, and building it with its language's compiler.

mod build;
mod scaffold;

use std::fmt;
use std::path::Path;

pub use build::{build, is_stale};
pub use scaffold::scaffold;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
    Js,
}

impl Language {
    pub const ALL: [Self; 3] = [Self::Rust, Self::Python, Self::Js];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::Js => "js",
        }
    }

    /// The file that holds the plugin's code.
    pub fn source(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::Python => "plugin.py",
            Self::Js => "plugin.js",
        }
    }

    fn of(directory: &Path) -> Option<Self> {
        let mut all = Self::ALL.into_iter();
        all.find(|language| directory.join(language.source()).exists())
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
