//! Reading a list of work that people keep, and marking its tasks as done.

use serde::de::DeserializeOwned;

use crate::Result;
pub use crate::bindings::backlog::alp::plugin::backlog_items::*;

pub trait Backlog {
    type Config: DeserializeOwned;

    /// The formats that the plugin reads, each described in a few words.
    const FORMATS: &[&str];

    /// The source's tasks, or `None` if it is in none of the plugin's formats. An error means that the format is right but the
    /// source is broken.
    fn list_tasks(source: &Source, config: Self::Config) -> Result<Option<Listing>>;

    /// The file with that one task marked as done, or None if it has no such task.
    fn mark_done(
        file: &SourceFile,
        key: &str,
        time: &str,
        config: Self::Config,
    ) -> Result<Option<String>>;
}

impl SourceFile {
    pub fn new(path: &str, content: impl Into<Vec<u8>>) -> Self {
        Self {
            path: path.to_owned(),
            content: content.into(),
        }
    }

    /// The last part of its path.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// The content as text. It keeps any byte order mark, so that an edit preserves it.
    pub fn text(&self) -> Result<&str> {
        str::from_utf8(&self.content).map_err(|error| {
            let lines = self.content[..error.valid_up_to()].split(|byte| *byte == b'\n');
            self.error(lines.count(), "this is not UTF-8 text; save it as UTF-8")
        })
    }

    pub fn error(
        &self,
        line: usize,
        message: impl std::fmt::Display,
    ) -> Box<dyn std::error::Error> {
        format!("{}:{line}: {message}", self.path).into()
    }

    pub fn warning(&self, line: usize, message: impl Into<String>) -> Warning {
        Warning {
            path: self.path.clone(),
            line: line as u32,
            message: message.into(),
        }
    }

    /// An open task whose key is its id, to fill in with `..file.task(line, id, title)`.
    pub fn task(&self, line: usize, id: &str, title: &str) -> Task {
        Task {
            id: id.to_owned(),
            key: id.to_owned(),
            title: title.to_owned(),
            goal: String::new(),
            context: String::new(),
            needs: Vec::new(),
            parts: Vec::new(),
            criteria: Vec::new(),
            checks: Vec::new(),
            paths: Vec::new(),
            closes: None,
            state: State::Open,
            path: self.path.clone(),
            line: line as u32,
        }
    }
}

impl Source {
    /// The source's single file, or `None` if it is a directory.
    pub fn file(&self) -> Option<&SourceFile> {
        self.files.first().filter(|_| !self.is_directory)
    }
}

impl From<SourceFile> for Source {
    fn from(file: SourceFile) -> Self {
        Self {
            path: file.path.clone(),
            is_directory: false,
            files: vec![file],
        }
    }
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Listing {
    fn default() -> Self {
        Self {
            tasks: Vec::new(),
            warnings: Vec::new(),
            references: Vec::new(),
        }
    }
}

/// Makes a [`Backlog`] this component's export.
#[macro_export]
macro_rules! export_backlog {
    ($plugin:ty) => {
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code)]
        const _: () = {
            use $crate::backlog::{Backlog, Listing, Source, SourceFile};
            struct Export;
            impl $crate::bindings::backlog::Guest for Export {
                fn formats() -> Vec<String> {
                    $crate::strings(<$plugin as Backlog>::FORMATS)
                }

                fn list_tasks(
                    source: Source,
                    config: String,
                ) -> ::core::result::Result<Option<Listing>, String> {
                    $crate::parse_config(&config)
                        .and_then(|config| <$plugin as Backlog>::list_tasks(&source, config))
                        .map_err(|error| error.to_string())
                }

                fn mark_done(
                    file: SourceFile,
                    key: String,
                    time: String,
                    config: String,
                ) -> ::core::result::Result<Option<Vec<u8>>, String> {
                    $crate::parse_config(&config)
                        .and_then(|config| {
                            <$plugin as Backlog>::mark_done(&file, &key, &time, config)
                        })
                        .map(|text| text.map(String::into_bytes))
                        .map_err(|error| error.to_string())
                }
            }
            $crate::bindings::backlog::raw_backlog!(Export);
        };
    };
}
