//! Starting opencode with base directories of its own.

use std::path::Path;

use alp_adapter_common::json::{merge, pick};
use alp_adapter_common::plan::Plan;
use alp_adapter_common::request::{Request, tool_names};
use alp_adapter_common::talk;
use alp_adapter_common::user_files::{find, json_settings};
use alp_sdk::adapter::host::{self, Place, Report};
use alp_sdk::adapter::{LaunchPlan, LaunchRequest, StateContent, StateFile, UserFile};
use alp_sdk::{Result, Tool};
use serde_json::{Value, json};

use crate::setup::{self, PROJECT_SETTINGS};

const TOOLS: &[(Tool, &[&str])] = &[
    (Tool::Shell, &["bash"]),
    (Tool::Read, &["read", "glob", "grep", "list"]),
    (Tool::Edit, &["edit"]),
    (Tool::Web, &["webfetch", "websearch"]),
];

/// The keys that are copied from the user's `opencode.json`.
const USER_SETTINGS: &[&str] = &[
    "provider",
    "model",
    "small_model",
    "enabled_providers",
    "disabled_providers",
    "compaction",
];

/// Each variable, its default in the user's home, and its place in the state directory.
const BASE_DIRECTORIES: [(&str, &str, &str); 4] = [
    ("XDG_CONFIG_HOME", ".config", "config"),
    ("XDG_DATA_HOME", ".local/share", "data"),
    ("XDG_STATE_HOME", ".local/state", "state"),
    ("XDG_CACHE_HOME", ".cache", "cache"),
];

/// opencode loads a project's plugins from these directories even when told to ignore the project's configuration.
const PLUGIN_DIRECTORIES: &[&str] = &[".opencode/plugin", ".opencode/plugins"];

const MASKED: &str = "The project's opencode plugins, and any opencode.json that names one, are \
    hidden from you. If git shows them as deleted or changed, do not stage that.";

const LATEST: &str = "latest";
const CREDENTIALS: &str = "auth.json";
const EXECUTABLE_CONFIG: &[&str] = &["bin"];

/// The user's own `config`, `data`, `state` and `cache` directories for opencode.
fn user_directories(request: &LaunchRequest) -> [String; 4] {
    BASE_DIRECTORIES.map(|(name, default, _)| request.user_directory(name, default) + "/opencode")
}

/// The user's settings files. Later ones override earlier ones.
fn settings_files(request: &LaunchRequest) -> Vec<String> {
    let [config, ..] = user_directories(request);
    let names = ["config.json", "opencode.json", "opencode.jsonc"];
    let mut paths = names.map(|name| format!("{config}/{name}")).to_vec();
    if let Some(path) = request.variable("OPENCODE_CONFIG") {
        paths.push(
            Path::new(&request.workspace)
                .join(path)
                .to_string_lossy()
                .into(),
        );
    }
    if let Some(directory) = request.variable("OPENCODE_CONFIG_DIR") {
        paths.extend(names[1..].iter().map(|name| format!("{directory}/{name}")));
    }
    paths.retain(|path| path.starts_with('/'));
    paths
}

pub fn wanted_files(request: &LaunchRequest) -> Vec<String> {
    let [_, data, state, _] = user_directories(request);
    let own = vec![
        format!("{data}/{CREDENTIALS}"),
        format!("{state}/model.json"),
    ];
    [
        own,
        settings_files(request),
        request.project_paths(PROJECT_SETTINGS),
    ]
    .concat()
}

