//! Starting one agent CLI, and reading what it prints.

use crate::Result;
pub use crate::bindings::adapter::alp::plugin::events::*;
pub use crate::bindings::adapter::alp::plugin::launching::*;

pub mod host;

/// A runtime adapter. One value serves one agent process, so it can remember what it has read.
pub trait Adapter: Default {
    fn describe() -> Description;

    /// Absolute paths of the text files that `launch` needs.
    fn wanted_files(_request: &LaunchRequest) -> Vec<String> {
        Vec::new()
    }

    /// `files` holds the wanted files that exist. An error refuses the launch.
    fn launch(&mut self, request: &LaunchRequest, files: &[UserFile]) -> Result<LaunchPlan>;

    /// Turns one line of output into events. If the adapter reports no answer, the host uses the end of stdout as the answer.
    fn read(&mut self, _source: Source, _line: &str) -> Vec<Event> {
        Vec::new()
    }

    /// Files and directories, from a project's root, that `alp trust agent-config` copies.
    fn project_setup() -> Vec<String> {
        Vec::new()
    }

    /// Passes a person's message to the running CLI. On `false`, the host launches the CLI again with it once the CLI has ended.
    fn tell(&mut self, _message: &str) -> bool {
        false
    }

    /// The exit code is `None` if the host stopped the process.
    fn finish(&mut self, _exit_code: Option<i32>) -> Vec<Event> {
        Vec::new()
    }
}

impl Description {
    /// A description with only the executable set. Use it as `..Description::of("x")`.
    pub fn of(executable: &str) -> Self {
        Self {
            executable: executable.to_owned(),
            version_arguments: Vec::new(),
            tested_version: None,
            install_hint: format!("put `{executable}` on PATH"),
            variables: Vec::new(),
            secret_variables: Vec::new(),
            login_paths: Vec::new(),
            runs_commands: false,
        }
    }
}

impl LaunchPlan {
    /// A plan with only arguments and stdin set. Use it as `..LaunchPlan::new(…)`.
    pub fn new(arguments: Vec<String>, stdin: Option<String>) -> Self {
        Self {
            arguments,
            stdin,
            set_variables: Vec::new(),
            unset_variables: Vec::new(),
            state_files: Vec::new(),
            login: None,
            masked_paths: Vec::new(),
            transcript_glob: None,
            warnings: Vec::new(),
        }
    }
}

/// A headless, read-only request with no task, as a starting point for tests.
impl Default for LaunchRequest {
    fn default() -> Self {
        Self {
            prompt: String::new(),
            instructions: String::new(),
            command: None,
            model: None,
            effort: None,
            interactive: false,
            access: crate::Access::Read,
            tools: Vec::new(),
            mcp_servers: Vec::new(),
            shell_timeout_ms: 0,
            memory: Vec::new(),
            workspace: "/workspace".to_owned(),
            project_root: "/workspace".to_owned(),
            home: "/home/user".to_owned(),
            state_directory: "/state".to_owned(),
            variables: Vec::new(),
            config: "{}".to_owned(),
        }
    }
}

impl LaunchRequest {
    /// One of the user's variables. An empty one counts as unset.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let found = self
            .variables
            .iter()
            .find(|variable| variable.name == name)?;
        Some(found.value.as_str()).filter(|value| !value.is_empty())
    }
}

/// Makes an [`Adapter`] this component's export.
#[macro_export]
macro_rules! export_adapter {
    ($plugin:ty) => {
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code)]
        const _: () = {
            use $crate::adapter::{
                Adapter, Description, Event, LaunchPlan, LaunchRequest, Source, UserFile,
            };
    ::std::thread_local!(static RUN: ::std::cell::RefCell<$plugin> = Default::default());
            struct Export;
            impl $crate::bindings::adapter::Guest for Export {
                fn describe() -> Description {
                    <$plugin as Adapter>::describe()
                }

                fn wanted_files(request: LaunchRequest) -> Vec<String> {
                    <$plugin as Adapter>::wanted_files(&request)
                }

                fn launch(
                    request: LaunchRequest,
                    files: Vec<UserFile>,
                ) -> ::core::result::Result<LaunchPlan, String> {
                    RUN.with_borrow_mut(|run| Adapter::launch(run, &request, &files))
                        .map_err(|error| error.to_string())
                }

                fn read(source: Source, lines: Vec<String>) -> Vec<Event> {
                    RUN.with_borrow_mut(|run| {
                        let lines = lines.iter();
                        lines
                            .flat_map(|line| Adapter::read(run, source, line))
                            .collect()
                    })
                }

                fn project_setup() -> Vec<String> {
                    <$plugin as Adapter>::project_setup()
                }

                fn tell(message: String) -> bool {
                    RUN.with_borrow_mut(|run| Adapter::tell(run, &message))
                }

                fn finish(exit_code: Option<i32>) -> Vec<Event> {
                    RUN.with_borrow_mut(|run| Adapter::finish(run, exit_code))
                }
            }
            $crate::bindings::adapter::raw_adapter!(Export);
        };
    };
}
