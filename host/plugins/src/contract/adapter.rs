//! The types of `wit/runtime-adapter.wit`, which documents them.

use super::{Access, MemoryGrant, Tool, Variable};

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct Description {
        pub executable: String,
        #[component(name = "version-arguments")]
        pub version_arguments: Vec<String>,
        #[component(name = "tested-version")]
        pub tested_version: Option<String>,
        #[component(name = "install-hint")]
        pub install_hint: String,
        pub variables: Vec<String>,
        #[component(name = "secret-variables")]
        pub secret_variables: Vec<String>,
        #[component(name = "login-paths")]
        pub login_paths: Vec<String>,
        #[component(name = "runs-commands")]
        pub runs_commands: bool,
    }
}

record! {
    pub struct McpServer {
        pub name: String,
        pub command: String,
        #[serde(default)]
        pub arguments: Vec<String>,
    }
}

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct LaunchRequest {
        pub prompt: String,
        pub instructions: String,
        pub command: Option<String>,
        pub model: Option<String>,
        pub effort: Option<String>,
        pub interactive: bool,
        pub access: Access,
        pub tools: Vec<Tool>,
        #[component(name = "mcp-servers")]
        pub mcp_servers: Vec<McpServer>,
        #[component(name = "shell-timeout-ms")]
        pub shell_timeout_ms: u64,
        pub memory: Vec<MemoryGrant>,
        pub workspace: String,
        #[component(name = "project-root")]
        pub project_root: String,
        pub home: String,
        #[component(name = "state-directory")]
        pub state_directory: String,
        pub variables: Vec<Variable>,
        #[serde(with = "super::embedded_json")]
        pub config: String,
    }
}

record! {
    pub struct UserFile {
        pub path: String,
        pub content: String,
    }
}

variant! {
    pub enum StateContent {
        #[component(name = "text")]
        Text(String),
        #[component(name = "link")]
        Link(String),
        #[component(name = "directory")]
        Directory,
    }
}

record! {
    pub struct StateFile {
        pub path: String,
        pub content: StateContent,
        #[component(name = "read-only")]
        #[serde(default)]
        pub read_only: bool,
    }
}

record! {
    pub struct Login {
        pub directory: String,
        #[serde(default)]
        pub writable: Vec<String>,
        #[component(name = "executable-config")]
        #[serde(default)]
        pub executable_config: Vec<String>,
    }
}

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct LaunchPlan {
        pub arguments: Vec<String>,
        pub stdin: Option<String>,
        #[component(name = "set-variables")]
        pub set_variables: Vec<Variable>,
        #[component(name = "unset-variables")]
        pub unset_variables: Vec<String>,
        #[component(name = "state-files")]
        pub state_files: Vec<StateFile>,
        pub login: Option<Login>,
        #[component(name = "masked-paths")]
        pub masked_paths: Vec<String>,
        #[component(name = "transcript-glob")]
        pub transcript_glob: Option<String>,
        pub warnings: Vec<String>,
    }
}

enumeration! {
    pub enum Source {
        #[component(name = "stdout")]
        Stdout,
        #[component(name = "stderr")]
        Stderr,
        #[component(name = "transcript")]
        Transcript,
    }
}

record! {
    pub struct ToolCall {
        pub id: String,
        pub name: String,
        pub summary: String,
    }
}

record! {
    pub struct ToolResult {
        pub id: String,
        #[component(name = "is-error")]
        #[serde(default)]
        pub is_error: bool,
        pub output: String,
    }
}

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct Usage {
        pub input: Option<u64>,
        pub output: Option<u64>,
        #[component(name = "cache-read")]
        pub cache_read: Option<u64>,
        #[component(name = "cache-write")]
        pub cache_write: Option<u64>,
    }
}

enumeration! {
    pub enum FailureKind {
        #[component(name = "auth")]
        Auth,
        #[component(name = "rate-limit")]
        RateLimit,
        #[component(name = "model-not-found")]
        ModelNotFound,
        #[component(name = "api")]
        Api,
    }
}

record! {
    pub struct Failure {
        pub kind: FailureKind,
        pub message: String,
    }
}

variant! {
    pub enum Event {
        #[component(name = "text")]
        Text(String),
        #[component(name = "tool-call")]
        ToolCall(ToolCall),
        #[component(name = "tool-result")]
        ToolResult(ToolResult),
        #[component(name = "usage")]
        Usage(Usage),
        #[component(name = "answer")]
        Answer(String),
        #[component(name = "done")]
        Done,
        #[component(name = "failure")]
        Failure(Failure),
    }
}