pub fn plan(request: &LaunchRequest, files: &[UserFile]) -> Result<LaunchPlan> {
    let [config, data, state, cache] = user_directories(request);
    let mut plan = LaunchPlan::new(Vec::new(), None);
    add_arguments(&mut plan, request);
    move_base_directories(&mut plan, request);
    for feature in [
        "AUTOUPDATE",
        "MODELS_FETCH",
        "LSP_DOWNLOAD",
        "PROJECT_CONFIG",
        "EXTERNAL_SKILLS",
    ] {
        plan.set(&format!("OPENCODE_DISABLE_{feature}"), 1);
    }
    plan.set(
        "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS",
        request.timeout_ms(),
    );
    plan.unset(&[
        "OPENCODE_CONFIG",
        "OPENCODE_CONFIG_DIR",
        "OPENCODE_PERMISSION",
    ]);
    let user = user_settings(request, files)?;
    let mut settings = pick(&user, USER_SETTINGS);
    let has_skills = setup::load(request, &mut plan, &mut settings, &user, &config)?;
    add_settings(&mut settings, request, has_skills);

    let credentials = format!("{data}/{CREDENTIALS}");
    let logins = json_settings(files, &credentials).unwrap_or_default();
    let has_account = setup::report_providers(request, &mut settings, &logins, &cache);
    // Pass on only the chosen model's provider, so that the run gets no other provider's key.
    let chosen = request
        .model
        .as_deref()
        .or(user["model"].as_str())
        .and_then(|model| model.split_once('/'));
    let is_wanted = |name: &str| chosen.is_none_or(|(provider, _)| provider == name);
    settings
        .get_mut("provider")
        .and_then(Value::as_object_mut)
        .into_iter()
        .for_each(|all| all.retain(|name, _| is_wanted(name)));
    plan.set("OPENCODE_CONFIG_CONTENT", settings);
    talk::keep("data/opencode/*.db*");
    if request.interactive {
        // The interactive UI reports no session id. "Latest" identifies it, since this home has no other conversation.
        host::send(&Report::Conversation(LATEST.to_owned()));
    }
    if !has_account {
        let keys = logins
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, login)| is_wanted(name) && login["type"] == "api");
        plan.working_file(
            "data/opencode/auth.json",
            Value::from_iter(keys.map(|(name, login)| (name.clone(), login.clone()))),
        );
    } else {
        // Link the user's login file instead of copying it: a refresh token may work once, so its successor must be saved there.
        plan.link("data/opencode/auth.json", credentials);
        plan.share_login(&data, &[CREDENTIALS], EXECUTABLE_CONFIG);
    }
    if let Some(recent_models) = find(files, &format!("{state}/model.json")) {
        plan.working_file("state/opencode/model.json", recent_models);
    }
    plan.link("cache/opencode/models.json", format!("{cache}/models.json"));
    // Make the config directory read-only, or opencode would install its plugin library there from npm on every run.
    plan.state_files.push(StateFile {
        path: "config/opencode".into(),
        content: StateContent::Directory,
        read_only: true,
    });
    plan.working_file("config/opencode/.gitignore", "");
    plan.working_file(
        "config/opencode/opencode.json",
        r#"{"$schema": "https://opencode.ai/config.json"}"#,
    );
    if let Some(text) = host::read(Place::Machine, &format!("{config}/AGENTS.md")) {
        plan.working_file("config/opencode/AGENTS.md", text);
    }
    plan.fixed_file(
        "instructions.md",
        format!("{}\n\n{MASKED}", request.instructions),
    );

    plan.masked_paths = request.project_paths(PLUGIN_DIRECTORIES);
    // Mask each project settings file, unless it was read and has no `plugins` key, nor an escape that could hide one.
    let harmless = |text: &str| !text.contains("\"plugins\"") && !text.contains("\\u");
    let settings = request.project_paths(PROJECT_SETTINGS).into_iter();
    plan.masked_paths
        .extend(settings.filter(|path| !find(files, path).is_some_and(harmless)));
    Ok(plan)
}

