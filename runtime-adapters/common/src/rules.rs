//! Reads a CLI's own permission rules. They apply whether or not the project is trusted.

use alp_sdk::Result;
use alp_sdk::adapter::LaunchRequest;
use alp_sdk::adapter::host;
use serde_json::Value;

use crate::json::Fields;
use crate::request::Request;
use crate::user_files::parse;

/// The texts of the rule files `names` in each directory from the project's root down to the workspace. The host may give several
/// versions of one file.
pub fn texts(request: &LaunchRequest, names: &[&str]) -> Vec<(String, Vec<String>)> {
    let in_directory = |directory: String| {
        let inside = directory
            .strip_prefix(&request.project_root)
            .unwrap_or_default()
            .to_owned();
        names.iter().map(move |name| {
            (
                directory.clone(),
                host::rules(format!("{inside}/{name}").trim_start_matches('/')),
            )
        })
    };
    request
        .project_directories()
        .into_iter()
        .flat_map(in_directory)
        .collect()
}

/// Like [`texts`] for one settings file, parsed. If no version of it parses, the launch is refused: its rules are unknown.
pub fn settings(request: &LaunchRequest, name: &str) -> Result<Vec<(String, Value)>> {
    let mut all = Vec::new();
    for (directory, versions) in texts(request, &[name]) {
        let (read, broken): (Vec<_>, Vec<_>) = versions
            .iter()
            .map(|text| parse(&format!("{directory}/{name}"), text))
            .partition(Result::is_ok);
        if read.is_empty() {
            broken.into_iter().try_for_each(|error| error.map(drop))?;
        }
        all.extend(
            read.into_iter()
                .flatten()
                .map(|settings| (directory.clone(), settings)),
        );
    }
    Ok(all)
}

/// How to treat a permission rule that would ask the user.
#[derive(Clone, Copy, PartialEq)]
pub enum Asks {
    Asked,
    Allowed,
    Denied,
}

impl Asks {
    pub fn of(request: &LaunchRequest) -> Self {
        match (request.interactive, host::current().allows_asks) {
            (true, _) => Self::Asked,
            (false, true) => Self::Allowed,
            (false, false) => Self::Denied,
        }
    }

    /// Picks the CLI's word for this case.
    pub fn word(self, [asked, allowed, denied]: [&str; 3]) -> &str {
        match self {
            Self::Asked => asked,
            Self::Allowed => allowed,
            Self::Denied => denied,
        }
    }
}

/// Rules of the form `Tool(pattern)`, as Claude Code and Grok have them.
#[derive(Default)]
pub struct ToolRules {
    pub deny: Vec<String>,
    pub ask: Vec<String>,
}

impl ToolRules {
    /// Adds the `deny` and `ask` lists of `permissions`. `forms` expands one rule into the rules to write for it.
    pub fn add(&mut self, permissions: &Value, asks: Asks, forms: impl Fn(&str) -> Vec<String>) {
        let listed = |key: &str| {
            Vec::from_iter(
                permissions[key]
                    .items()
                    .iter()
                    .filter_map(Value::as_str)
                    .flat_map(&forms),
            )
        };
        self.deny.extend(listed("deny"));
        match asks {
            Asks::Asked => self.ask.extend(listed("ask")),
            Asks::Denied => self.deny.extend(listed("ask")),
            Asks::Allowed => {}
        }
    }
}
