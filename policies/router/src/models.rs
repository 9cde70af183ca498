//! The models, and each one's equivalent on the other runtimes.

use alp_sdk::router::Candidate;

pub const MODES: [&str; 5] = ["low", "medium", "high", "ultra", "puck"];
pub const DEFAULT_MODE: &str = "medium";
pub const EFFORTS: [&str; 6] = ["low", "medium", "high", "xhigh", "max", "ultra"];

/// Models of about equal strength. Gemini's are its CLI's own aliases, which follow new releases.
const TIERS: [[&str; 3]; 4] = [
    ["claude-haiku-4-5", "gpt-5.6-luna", "flash"],
    ["claude-sonnet-5", "gpt-5.6-terra", "flash"],
    ["claude-opus-5", "gpt-5.6-sol", "pro"],
    ["claude-fable-5-1", "gpt-6-astra", "pro"],
];
const TIER_RUNTIMES: [&str; 3] = ["claude", "codex", "gemini"];
/// The runtime that is tried last. It serves many providers, so it runs the user's own default model.
const LAST_RESORT: &str = "opencode";

/// A model's short name, and an effort.
#[derive(Clone, Copy)]
pub struct Seat(pub &'static str, pub &'static str);

/// `opus` gives `claude-opus-5`; any other name stays.
pub fn full_name(model: &str) -> &str {
    let short = |full: &&&str| {
        let mut parts = full.split('-').skip(1);
        parts.any(|part| part == model && part.chars().all(char::is_alphabetic))
    };
    TIERS
        .iter()
        .flatten()
        .find(short)
        .map_or(model, |full| full)
}

/// The runtime that a model's name implies.
pub fn runtime_of(model: &str) -> Option<&'static str> {
    if model.contains('/') {
        return Some(LAST_RESORT);
    }
    match model.split('-').next()? {
        "claude" => Some("claude"),
        "gpt" | "codex" | "o3" | "o4" => Some("codex"),
        "gemini" | "pro" | "flash" => Some("gemini"),
        "grok" => Some("grok"),
        _ => None,
    }
}

impl Seat {
    /// This model, then its nearest equivalent on each other runtime.
    pub fn candidates(self) -> Vec<Candidate> {
        let Self(model, effort) = self;
        let model = full_name(model);
        let candidate = |runtime: &str, model: Option<&str>| Candidate {
            runtime: runtime.to_owned(),
            model: model.map(str::to_owned),
            effort: Some(effort.to_owned()),
            pinned: false,
        };
        let tier = TIERS.iter().find(|tier| tier.contains(&model));
        let equals = tier.into_iter().flatten().zip(TIER_RUNTIMES);
        let (own, others): (Vec<_>, Vec<_>) = equals.partition(|(equal, _)| **equal == model);
        let known = own
            .into_iter()
            .chain(others)
            .map(|(model, runtime)| candidate(runtime, Some(model)));
        known.chain([candidate(LAST_RESORT, None)]).collect()
    }
}