fn add_arguments(plan: &mut LaunchPlan, request: &LaunchRequest) {
    if request.interactive {
        if !request.prompt.is_empty() {
            plan.arguments(&[&format!("--prompt={}", request.task())]);
        }
    } else {
        // Give a title, or opencode spends a model call on making one up.
        plan.arguments(&["run", "--format", "json", "--title", "alp"]);
        // Only opencode's log shows retries, and why a model was not found.
        plan.arguments(&["--print-logs", "--log-level", "ERROR"]);
        plan.option("--variant", request.effort.as_deref());
        plan.stdin = Some(request.prompt.clone());
    }
    match host::current().conversation.as_deref() {
        Some(LATEST) => plan.arguments(&["--continue"]),
        id => plan.option("--session", id),
    }
    plan.arguments(&["--pure", "--auto"]);
    plan.option("--model", request.model.as_deref());
}

/// Points the XDG variables into the state directory. Other programs use them too, so `BASH_ENV` restores them in shells.
fn move_base_directories(plan: &mut LaunchPlan, request: &LaunchRequest) {
    let restore = |name: &str| match request.variable(name) {
        Some(value) => format!("export {name}='{}'\n", value.replace('\'', r"'\''")),
        None => format!("unset {name}\n"),
    };
    let mut script = restore("BASH_ENV") + "unset OPENCODE_CONFIG_CONTENT\n";
    for (name, _, place) in BASE_DIRECTORIES {
        plan.set(name, request.in_state(place));
        script += &restore(name);
    }
    plan.fixed_file("shell-variables", script);
    plan.set("BASH_ENV", request.in_state("shell-variables"));
}

fn user_settings(request: &LaunchRequest, files: &[UserFile]) -> Result<Value> {
    let mut settings = json!({});
    for path in settings_files(request) {
        let mut picked = json_settings(files, &path)?;
        let directory = Path::new(&path).parent().unwrap_or(Path::new("/"));
        anchor_file_references(&mut picked, &directory.to_string_lossy());
        merge(&mut settings, picked);
    }
    let inline = [UserFile {
        path: "OPENCODE_CONFIG_CONTENT".into(),
        content: request
            .variable("OPENCODE_CONFIG_CONTENT")
            .unwrap_or_default()
            .into(),
    }];
    merge(&mut settings, json_settings(&inline, &inline[0].path)?);
    Ok(settings)
}

fn add_settings(settings: &mut Value, request: &LaunchRequest, has_skills: bool) {
    let mut instructions = request.project_paths(&["AGENTS.md", "CLAUDE.md"]);
    instructions.push(request.in_state("instructions.md"));
    let mut ours = json!({
        "share": "disabled",
        "snapshot": false,
        "shell": "bash",
        "instructions": instructions,
    });
    let never = ["task", "skill"]
        .into_iter()
        .take(if has_skills { 1 } else { 2 });
    for name in never.chain(tool_names(request, TOOLS, false)) {
        // Remove any existing rule for the tool, so that the denial comes last: the last matching rule wins.
        settings["permission"]
            .as_object_mut()
            .and_then(|rules| rules.shift_remove(name));
        ours["permission"][name] = json!("deny");
    }
    for server in &request.mcp_servers {
        let command = [std::slice::from_ref(&server.command), &server.arguments].concat();
        ours["mcp"][&server.name] =
            json!({"type": "local", "command": command, "timeout": request.timeout_ms()});
    }
    // The interactive UI has no flag for the effort, so set it in the config.
    if let (Some(model), Some(effort)) = (&request.model, &request.effort) {
        ours["agent"]["build"] = json!({"model": model, "variant": effort});
    }
    merge(settings, ours);
}

/// Makes the path in each `{file:key.txt}` absolute, since it is relative to the settings file that it was written in.
fn anchor_file_references(value: &mut Value, directory: &str) {
    match value {
        Value::Object(object) => {
            let values = object.values_mut();
            values.for_each(|value| anchor_file_references(value, directory));
        }
        Value::String(text) => {
            if let Some((before, path)) = text.split_once("{file:")
                && !path.starts_with(['/', '~'])
            {
                *text = format!("{before}{{file:{directory}/{path}");
            }
        }
        _ => {}
    }
}
