//! Lenient reading of the CLIs' JSON: a missing or mistyped field is empty, never an error.

use serde_json::Value;

/// The object on this line, if there is one.
pub fn record(line: &str) -> Option<Value> {
    let line = line.trim_start();
    line.starts_with('{')
        .then(|| serde_json::from_str(line).ok())?
}

pub trait Fields {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    /// A string, or the text in a list of content blocks.
    fn content(&self) -> String;
}

impl Fields for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn content(&self) -> String {
        if let Some(text) = self.as_str() {
            return text.to_owned();
        }
        let blocks = self.items().iter();
        let texts: Vec<_> = blocks.filter_map(|block| block["text"].as_str()).collect();
        texts.join("\n")
    }
}

/// Merges `top` into `base` recursively. Where either value is not an object, `top` wins.
pub fn merge(base: &mut Value, top: Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            for (key, value) in top {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, top) => *base = top,
    }
}

/// A copy of `source` with only these `keys`. A dotted key names a nested value.
pub fn pick(source: &Value, keys: &[&str]) -> Value {
    let mut picked = serde_json::json!({});
    for key in keys {
        let value = key.split('.').fold(source, |value, part| &value[part]);
        if !value.is_null() {
            let nest = |inner, part: &str| serde_json::json!({ part: inner });
            merge(&mut picked, key.rsplit('.').fold(value.clone(), nest));
        }
    }
    picked
}
