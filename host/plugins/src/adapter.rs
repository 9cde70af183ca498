//! Asking a runtime adapter, and refusing a launch plan that reaches outside the run.

use alp_model::Code;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use crate::contract::{
    AdapterHost, Description, Event, Interruption, LaunchPlan, LaunchRequest, Report, Source,
    StateContent, UserFile,
};
use crate::plugin::{is_variable_name, names_nothing, stays_inside};
use crate::wasm::Guest;
use crate::{Kind, Plugin, Plugins};

const ACP: &str = "acp";
const MAX_STATE_FILES: usize = 1000;

/// An instance of a runtime adapter, which serves one agent process.
pub struct Adapter {
    guest: Guest,
}

impl Plugins {
    /// The names of all runtimes. Lists each ACP agent in the settings instead of the shared `acp` adapter.
    pub fn adapter_names(&self) -> Vec<String> {
        let plugins = self
            .machine(Kind::RuntimeAdapter)
            .map(|plugin| plugin.manifest.name);
        let mut names = Vec::from_iter(
            plugins.filter(|name| name != ACP && !self.acp_agents.contains_key(name)),
        );
        names.extend(self.acp_agents.keys().cloned());
        names
    }

    fn adapter_plugin(&self, name: &str) -> Result<Plugin> {
        let Some(agent) = self.acp_agents.get(name) else {
            return self.find(Kind::RuntimeAdapter, name);
        };
        Ok(Plugin {
            settings: serde_json::from_value(serde_json::to_value(agent)?)?,
            ..self.find(Kind::RuntimeAdapter, ACP)?
        })
    }

    pub fn describe(&self, name: &str) -> Result<Description> {
        if let Some(agent) = self.acp_agents.get(name) {
            let executable = agent.command[0].clone();
            let install_hint = format!("install it, or mend agents.{name}.command in the settings");
            return Ok(Description {
                executable,
                install_hint,
                secret_variables: agent.key.iter().cloned().collect(),
                ..Description::default()
            });
        }
        let plugin = self.find(Kind::RuntimeAdapter, name)?;
        self.loader.remembered(&plugin, "describe", || {
            describe(&mut self.loader.start(&plugin, None)?)
        })
    }

    /// The project's files and directories that the adapter's CLI would load.
    pub fn project_setup(&self, name: &str) -> Result<Vec<String>> {
        let plugin = self.adapter_plugin(name)?;
        let paths: Vec<String> = self.loader.remembered(&plugin, "project-setup", || {
            let mut guest = self.loader.start(&plugin, None)?;
            if guest.has("project-setup") {
                guest.call("project-setup", ())
            } else {
                Ok(Vec::new())
            }
        })?;
        Ok(paths
            .into_iter()
            .filter(|path| stays_inside(path) && !names_nothing(path))
            .collect())
    }

    pub fn adapter(&self, name: &str) -> Result<Adapter> {
        let plugin = self.adapter_plugin(name)?;
        Ok(Adapter {
            guest: self.loader.start(&plugin, None)?,
        })
    }
}

pub(crate) fn describe(guest: &mut Guest) -> Result<Description> {
    let description: Description = guest.call("describe", ())?;
    if description.executable.is_empty() {
        return Err(guest.plugin.bad_answer("names no executable"));
    }
    Ok(description)
}

pub(crate) fn wanted_files(guest: &mut Guest, request: LaunchRequest) -> Result<Vec<String>> {
    let files: Vec<String> = guest.call("wanted-files", (request,))?;
    match files.iter().find(|path| !path.starts_with('/')) {
        Some(path) => Err(guest
            .plugin
            .bad_answer(format!("wants `{path}`, which is not an absolute path"))),
        None => Ok(files),
    }
}

pub(crate) fn launch(
    guest: &mut Guest,
    request: LaunchRequest,
    files: Vec<UserFile>,
) -> Result<LaunchPlan> {
    let home_and_workspace = [request.home.clone(), request.workspace.clone()];
    let answer: Result<LaunchPlan, String> = guest.call("launch", (request, files))?;
    let plugin = &guest.plugin;
    let plan = answer.map_err(|message| {
        plugin.error(
            Code::LaunchRefused,
            format!("refuses the launch: {message}"),
        )
    })?;
    let problem =
        problem_with_state(&plan).or_else(|| problem_with_process(&plan, &home_and_workspace));
    problem.map_or(Ok(plan), |problem| Err(plugin.bad_answer(problem)))
}

