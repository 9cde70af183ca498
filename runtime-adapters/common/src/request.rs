//! Helper methods on a launch request that all adapters use.

use std::path::Path;

use alp_sdk::adapter::LaunchRequest;
use alp_sdk::{Access, Tool};

/// About twelve days. JavaScript timers overflow at twice that, and then fire at once.
const LONGEST_TIMER_MS: u64 = 1 << 30;

pub trait Request {
    fn allows(&self, tool: Tool) -> bool;
    /// The directory that `variable` names, or else `default` in the user's home.
    fn user_directory(&self, variable: &str, default: &str) -> String;
    fn in_state(&self, path: &str) -> String;
    /// From the project's root down to the workspace: where a CLI looks for instruction files.
    fn project_directories(&self) -> Vec<String>;
    /// Each of `names` in each of those directories.
    fn project_paths(&self, names: &[&str]) -> Vec<String>;
    /// The prompt, prefixed if it starts with `/` or `!`, so that no CLI takes it for one of its own commands.
    fn task(&self) -> String;
    fn timeout_ms(&self) -> u64;

    fn timeout_seconds(&self) -> u64 {
        self.timeout_ms().div_ceil(1000)
    }
}

impl Request for LaunchRequest {
    fn allows(&self, tool: Tool) -> bool {
        // A role with writable memory but no shell needs the edit tools to write notes. The sandbox limits where it can write.
        let edits_memory = tool == Tool::Edit
            && self.tools.contains(&Tool::Read)
            && !self.tools.contains(&Tool::Shell)
            && self.memory.iter().any(|grant| grant.writable);
        self.tools.contains(&tool) || edits_memory
    }

    fn user_directory(&self, variable: &str, default: &str) -> String {
        let named = self.variable(variable).unwrap_or(default);
        let path = Path::new(&self.home).join(named.strip_prefix("~/").unwrap_or(named));
        path.to_string_lossy().trim_end_matches('/').to_owned()
    }

    fn in_state(&self, path: &str) -> String {
        format!("{}/{path}", self.state_directory)
    }

    fn project_directories(&self) -> Vec<String> {
        if self.access == Access::Hidden {
            return Vec::new();
        }
        let workspace = Path::new(&self.workspace);
        let inside = |path: &&Path| *path == workspace || path.starts_with(&self.project_root);
        let upward = workspace.ancestors().take_while(inside);
        let mut directories: Vec<_> = upward.map(|path| path.to_string_lossy().into()).collect();
        directories.reverse();
        directories
    }

    fn project_paths(&self, names: &[&str]) -> Vec<String> {
        let directories = self.project_directories().into_iter();
        directories
            .flat_map(|directory| names.iter().map(move |name| format!("{directory}/{name}")))
            .collect()
    }

    fn task(&self) -> String {
        if self.prompt.trim_start().starts_with(['/', '!']) {
            format!("Task: {}", self.prompt)
        } else {
            self.prompt.clone()
        }
    }

    fn timeout_ms(&self) -> u64 {
        match self.shell_timeout_ms {
            0 => LONGEST_TIMER_MS,
            wanted => wanted.min(LONGEST_TIMER_MS),
        }
    }
}

/// The names of the CLI's tools that the request allows, or of those that it does not.
pub fn tool_names<'a>(
    request: &LaunchRequest,
    table: &[(Tool, &[&'a str])],
    allowed: bool,
) -> Vec<&'a str> {
    let rows = table.iter();
    rows.filter(|(tool, _)| request.allows(*tool) == allowed)
        .flat_map(|(_, names)| names.iter().copied())
        .collect()
}
