//! Each CLI, and how its user would point it at another server.

use serde_json::json;

use crate::World;

pub const KEY: &str = "dummy-key-that-opens-nothing";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cli {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Grok,
}

impl Cli {
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
            Self::Grok => "grok",
        }
    }

    pub fn model(self) -> &'static str {
        match self {
            Self::Claude => "claude-sonnet-5",
            Self::Codex => "gpt-5.6-sol",
            Self::Gemini => "gemini-3.5-flash",
            Self::Opencode => "anthropic/claude-sonnet-5",
            Self::Grok => "grok-mock",
        }
    }

    pub(super) fn install(self, world: &World) {
        let program = super::offline::install().join("bin").join(self.name());
        assert!(
            program.exists(),
            "{} is missing: run scripts/test",
            program.display()
        );
        std::os::unix::fs::symlink(program, world.bin.join(self.name())).unwrap();
    }

    /// Through the CLI's own settings files, which alp has to carry over.
    pub(super) fn use_key(self, world: &mut World, url: &str) {
        let (path, settings) = match self {
            Self::Claude => (
                ".claude/settings.json",
                json!({"env": {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY}}).to_string(),
            ),
            Self::Codex => {
                world.set("MOCK_KEY", KEY);
                let provider =
                    format!("name = 'mock'\nbase_url = '{url}/v1'\nenv_key = 'MOCK_KEY'\n");
                (
                    ".codex/config.toml",
                    format!("model_provider = 'mock'\n[model_providers.mock]\n{provider}"),
                )
            }
            Self::Gemini => (
                ".gemini/.env",
                format!("GEMINI_API_KEY={KEY}\nGOOGLE_GEMINI_BASE_URL={url}\n"),
            ),
            Self::Opencode => {
                world.write(world.home.join(".config/opencode/key"), KEY);
                let options = json!({"baseURL": format!("{url}/v1"), "apiKey": "{file:key}"});
                let settings = json!({"provider": {"anthropic": {"options": options}}});
                (".config/opencode/opencode.json", settings.to_string())
            }
            Self::Grok => {
                world.set("XAI_API_KEY", KEY);
                // It would spend seconds on reaching its own servers first.
                let endpoints = format!(
                    "xai_api_base_url = '{url}/own'\ncli_chat_proxy_base_url = '{url}/own'\n"
                );
                let model = format!(
                    "model = 'grok-mock'\nbase_url = '{url}/v1'\napi_backend = 'messages'\nenv_key = 'XAI_API_KEY'\n"
                );
                (
                    ".grok/config.toml",
                    format!("[endpoints]\n{endpoints}[model.grok-mock]\n{model}"),
                )
            }
        };
        world.write(world.home.join(path), settings);
    }
}
