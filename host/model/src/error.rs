//! The one error that users see: a stable code, what is wrong, and what to do.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Code;

/// Travels inside `anyhow::Error`; the CLI finds it there and prints it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub code: Code,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            hint: None,
        }
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Finds the coded error in `error`'s chain of causes, and adds the context before it. Without one, makes a general error
    /// from the whole chain.
    pub fn of(error: &(dyn std::error::Error + 'static)) -> Self {
        let mut story = Vec::new();
        let mut code = Code::UnexpectedError;
        for cause in std::iter::successors(Some(error), |cause| cause.source()) {
            if let Some(coded) = cause.downcast_ref::<Self>() {
                story.push(coded.message.clone());
                return Self {
                    message: story.join(": "),
                    ..coded.clone()
                };
            }
            if cause.is::<std::io::Error>() {
                code = Code::IoError;
            }
            story.push(cause.to_string());
        }
        Self::new(code, story.join(": "))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl std::error::Error for Error {}
