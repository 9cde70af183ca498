//! The interface `conversing` of `wit/runtime-adapter.wit`, which documents it.

use super::Usage;

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct Situation {
        pub conversation: Option<String>,
        #[component(name = "cli-version")]
        pub cli_version: Option<String>,
        #[component(name = "allows-asks")]
        pub allows_asks: bool,
        #[component(name = "user-setup")]
        pub user_setup: bool,
        #[component(name = "trusted-setup")]
        pub trusted_setup: Option<String>,
    }
}

enumeration! {
    pub enum Place {
        #[component(name = "machine")]
        Machine,
        #[component(name = "project")]
        Project,
        #[component(name = "trusted")]
        Trusted,
    }
}

variant! {
    pub enum Secret {
        #[component(name = "text")]
        Text(String),
        #[component(name = "variable")]
        Variable(String),
    }
}

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct Endpoint {
        pub url: String,
        pub key: Option<Secret>,
        pub header: String,
    }
}

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct ModelUsage {
        pub model: String,
        pub usage: Usage,
    }
}

variant! {
    pub enum Report {
        #[component(name = "endpoint")]
        Endpoint(Endpoint),
        #[component(name = "holds-login")]
        HoldsLogin(bool),
        #[component(name = "keep")]
        Keep(String),
        #[component(name = "left-out-of-user")]
        LeftOutOfUser(String),
        #[component(name = "left-out-of-project")]
        LeftOutOfProject(String),
        #[component(name = "write")]
        Write(String),
        #[component(name = "close")]
        Close,
        #[component(name = "conversation")]
        Conversation(String),
        #[component(name = "model-usage")]
        ModelUsage(ModelUsage),
        #[component(name = "cost")]
        Cost(f64),
        #[component(name = "conversation-cost")]
        ConversationCost(f64),
        #[component(name = "limit-ends-at")]
        LimitEndsAt(u64),
        #[component(name = "limit-ends-in")]
        LimitEndsIn(u64),
    }
}

enumeration! {
    pub enum Interruption {
        #[component(name = "outage")]
        Outage,
        #[component(name = "out-of-tokens")]
        OutOfTokens,
        #[component(name = "out-of-turns")]
        OutOfTurns,
        #[component(name = "refused")]
        Refused,
        #[component(name = "other")]
        Other,
    }
}

/// The host's answers to an adapter's questions about its run, the machine and the project.
pub trait AdapterHost: Send + Sync {
    fn situation(&self) -> Situation;
    fn read(&self, place: Place, path: &str) -> Option<String>;
    fn entries(&self, place: Place, path: &str) -> Vec<String>;
    fn rules(&self, path: &str) -> Vec<String>;
    fn nested(&self, name: &str) -> Vec<String>;
    fn placeholder(&self, key: &str) -> String;
}