pub(crate) fn read(guest: &mut Guest, source: Source, lines: Vec<String>) -> Result<Vec<Event>> {
    guest.call("read", (source, lines))
}

pub(crate) fn finish(guest: &mut Guest, exit_code: Option<i32>) -> Result<Vec<Event>> {
    guest.call("finish", (exit_code,))
}

impl Adapter {
    pub fn set_host(&self, adapter_host: std::sync::Arc<dyn AdapterHost>) {
        self.guest.set_host(adapter_host);
    }

    /// Takes the reports that the adapter has sent since the last call.
    pub fn reports(&mut self) -> Vec<Report> {
        std::mem::take(&mut self.guest.reports)
    }

    pub fn interruption(&self) -> Option<Interruption> {
        self.guest.interruption
    }

    /// Sends a message to the running agent. Returns false if the adapter cannot pass it on.
    pub fn tell(&mut self, message: &str) -> Result<bool> {
        if self.guest.has("tell") {
            self.guest.call("tell", (message.to_owned(),))
        } else {
            Ok(false)
        }
    }

    pub fn printed(&self) -> String {
        self.guest.printed()
    }

    pub fn wanted_files(&mut self, request: &LaunchRequest) -> Result<Vec<String>> {
        let request = self.configured(request);
        wanted_files(&mut self.guest, request)
    }

    pub fn launch(&mut self, request: &LaunchRequest, files: &[UserFile]) -> Result<LaunchPlan> {
        let request = self.configured(request);
        launch(&mut self.guest, request, files.to_vec())
    }

    pub fn read(&mut self, source: Source, lines: &[String]) -> Result<Vec<Event>> {
        read(&mut self.guest, source, lines.to_vec())
    }

    pub fn finish(&mut self, exit_code: Option<i32>) -> Result<Vec<Event>> {
        finish(&mut self.guest, exit_code)
    }

    fn configured(&self, request: &LaunchRequest) -> LaunchRequest {
        LaunchRequest {
            config: self.guest.plugin.config(&Value::Null),
            ..request.clone()
        }
    }
}

/// Checks that the plan's state files stay inside the state directory, since the host writes them outside any sandbox.
fn problem_with_state(plan: &LaunchPlan) -> Option<String> {
    let files = &plan.state_files;
    if files.len() > MAX_STATE_FILES {
        return Some(format!("gave more than {MAX_STATE_FILES} state files"));
    }
    if let Some(file) = files
        .iter()
        .find(|file| !stays_inside(&file.path) || names_nothing(&file.path))
    {
        return Some(format!(
            "gave the state file `{}`, which is not inside the state directory",
            file.path
        ));
    }
    let paths: Vec<PathBuf> = files
        .iter()
        .map(|file| Path::new(".").join(&file.path))
        .collect();
    for (index, link) in files.iter().enumerate() {
        if !matches!(link.content, StateContent::Link(_)) {
            continue;
        }
        if let Some(other) = (0..files.len())
            .find(|&other| other != index && paths[other].starts_with(&paths[index]))
        {
            let file = &files[other].path;
            let link = &link.path;
            return Some(format!(
                "gave the state file `{file}`, which would be written through the link `{link}`"
            ));
        }
    }
    let glob = plan
        .transcript_glob
        .as_ref()
        .filter(|glob| !stays_inside(glob))?;
    Some(format!(
        "reads transcripts from `{glob}`, which is not inside the state directory"
    ))
}

fn problem_with_process(plan: &LaunchPlan, home_and_workspace: &[String]) -> Option<String> {
    let set = plan.set_variables.iter().map(|variable| &variable.name);
    if let Some(name) = set
        .chain(&plan.unset_variables)
        .find(|name| !is_variable_name(name))
    {
        return Some(format!(
            "names the variable `{name}`, which no environment can hold"
        ));
    }
    let login = plan.login.iter().map(|login| &login.directory);
    if let Some(path) = login
        .chain(&plan.masked_paths)
        .find(|path| !path.starts_with('/'))
    {
        return Some(format!("names `{path}`, which is not an absolute path"));
    }
    let login = plan.login.as_ref()?;
    let directory = &login.directory;
    if home_and_workspace
        .iter()
        .any(|inner| Path::new(inner).starts_with(directory))
    {
        return Some(format!(
            "would open `{directory}` as its login directory, and the home or the workspace with it"
        ));
    }
    let mut entries = login.writable.iter().chain(&login.executable_config);
    let entry = entries.find(|entry| !stays_inside(entry) || names_nothing(entry))?;
    Some(format!(
        "names `{entry}`, which is not inside its login directory"
    ))
}
