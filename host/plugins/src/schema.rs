//! Holding a config to its manifest's JSON Schema.

use boon::{Compiler, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;

const NAME: &str = "alp:config_schema";

/// What is wrong with `config`. An error means that the schema itself is.
pub fn problem(schema: &Value, config: &Value) -> Result<Option<String>, String> {
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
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
