//! What `--require-evidence` can ask for.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text::excerpt;
use crate::{Code, Error};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Requirement {
    Change,
    Verify(String),
    NoTamper,
    Review,
    Plugin(String),
}

fn is_name(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(plain) && text.chars().all(|c| plain(c) || "._-".contains(c))
}

impl FromStr for Requirement {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match (text, text.split_once(':')) {
            ("change", _) => Ok(Self::Change),
            ("no-tamper", _) => Ok(Self::NoTamper),
            ("review", _) => Ok(Self::Review),
            (_, Some(("verify", id))) if is_name(id) => Ok(Self::Verify(id.to_owned())),
            (_, Some(("plugin", name))) if is_name(name) => Ok(Self::Plugin(name.to_owned())),
            _ => {
                let message = format!("`{}` is not an evidence requirement", excerpt(text, 80));
                Err(Error::new(Code::InvalidRequest, message).hint(
                    "give change, verify:<id>, no-tamper, review or plugin:<name>, with one --require-evidence for each",
                ))
            }
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Change => f.write_str("change"),
            Self::Verify(id) => write!(f, "verify:{id}"),
            Self::NoTamper => f.write_str("no-tamper"),
            Self::Review => f.write_str("review"),
            Self::Plugin(name) => write!(f, "plugin:{name}"),
        }
    }
}

impl TryFrom<String> for Requirement {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Requirement> for String {
    fn from(requirement: Requirement) -> Self {
        requirement.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_five_forms_parse() {
        for text in [
            "change",
            "verify:unit.2_a-b",
            "no-tamper",
            "review",
            "plugin:licence",
        ] {
            assert_eq!(text.parse::<Requirement>().unwrap().to_string(), text);
        }
        for text in [
            "",
            "Change",
            "change,verify:a",
            "verify",
            "verify:",
            "verify:-a",
            "plugin:../x",
        ] {
            assert_eq!(
                text.parse::<Requirement>().unwrap_err().code,
                Code::InvalidRequest
            );
        }
    }
}
