//! A write that the sandbox refused, or a path that it hides, as a command's output shows it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Denial {
    pub path: String,
    /// The preset that would allow access to the path.
    pub preset: Option<String>,
    /// What else would allow access, if no preset does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cure: Option<String>,
    /// The path exists, and the sandbox does not show it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_hidden: bool,
}

impl std::fmt::Display for Denial {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.is_hidden {
            true => write!(f, "{} exists, but the sandbox hides it; ", self.path)?,
            false => write!(f, "the sandbox denied a write to {}; ", self.path)?,
        }
        match &self.preset {
            Some(preset) => write!(
                f,
                "add \"{preset}\" to toolchain.add in the machine's settings"
            ),
            None => f.write_str(self.cure.as_deref().unwrap_or("no preset opens it")),
        }
    }
}
