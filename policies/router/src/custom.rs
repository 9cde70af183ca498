//! A project's own roles: read-only leaves under main. The host has checked the file's keys.

use std::collections::BTreeMap;

use alp_sdk::router::{Candidate, CustomRole, Refusal, Role, WorkflowStep};
use alp_sdk::{Access, MemoryGrant, Tool};
use serde::Deserialize;
use serde_json::Value;

use crate::models::{EFFORTS, full_name};
use crate::refusal;
use crate::roles::private_memory;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Custom {
    #[serde(skip)]
    pub id: String,
    model: BTreeMap<String, String>,
    reasoning_effort: BTreeMap<String, String>,
    instructions: Instructions,
    capabilities: Capabilities,
    workflow: Vec<Step>,
    output: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Instructions {
    role: String,
    purpose: String,
    house_rules: Value,
    rules: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Capabilities {
    tools: Vec<String>,
    memory: Memory,
    workspace: Option<Workspace>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Memory {
    read: Vec<String>,
    write: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Workspace {
    read_roots: Option<Vec<String>>,
    write_roots: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Step {
    id: String,
    #[serde(default)]
    allowed_tools: Vec<String>,
}

fn invalid(id: &str, problem: String, hint: &str) -> Refusal {
    refusal(
        "INVALID_AGENT",
        format!(".alp/agents/{id}/agent.yaml: {problem}"),
        hint,
    )
}

/// The sentences in a text or a list of texts.
fn sentences(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().into_iter().collect(),
    }
}

/// An explicit null means the same as leaving the key out.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

impl Custom {
    pub fn parse(role: &CustomRole) -> Result<Self, Refusal> {
        let parsed = serde_json::from_str(&role.definition).and_then(|mut value| {
            drop_nulls(&mut value);
            serde_json::from_value(value)
        });
        let parsed = parsed.map_err(|error| {
            invalid(
                &role.id,
                error.to_string(),
                "docs/roles.md shows the format",
            )
        })?;
        Ok(Self {
            id: role.id.clone(),
            ..parsed
        })
    }

    pub fn purpose(&self) -> &str {
        self.instructions.purpose.trim()
    }

    pub fn role(&self) -> Result<Role, Refusal> {
        let steps = self.workflow.iter().map(|step| {
            Ok(WorkflowStep {
                name: step.id.clone(),
                tools: self.tools(&step.allowed_tools)?,
            })
        });
        Ok(Role {
            name: self.id.clone(),
            purpose: self.purpose().to_owned(),
            access: self.access()?,
            tools: self.tools(&self.capabilities.tools)?,
            instructions: self.instructions(),
            may_call: Vec::new(),
            memory: self.memory()?,
            workflow: steps.collect::<Result<_, _>>()?,
        })
    }

    /// The worker's runtimes, with this role's own model and effort where it names them.
    pub fn candidates(&self, mut candidates: Vec<Candidate>) -> Result<Vec<Candidate>, Refusal> {
        if let Some(effort) = self
            .reasoning_effort
            .values()
            .find(|effort| !EFFORTS.contains(&effort.as_str()))
        {
            let hint = format!("the efforts are {}", EFFORTS.join(", "));
            return Err(invalid(
                &self.id,
                format!("reasoningEffort: `{effort}` is not an effort"),
                &hint,
            ));
        }
        for candidate in &mut candidates {
            if let Some(model) = self.model.get(&candidate.runtime) {
                candidate.model = Some(full_name(model).to_owned());
            }
            if let Some(effort) = self.reasoning_effort.get(&candidate.runtime) {
                candidate.effort = Some(effort.clone());
            }
        }
        Ok(candidates)
    }

    fn access(&self) -> Result<Access, Refusal> {
        let Some(workspace) = &self.capabilities.workspace else {
            return Ok(Access::Read);
        };
        if !workspace.write_roots.is_empty() {
            let problem =
                "capabilities.workspace.writeRoots: a custom role cannot write".to_owned();
            return Err(invalid(
                &self.id,
                problem,
                "leave it empty; every edit goes through worker",
            ));
        }
        match workspace.read_roots.as_deref() {
            Some([]) => Ok(Access::Hidden),
            // Nothing could enforce a narrower root, so it is refused and not ignored.
            Some(roots) if !roots.iter().any(|root| root == "." || root == "./") => Err(refusal(
                "WORKSPACE_NOT_GRANTED",
                format!(
                    "{} may read only {}, and not the workspace",
                    self.id,
                    roots.join(", ")
                ),
                r#"set capabilities.workspace.readRoots to ["."], or to [] for no access"#,
            )),
            _ => Ok(Access::Read),
        }
    }

    fn tools(&self, names: &[String]) -> Result<Vec<Tool>, Refusal> {
        let mut tools = Vec::new();
        for name in names {
            let tool = match name.to_lowercase().as_str() {
                "read" | "glob" | "grep" | "skill" => Tool::Read,
                "bash" | "shell" => Tool::Shell,
                "websearch" | "webfetch" | "web" => Tool::Web,
                _ => {
                    let hint =
                        "a custom role may have Read, Glob, Grep, Bash, WebSearch and WebFetch";
                    return Err(invalid(
                        &self.id,
                        format!("`{name}` is not one of main's tools"),
                        hint,
                    ));
                }
            };
            if !tools.contains(&tool) {
                tools.push(tool);
            }
        }
        Ok(tools)
    }

    /// The host refuses another role's private area, for this router as for any other.
    fn memory(&self) -> Result<Vec<MemoryGrant>, Refusal> {
        let Memory { read, write } = &self.capabilities.memory;
        let own = private_memory(&self.id);
        let mut grants = Vec::new();
        for (scopes, writable) in [(read, false), (write, true)] {
            for scope in scopes {
                let path = match scope.split([':', '/']).collect::<Vec<_>>()[..] {
                    ["project" | "projects", "*"] | ["projects"] => "projects".to_owned(),
                    ["project"] => "projects/{project}".to_owned(),
                    ["project" | "projects", "*", ref rest @ ..] => {
                        format!("projects/{{project}}/{}", rest.join("/"))
                    }
                    ["project" | "projects", ref rest @ ..] => {
                        format!("projects/{}", rest.join("/"))
                    }
                    ["private"] => own.path.clone(),
                    ref parts => parts.join("/"),
                };
                if writable && !path.starts_with("private/") {
                    return Err(refusal(
                        "MEMORY_NOT_GRANTED",
                        format!("the custom role {} may not write `{scope}`", self.id),
                        format!("it may write only private:{}", self.id),
                    ));
                }
                if path != own.path {
                    grants.push(MemoryGrant { path, writable });
                }
            }
        }
        grants.push(own);
        Ok(grants)
    }

    fn instructions(&self) -> String {
        let Instructions {
            role,
            house_rules,
            rules,
            ..
        } = &self.instructions;
        let mut text = format!(
            "You are `{}`, called by `main` in an alp session. You cannot change the workspace or delegate.\n\nRole: {}\nPurpose: {}\n",
            self.id,
            role.trim(),
            self.purpose()
        );
        for (title, value) in [("House rules", house_rules), ("Rules", rules)] {
            let lines = sentences(value);
            if !lines.is_empty() && lines != ["none"] {
                text += &format!("\n{title}:\n- {}\n", lines.join("\n- "));
            }
        }
        match &self.output {
            Value::String(form) => text += &format!("\nThe form of your answer: {form}\n"),
            Value::Object(form)
                if form.len() > 1 || form.get("kind").is_some_and(|kind| kind != "text") =>
            {
                text += &format!("\nThe form of your answer: {}\n", self.output);
            }
            _ => {}
        }
        text
    }
}
