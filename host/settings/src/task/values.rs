//! Scalars with a rule of their own.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};

const TEN_YEARS: f64 = 10.0 * 365.0 * 86_400.0;

/// Any scalar as it was typed, and not blank.
#[derive(Clone, Debug, PartialEq, serde::Serialize, JsonSchema)]
#[schemars(extend("type" = ["string", "number", "boolean"], "minLength" = 1), description = "")]
pub struct Text(pub String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct NotBlank;
        impl Visitor<'_> for NotBlank {
            type Value = Text;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("text")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Text, E> {
                let is_text = !text.trim().is_empty() && !text.contains('\0');
                is_text
                    .then(|| Text(text.to_owned()))
                    .ok_or_else(|| E::custom("must be text"))
            }
        }
        input.deserialize_string(NotBlank)
    }
}

/// A time limit. None is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(extend("minimum" = 0), description = "")]
pub struct Seconds(f64);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        let is_time = seconds.is_finite() && seconds >= 0.0;
        is_time
            .then_some(Self(seconds.min(TEN_YEARS)))
            .ok_or("must be a number of seconds, or 0 for no limit")
    }
}

impl Seconds {
    pub const TEN_MINUTES: Self = Self(600.0);
    pub const HALF_AN_HOUR: Self = Self(1800.0);
    pub const TWO_HOURS: Self = Self(7200.0);

    pub fn limit(self) -> Option<Duration> {
        Some(Duration::from_secs_f64(self.0)).filter(|limit| !limit.is_zero())
    }
}

/// An unquoted whole number of seconds, from 1.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "serde_json::Value")]
#[schemars(with = "std::num::NonZeroU64", description = "")]
pub struct Positive(pub Seconds);

impl TryFrom<serde_json::Value> for Positive {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        let whole = value
            .as_u64()
            .filter(|whole| *whole > 0)
            .ok_or("must be a whole number from 1")?;
        (whole as f64).try_into().map(Self)
    }
}

/// Which probes test that a pass is real: `true`, `false`, or a list of names.
#[derive(Clone, Debug, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(try_from = "serde_json::Value")]
#[schemars(with = "serde_json::Value", extend("type" = ["boolean", "array", "string"], "items" = {"enum": Probes::ALL}))]
pub struct Probes(Vec<String>);

impl Probes {
    const ALL: [&str; 4] = ["base-tests", "reverted", "canary", "inventory"];

    pub(super) fn and(mut self, more: Option<Self>) -> Self {
        for name in more.into_iter().flat_map(|more| more.0) {
            if !self.0.contains(&name) {
                self.0.push(name);
            }
        }
        self
    }
}

impl From<Probes> for Vec<String> {
    fn from(Probes(names): Probes) -> Self {
        names
    }
}

impl Default for Probes {
    fn default() -> Self {
        Self(Self::ALL.map(str::to_owned).into())
    }
}

impl TryFrom<serde_json::Value> for Probes {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let name = |item: &serde_json::Value| {
            Some(item.as_str()?.to_lowercase().replace('_', "-"))
                .filter(|name| Self::ALL.contains(&name.as_str()))
        };
        match &value {
            serde_json::Value::Bool(true) => Some(Self::default()),
            serde_json::Value::Bool(false) => Some(Self(Vec::new())),
            serde_json::Value::Array(items) => {
                items.iter().map(name).collect::<Option<_>>().map(Self)
            }
            one => name(one).map(|name| Self(vec![name])),
        }
        .ok_or_else(|| format!("must be true, false, or a list of {}", Self::ALL.join(", ")))
    }
}

/// A value of the model's that a schema knows only as JSON of this shape.
macro_rules! written_as {
    ($(#[$about:meta])* $name:ident($inner:ty), $($schema:tt)*) => {
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
        #[schemars(extend($($schema)*), description = "", inline)]
        pub struct $name(#[schemars(with = "serde_json::Value")] pub $inner);
    };
}

written_as!(Host(alp_model::network::HostPattern), "type" = "string");
written_as!(
    Money(alp_model::cost::Dollars),
    "type" = "number",
    "minimum" = 0
);
written_as!(
    NetworkMode(alp_model::network::Network),
    "enum" = ["closed", "open"]
);

/// A server that each sandbox starts for itself.
#[derive(Clone, Debug, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `run` and `ready`")]
pub struct Service {
    /// A command that starts it
    pub run: Text,
    /// A command that exits 0 once it answers
    pub ready: Text,
}

/// Whether a retry is a new conversation.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Retry {
    Continue,
    Fresh,
}

/// Bytes, or a number with a unit, such as `512M` or `4 GiB`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(try_from = "serde_json::Value")]
#[schemars(with = "serde_json::Value", extend("type" = ["string", "integer"]))]
pub struct Size(pub u64);

impl TryFrom<serde_json::Value> for Size {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        let text = value.as_str().map_or(value.to_string(), str::to_lowercase);
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let power = ["", "k", "m", "g", "t"]
            .iter()
            .position(|known| *known == unit.trim_end_matches('b').trim_end_matches('i'));
        let bytes = power
            .zip(number.trim().parse::<f64>().ok())
            .map(|(power, number)| (number * 1024f64.powi(power as i32)) as u64);
        bytes
            .filter(|bytes| *bytes >= 1 << 20)
            .map(Self)
            .ok_or("must be a size from 1M, with its unit, such as `512M` or `4G`")
    }
}

/// What the worker, and each check, may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub memory: Option<Size>,
    /// Threads count too
    pub processes: Option<std::num::NonZeroU64>,
    pub disk: Option<Size>,
}
