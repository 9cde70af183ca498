//! A project's own roles. They are read-only, are called by `main`, and cannot delegate. The host has validated the file.

use std::collections::BTreeMap;

use alp_sdk::router::{Candidate, CustomRole, Refusal, Role, WorkflowStep};
use alp_sdk::{Access, MemoryGrant, Tool};
use serde::Deserialize;

use crate::models::full_name;
use crate::refusal;

const HOUSE_RULES: [(&str, &str); 3] = [
    ("none", ""),
    (
        "code-native",
        "- Read the code before you speak of it, and cite `path:line`. Keep what you verified apart from what you suppose.\n",
    ),
    (
        "craft",
        "- Stay within the task. State your assumptions, and prefer the simplest answer that holds.\n",
    ),
];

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
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Instructions {
    role: String,
    purpose: String,
    house_rules: Option<String>,
    rules: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Capabilities {
    tools: Vec<String>,
    memory: Memory,
    workspace: Workspace,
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
    read_roots: Vec<String>,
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

impl Custom {
    pub fn parse(role: &CustomRole) -> Result<Self, Refusal> {
        let parsed = serde_json::from_str(&role.definition);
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
            instructions: self.instructions()?,
            may_call: Vec::new(),
            memory: self.memory()?,
            workflow: steps.collect::<Result<_, _>>()?,
        })
    }

    /// The worker's runtimes, with this role's own model and effort where it names them.
    pub fn candidates(&self, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
        for candidate in &mut candidates {
            if let Some(model) = self.model.get(&candidate.runtime) {
                candidate.model = Some(full_name(model).to_owned());
            }
            if let Some(effort) = self.reasoning_effort.get(&candidate.runtime) {
                candidate.effort = Some(effort.clone());
            }
        }
        candidates
    }

    fn access(&self) -> Result<Access, Refusal> {
        let workspace = &self.capabilities.workspace;
        match workspace.read_roots.as_slice() {
            [] => Ok(Access::Hidden),
            // alp cannot limit reading to a part of the workspace, so refuse such a root instead of ignoring it.
            roots if !roots.iter().any(|root| root == "." || root == "./") => Err(refusal(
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

    /// The role's memory grants. The host itself refuses a grant of another role's private area, whichever router gives it.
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

    fn instructions(&self) -> Result<String, Refusal> {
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
        for name in house_rules
            .iter()
            .flat_map(|names| names.split('+'))
            .map(str::trim)
        {
            let Some((_, rule)) = HOUSE_RULES.iter().find(|(known, _)| *known == name) else {
                let problem = format!("instructions.houseRules: there is no set `{name}`");
                return Err(invalid(
                    &self.id,
                    problem,
                    "use none, code-native, craft or code-native+craft; your own go in `rules`",
                ));
            };
            text += rule;
        }
        text.extend(rules.iter().map(|rule| format!("- {rule}\n")));
        Ok(text)
    }
}

/// The memory area that only this role sees. A built-in role has one too.
pub fn private_memory(role: &str) -> MemoryGrant {
    MemoryGrant {
        path: format!("private/{role}"),
        writable: true,
    }
}
