use std::path::PathBuf;

use alp_model::backlog::Source;

#[derive(clap::Args)]
pub struct Sources {
    /// Task files, plan specs, Markdown checklists, a backlog tool's file or directory, github:12,15 or github:label=NAME
    #[arg(required_unless_present = "from", value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// A shell command that prints tasks as JSON; it runs outside the sandbox
    #[arg(long, value_name = "CMD")]
    from: Vec<String>,
    /// Take this GitHub user's issues and comments, though they have no write access
    #[arg(long, value_name = "LOGIN")]
    trust_author: Vec<String>,
}

impl Sources {
    pub fn list(&self) -> Vec<Source> {
        let named = self.sources.iter();
        let named = named.map(|named| alp_queue::source_named(named, &self.trust_author));
        named
            .chain(self.from.iter().cloned().map(Source::Command))
            .collect()
    }
}
