//! A made-up account, and its OAuth tokens.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

/// Tokens are numbered. The first access token, number 0, has expired.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub refreshes: u32,
    /// Refresh tokens that were offered after their one use.
    pub reuses: u32,
    lasting: bool,
    delay: Duration,
}

impl Account {
    /// Each refresh spends the refresh token, and issues the next.
    pub fn single_use() -> Self {
        Self::default()
    }

    /// The same, with a refresh that lasts long enough for other workers to start theirs.
    pub fn slow() -> Self {
        Self {
            delay: Duration::from_secs(3),
            ..Self::default()
        }
    }

    /// Keeps its first refresh token, as Google does.
    pub fn lasting() -> Self {
        Self {
            lasting: true,
            ..Self::default()
        }
    }

    pub fn refresh_token(&self) -> String {
        format!(
            "refresh-{}-token",
            if self.lasting { 0 } else { self.refreshes }
        )
    }

    /// A JWT, since Codex reads the expiry and the plan out of it.
    pub fn access_token(&self) -> String {
        let claims = json!({
            "exp": if self.refreshes == 0 { 1 } else { 4_000_000_000_u64 },
            "jti": self.refreshes.to_string(),
            "email": "user@example.com",
            "https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "account"},
        });
        let parts = [
            json!({"alg": "none"}).to_string(),
            claims.to_string(),
            "unsigned".into(),
        ];
        parts.map(|part| URL_SAFE_NO_PAD.encode(part)).join(".")
    }

    pub(super) fn accepts(&self, authorization: &str) -> bool {
        self.refreshes > 0 && authorization == format!("Bearer {}", self.access_token())
    }

    /// `request` is JSON or a form.
    pub(super) fn refresh(&mut self, request: &str) -> (u16, Value) {
        if !request.contains(&self.refresh_token()) {
            self.reuses += 1;
            return (400, json!({"error": "invalid_grant"}));
        }
        std::thread::sleep(self.delay);
        self.refreshes += 1;
        let tokens = json!({
            "token_type": "Bearer",
            "access_token": self.access_token(),
            "id_token": self.access_token(),
            "refresh_token": self.refresh_token(),
            "expires_in": 3600,
            "scope": "user:inference user:profile",
        });
        (200, tokens)
    }
}
