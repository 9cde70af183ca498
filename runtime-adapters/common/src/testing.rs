//! For the adapters' unit tests.

#![cfg(not(target_arch = "wasm32"))]

use alp_sdk::adapter::host::{FAKE, Interruption};
use alp_sdk::adapter::{
    Adapter, Event, FailureKind, LaunchPlan, LaunchRequest, Source, StateContent, UserFile,
};
use alp_sdk::{Access, Tool};

use crate::usage::Counts;

/// A headless worker in a subdirectory of its project.
pub fn request() -> LaunchRequest {
    LaunchRequest {
        prompt: "Fix it".into(),
        instructions: "Be brief".into(),
        command: None,
        model: None,
        effort: None,
        interactive: false,
        access: Access::Write,
        tools: vec![Tool::Read, Tool::Edit, Tool::Shell],
        mcp_servers: Vec::new(),
        shell_timeout_ms: 600_000,
        memory: Vec::new(),
        workspace: "/project/app".into(),
        project_root: "/project".into(),
        home: "/home/u".into(),
        state_directory: "/state".into(),
        variables: Vec::new(),
        config: "{}".into(),
    }
}

pub fn files(files: &[(&str, &str)]) -> Vec<UserFile> {
    let file = |&(path, content): &(&str, &str)| UserFile {
        path: path.into(),
        content: content.into(),
    };
    files.iter().map(file).collect()
}

/// The plan, given those of the `present` files that the adapter asks for.
pub fn plan<A: Adapter>(
    request: &LaunchRequest,
    present: &[(&str, &str)],
) -> alp_sdk::Result<LaunchPlan> {
    let all = present
        .iter()
        .map(|&(path, text)| (path.to_owned(), text.to_owned()));
    FAKE.with_borrow_mut(|host| host.files = all.collect());
    let wanted = A::wanted_files(request);
    let mut files = files(present);
    files.retain(|file| wanted.contains(&file.path));
    A::default().launch(request, &files)
}

/// The text of a state file, or the target of a link.
pub fn state_file<'a>(plan: &'a LaunchPlan, path: &str) -> Option<&'a str> {
    let file = plan.state_files.iter().find(|file| file.path == path)?;
    match &file.content {
        StateContent::Text(text) | StateContent::Link(text) => Some(text),
        StateContent::Directory => None,
    }
}

/// A summary of a run's events, as the host would record them.
#[derive(Debug, Default, PartialEq)]
pub struct Run {
    pub answer: Option<String>,
    pub usage: Counts,
    /// Each tool call, as `name: summary`.
    pub calls: Vec<String>,
    /// The output of each failed call.
    pub errors: Vec<String>,
    pub failures: Vec<FailureKind>,
    pub interruption: Option<Interruption>,
    pub done: bool,
}

/// Each line goes to stdout, but for those that start with `E ` (stderr) or `T ` (transcript).
pub fn run<A: Adapter>(request: &LaunchRequest, lines: &str, exit_code: Option<i32>) -> Run {
    let mut adapter = A::default();
    adapter.launch(request, &[]).expect("a plan");
    let mut events = Vec::new();
    for line in lines.lines().map(str::trim) {
        events.extend(match line.split_at_checked(2) {
            Some(("E ", line)) => adapter.read(Source::Stderr, line),
            Some(("T ", line)) => adapter.read(Source::Transcript, line),
            _ => adapter.read(Source::Stdout, line),
        });
    }
    events.extend(adapter.finish(exit_code));
    let mut run = Run {
        interruption: FAKE.with_borrow_mut(|host| host.interruption.take()),
        ..Run::default()
    };
    for event in events {
        match event {
            Event::ToolCall(call) => run.calls.push(format!("{}: {}", call.name, call.summary)),
            Event::ToolResult(result) if result.is_error => run.errors.push(result.output),
            Event::Usage(u) => run.usage = [u.input, u.output, u.cache_read, u.cache_write],
            Event::Answer(answer) => run.answer = Some(answer),
            Event::Failure(failure) => run.failures.push(failure.kind),
            Event::Done => run.done = true,
            Event::Text(_) | Event::ToolResult(_) => {}
        }
    }
    run
}
