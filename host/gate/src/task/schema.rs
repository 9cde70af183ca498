//! JSON Schemas for editors, from the table that validation uses.

use serde_json::{Map, Value, json};

use super::keys::{CHAIN_SPEC, Shape, TASK, Table};
use super::shapes::FREE_PREFIX;

pub fn task_schema() -> Value {
    document("alp gate task", &TASK)
}

pub fn chain_schema() -> Value {
    document("alp gate chain spec", &CHAIN_SPEC)
}

fn document(title: &str, table: &Table) -> Value {
    let mut schema =
        json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "title": title});
    extend(&mut schema, object(table));
    schema
}

fn extend(schema: &mut Value, more: Value) {
    if let (Value::Object(schema), Value::Object(more)) = (schema, more) {
        schema.extend(more);
    }
}

fn object(table: &Table) -> Value {
    let mut properties = Map::new();
    for key in table.keys {
        let mut property = json!({"description": key.about});
        extend(&mut property, shape(key.shape));
        if !table.required.contains(&key.name) {
            allow_null(&mut property);
        }
        properties.insert(key.name.to_owned(), property);
    }
    json!({
        "type": "object",
        "required": table.required,
        "properties": properties,
        "patternProperties": {format!("^{FREE_PREFIX}"): true},
        "additionalProperties": false,
    })
}

fn allow_null(schema: &mut Value) {
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.push(Value::Null);
    }
    match schema.get_mut("type") {
        Some(Value::Array(types)) => types.push("null".into()),
        Some(single) => *single = json!([single, "null"]),
        None => {}
    }
}

fn shape(shape: Shape) -> Value {
    // Any scalar is text as it was typed.
    let scalar = json!(["string", "number", "boolean"]);
    match shape {
        Shape::Text => json!({"type": scalar, "minLength": 1}),
        Shape::OptionalText => json!({"type": scalar}),
        Shape::Count => json!({"type": "integer", "minimum": 0}),
        Shape::Seconds => json!({"type": "number", "minimum": 0}),
        Shape::Positive => json!({"type": "integer", "minimum": 1}),
        Shape::Flag => json!({"type": "boolean"}),
        Shape::Choice(choices) => json!({"enum": choices}),
        Shape::Texts => json!({"type": ["string", "array"], "items": {"type": scalar}}),
        Shape::Map(table) => object(table),
        Shape::List(table) => json!({"type": "array", "items": object(table)}),
        Shape::Anything => json!({}),
    }
}
