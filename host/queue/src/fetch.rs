//! Getting a source's bytes, and finding the plugin that reads them.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use alp_model::Error;
use alp_model::backlog::Source;
use alp_model::text::{excerpt, path_to_text};
use alp_plugins::Plugins;
use alp_plugins::contract::{BacklogSource, Listing, SourceFile};
use alp_settings::Environment;
use alp_workspace::Repository;
use anyhow::{Context, Result, ensure};

use crate::github;
use crate::program::{output_of, read_at_most};
use crate::refusals::{failed, invalid, too_large};

const MAX_DIRECTORY_BYTES: usize = 64 << 20;
const MAX_DIRECTORY_FILES: usize = 20_000;
const OUTPUT: &str = "output.json";

/// A source, as the plugins get it.
pub struct FetchedSource {
    pub source: Source,
    pub bytes: BacklogSource,
    /// The top of the repository, from which the paths start.
    pub top: PathBuf,
    pub warnings: Vec<String>,
}

/// The tasks listed by the first plugin that recognised a source.
pub struct Answer {
    pub plugin: String,
    /// The plugins that were asked earlier and declined.
    pub declined: Vec<String>,
    pub listing: Listing,
}

impl FetchedSource {
    pub fn new(env: &Environment, source: &Source) -> Result<Self> {
        let top = Repository::discover(&env.cwd)?.map_or(env.cwd.clone(), |found| found.work_tree);
        let mut fetched = Self {
            source: source.clone(),
            bytes: BacklogSource {
                path: OUTPUT.to_owned(),
                is_directory: false,
                files: Vec::new(),
            },
            warnings: Vec::new(),
            top,
        };
        let content = match source {
            Source::Path(path) => return fetched.read_path(&env.cwd.join(path)).map(|()| fetched),
            Source::Github { which, trusted } => {
                github::issues(env, which, trusted, &mut fetched.warnings)?
            }
            Source::Command(script) => {
                let name = "the command of --from";
                let (printed, failure) =
                    output_of(env, Command::new("/bin/sh").args(["-c", script]), name)?;
                failure.map_or(Ok(printed), |why| {
                    Err(failed(
                        format!("{name} failed, {why}"),
                        "mend it; it must print tasks as JSON, and exit 0",
                    ))
                })?
            }
        };
        fetched.bytes.files.push(SourceFile {
            path: OUTPUT.to_owned(),
            content,
        });
        Ok(fetched)
    }

    fn name_of(&self, path: &Path) -> String {
        path_to_text(path.strip_prefix(&self.top).unwrap_or(path))
    }

    fn read_path(&mut self, named: &Path) -> Result<()> {
        let unreadable = |path: &Path| format!("cannot read {}", path.display());
        let path = named.canonicalize().with_context(|| unreadable(named))?;
        self.source = Source::Path(named.components().collect());
        self.bytes.path = self.name_of(&path);
        self.bytes.is_directory = path.is_dir();
        let is_shown = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let entries = walkdir::WalkDir::new(&path)
            .max_depth(2)
            .sort_by_file_name();
        let mut total = 0;
        for entry in entries.into_iter().filter_entry(is_shown) {
            let file = entry.with_context(|| unreadable(&path))?.into_path();
            // Opening a named pipe would wait for ever.
            if !file.is_file() {
                continue;
            }
            let content = File::open(&file)
                .and_then(read_at_most)
                .with_context(|| unreadable(&file))?;
            let Some(content) = content else {
                let error = too_large(&file.to_string_lossy());
                ensure!(self.bytes.is_directory, error);
                self.warnings
                    .push(format!("{}, so it was not read", error.message));
                continue;
            };
            total += content.len();
            ensure!(
                total <= MAX_DIRECTORY_BYTES && self.bytes.files.len() < MAX_DIRECTORY_FILES,
                invalid(
                    format!(
                        "{} holds more than {MAX_DIRECTORY_FILES} files or {} MiB",
                        path.display(),
                        MAX_DIRECTORY_BYTES >> 20
                    ),
                    "name the backlog's own file or directory"
                )
            );
            self.bytes.files.push(SourceFile {
                path: self.name_of(&file),
                content,
            });
        }
        Ok(())
    }

    /// The source's name, as the user typed it.
    pub fn name(&self) -> String {
        match &self.source {
            Source::Path(path) => path.display().to_string(),
            Source::Github { which, .. } => format!("{}{which}", github::PREFIX),
            Source::Command(_) => "--from".to_owned(),
        }
    }

    /// A location in the source for messages, as `file:line` where there are lines.
    pub fn place(&self, path: &str, line: u32) -> String {
        match &self.source {
            Source::Path(_) => format!("{}:{line}", self.top.join(path).display()),
            Source::Github { .. } => self.name(),
            Source::Command(_) => format!("{}:{line}", self.name()),
        }
    }

    /// Asks each plugin in turn. None if none takes it.
    pub fn ask(&mut self, plugins: &Plugins) -> Result<Option<Answer>> {
        let (all, passed_over) = plugins.backlogs()?;
        self.warnings.extend(passed_over);
        let mut declined = Vec::new();
        for plugin in all {
            let Some(listing) = plugins.list_tasks(&plugin, &self.bytes)? else {
                declined.push(plugin.manifest.name);
                continue;
            };
            for warning in &listing.warnings {
                let place = self.place(&warning.path, warning.line);
                self.warnings
                    .push(format!("{place}: {}", excerpt(&warning.message, 400)));
            }
            return Ok(Some(Answer {
                plugin: plugin.manifest.name,
                declined,
                listing,
            }));
        }
        Ok(None)
    }

    /// The error for a source that no plugin recognises.
    pub fn refusal(&self, plugins: &Plugins) -> Result<Error> {
        let mut formats =
            vec!["task files and plan specs (.yaml, .json), or a directory of them".to_owned()];
        for plugin in plugins.backlogs()?.0 {
            formats.extend(
                plugins
                    .formats(&plugin)?
                    .iter()
                    .map(|format| excerpt(format, 200)),
            );
        }
        let mut message = format!("{} is in no format that alp can read", self.name());
        message.extend(
            self.warnings
                .iter()
                .take(5)
                .map(|warning| format!("; {warning}")),
        );
        Ok(invalid(message, format!("it reads {}", formats.join("; "))))
    }
}
