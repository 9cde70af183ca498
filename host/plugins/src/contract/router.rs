//! The types of `wit/router.wit`, which documents them.

use super::{Access, MemoryGrant, Tool};

record! {
    pub struct SettingsLayer {
        pub file: String,
        #[serde(with = "super::embedded_json")]
        pub content: String,
    }
}

record! {
    pub struct CustomRole {
        pub id: String,
        #[serde(with = "super::embedded_json")]
        pub definition: String,
    }
}

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct RouteRequest {
        pub caller: Option<String>,
        pub role: String,
        pub mode: Option<String>,
        pub task: String,
        pub objective: Option<String>,
        pub verification: Option<String>,
        pub workspace: String,
        #[component(name = "write-scope")]
        pub write_scope: Vec<String>,
        #[component(name = "exclude-scope")]
        pub exclude_scope: Vec<String>,
        #[component(name = "required-evidence")]
        pub required_evidence: Vec<String>,
        pub settings: Vec<SettingsLayer>,
        #[component(name = "custom-roles")]
        pub custom_roles: Vec<CustomRole>,
        #[serde(with = "super::embedded_json")]
        pub config: String,
    }
}

record! {
    pub struct WorkflowStep {
        pub name: String,
        #[serde(default)]
        pub tools: Vec<Tool>,
    }
}

record! {
    pub struct Role {
        pub name: String,
        pub purpose: String,
        pub access: Access,
        #[serde(default)]
        pub tools: Vec<Tool>,
        pub instructions: String,
        #[component(name = "may-call")]
        #[serde(default)]
        pub may_call: Vec<String>,
        #[serde(default)]
        pub memory: Vec<MemoryGrant>,
        #[serde(default)]
        pub workflow: Vec<WorkflowStep>,
    }
}

record! {
    pub struct Candidate {
        pub runtime: String,
        pub model: Option<String>,
        pub effort: Option<String>,
        #[serde(default)]
        pub pinned: bool,
    }
}

record! {
    pub struct Grant {
        pub role: Role,
        #[serde(default)]
        pub candidates: Vec<Candidate>,
        pub mode: String,
        #[serde(default)]
        pub modes: Vec<String>,
        #[component(name = "exclude-scope")]
        #[serde(default)]
        pub exclude_scope: Vec<String>,
    }
}

record! {
    pub struct Refusal {
        pub code: String,
        pub message: String,
        pub hint: Option<String>,
    }
}

impl From<Refusal> for alp_model::Error {
    fn from(refusal: Refusal) -> Self {
        Self {
            code: refusal.code.into(),
            message: refusal.message,
            hint: refusal.hint,
        }
    }
}

variant! {
    pub enum Decision {
        #[component(name = "allow")]
        Allow(Grant),
        #[component(name = "refuse")]
        Refuse(Refusal),
    }
}

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct Figures {
        pub executor: String,
        pub model: Option<String>,
        pub attempts: u32,
        pub passes: u32,
        pub seconds: f64,
        #[component(name = "cost-usd")]
        pub cost_usd: Option<f64>,
    }
}

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct Circumstances {
        pub attempt: u32,
        #[component(name = "last-worker")]
        pub last_worker: Option<String>,
        #[component(name = "last-failure")]
        pub last_failure: Option<String>,
        pub installed: Vec<String>,
        #[component(name = "usd-left")]
        pub usd_left: Option<f64>,
        pub stats: Vec<Figures>,
    }
}
