//! Validates a plugin's config against the JSON Schema in its manifest.

use boon::{Compiler, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;

const NAME: &str = "alp:config_schema";

/// What is wrong with `config`, if anything. Returns an error if the schema itself is invalid.
pub fn problem(schema: &Value, config: &Value) -> Result<Option<String>, String> {
    let mut compiler = Compiler::new();
    let mut schemas = Schemas::new();
    // With no loader, a `$ref` can read no file.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    let explain = |error| alp_model::text::excerpt(&format!("{error:#}"), 400);
    compiler
        .add_resource(NAME, schema.clone())
        .map_err(explain)?;
    let index = compiler.compile(NAME, &mut schemas).map_err(explain)?;
    Ok(schemas
        .validate(config, index)
        .err()
        .map(|error| first_cause(&error)))
}

/// `schema`, in which a value of the format `check-id` must be one of `checks`.
pub fn with_check_ids(schema: &Value, checks: &[String]) -> Value {
    let inner = |part: &Value| with_check_ids(part, checks);
    match schema {
        Value::Array(items) => items.iter().map(inner).collect(),
        Value::Object(keys) => {
            let mut filled: Value = keys
                .iter()
                .map(|(key, part)| (key.clone(), inner(part)))
                .collect();
            if schema["format"] == "check-id" {
                // An `enum` may not be empty.
                filled["enum"] = if checks.is_empty() {
                    vec![Value::Null].into()
                } else {
                    checks.into()
                };
            }
            filled
        }
        other => other.clone(),
    }
}

fn first_cause(error: &ValidationError) -> String {
    match (
        error.causes.first(),
        error.instance_location.to_string().trim_start_matches('/'),
    ) {
        (Some(cause), _) => first_cause(cause),
        (None, "") => error.kind.to_string(),
        (None, key) => format!("{}: {}", key.replace('/', "."), error.kind),
    }
}
