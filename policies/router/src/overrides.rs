//! `modes.<mode|"*">.<role>` in the settings.

use alp_sdk::router::{Candidate, Refusal, RouteRequest};
use serde_json::{Map, Value};

use crate::models::{EFFORTS, MODES, full_name, runtime_of};
use crate::refusal;
use crate::roles::{BUILTINS, Builtin};

const ANY_MODE: &str = "*";
const SHAPE: &str = r#"write, for example, {"modes": {"*": {"worker": {"model": "claude-opus-5", "reasoningEffort": "high"}}}}"#;

#[derive(Default)]
pub struct Override {
    model: Option<(String, Place)>,
    effort: Option<String>,
    runtime: Option<String>,
}

/// A key in a settings file.
#[derive(Clone)]
struct Place(String);

impl Place {
    fn at(&self, key: &str) -> Self {
        Self(format!("{}.{key}", self.0))
    }

    fn invalid(&self, problem: &str, hint: impl Into<String>) -> Refusal {
        refusal("INVALID_SETTINGS", format!("{}: {problem}", self.0), hint)
    }

    fn object<'a>(&self, value: &'a Value) -> Result<&'a Map<String, Value>, Refusal> {
        value
            .as_object()
            .ok_or_else(|| self.invalid("must be an object", SHAPE))
    }
}

/// Refuses a name that is one typo away from a built-in role. Other unknown names may be another project's custom roles.
fn refuse_misspelling(role: &str, request: &RouteRequest, place: &Place) -> Result<(), Refusal> {
    let near =
        |known: &&str| *known != role && strsim::osa_distance(known, &role.to_lowercase()) <= 1;
    match BUILTINS.iter().map(|builtin| builtin.name).find(near) {
        Some(meant) if !request.custom_roles.iter().any(|custom| custom.id == role) => {
            Err(place.invalid("there is no such role", format!("did you mean `{meant}`?")))
        }
        _ => Ok(()),
    }
}

impl Override {
    /// The merged override for `role` in `mode`. Validates every entry, so that a mistake shows before its mode is used.
    pub fn read(request: &RouteRequest, mode: &str, role: &str) -> Result<Self, Refusal> {
        let mut merged = Self::default();
        for layer in &request.settings {
            let place = Place(format!("{}: modes", layer.file));
            let content: Value = serde_json::from_str(&layer.content)
                .map_err(|error| place.invalid(&error.to_string(), SHAPE))?;
            let Some(modes) = content.get("modes") else {
                continue;
            };
            let (general, specific): (Vec<_>, Vec<_>) = place
                .object(modes)?
                .iter()
                .partition(|(name, _)| *name == ANY_MODE);
            for (name, roles) in general.into_iter().chain(specific) {
                let place = place.at(name);
                if name != ANY_MODE && !MODES.contains(&name.as_str()) {
                    let hint = format!("use \"*\" or one of {}", MODES.join(", "));
                    return Err(place.invalid("there is no such mode", hint));
                }
                for (whose, entry) in place.object(roles)? {
                    refuse_misspelling(whose, request, &place.at(whose))?;
                    let entry = Self::parse(entry, whose, &place.at(whose))?;
                    if whose == role && (name == ANY_MODE || name == mode) {
                        merged.absorb(entry);
                    }
                }
            }
        }
        Ok(merged)
    }

    fn parse(entry: &Value, role: &str, place: &Place) -> Result<Self, Refusal> {
        let mut parsed = Self::default();
        for (key, value) in place.object(entry)? {
            let place = place.at(key);
            let text = value
                .as_str()
                .map(str::trim)
                .filter(|text| !text.is_empty());
            let text = text.ok_or_else(|| place.invalid("must be a name", SHAPE))?;
            match key.as_str() {
                "model" => parsed.model = Some((full_name(text).to_owned(), place)),
                "runtime" => parsed.runtime = Some(text.to_owned()),
                "reasoningEffort" if EFFORTS.contains(&text) => {
                    parsed.effort = Some(text.to_owned())
                }
                "reasoningEffort" => {
                    let hint = format!("the efforts are {}", EFFORTS.join(", "));
                    return Err(place.invalid(&format!("`{text}` is not an effort"), hint));
                }
                _ => {
                    return Err(place.invalid(
                        "unknown key",
                        "the keys are model, reasoningEffort and runtime",
                    ));
                }
            }
        }
        let complete = parsed.model.is_some() && parsed.effort.is_some();
        if Builtin::named(role).is_none() && !complete && parsed.runtime.is_none() {
            return Err(place.invalid(
                "not a built-in role, and a custom role needs both model and reasoningEffort",
                "check the role's name, or give both",
            ));
        }
        Ok(parsed)
    }

    fn implied_runtime(&self) -> Option<&'static str> {
        runtime_of(&self.model.as_ref()?.0)
    }

    /// Merges `later` in, field by field. A later model drops an earlier runtime that cannot run it, and the other way round.
    fn absorb(&mut self, later: Self) {
        let clash = |named: Option<&str>, implied: Option<&str>| {
            let built_in =
                |name: &&str| ["claude", "codex", "gemini", "grok", "opencode"].contains(name);
            named
                .filter(built_in)
                .zip(implied)
                .is_some_and(|(named, implied)| named != implied)
        };
        if clash(self.runtime.as_deref(), later.implied_runtime()) {
            self.runtime = None;
        }
        if clash(later.runtime.as_deref(), self.implied_runtime()) {
            self.model = None;
        }
        self.model = later.model.or(self.model.take());
        self.effort = later.effort.or(self.effort.take());
        self.runtime = later.runtime.or(self.runtime.take());
    }

    /// Applies the override to `defaults`. If the user named a model or a runtime, that becomes the only candidate.
    pub fn apply(&self, mut defaults: Vec<Candidate>) -> Result<Vec<Candidate>, Refusal> {
        for candidate in &mut defaults {
            candidate.effort = self.effort.clone().or(candidate.effort.take());
        }
        let runtime = match (
            self.runtime.as_deref().or(self.implied_runtime()),
            &self.model,
        ) {
            (Some(runtime), _) => runtime,
            (None, None) => return Ok(defaults),
            (None, Some((model, place))) => {
                return Err(place.invalid(
                    &format!("the name `{model}` does not tell which runtime serves it"),
                    r#"add "runtime" beside it, such as "claude" or "codex""#,
                ));
            }
        };
        let usual = defaults
            .iter()
            .find(|candidate| candidate.runtime == runtime);
        let model = self.model.as_ref().map(|(model, _)| model.clone());
        Ok(vec![Candidate {
            runtime: runtime.to_owned(),
            model: model.or_else(|| usual?.model.clone()),
            effort: usual
                .or(defaults.first())
                .and_then(|candidate| candidate.effort.clone()),
            pinned: true,
        }])
    }
}
