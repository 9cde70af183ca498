//! One table gives a tool's schema and turns a call into a command line, so the two cannot differ.

use alp_model::{Code, Error};
use rmcp::model::{JsonObject, ToolAnnotations};
use serde_json::{Value, json};

pub struct Tool {
    pub name: &'static str,
    pub about: &'static str,
    pub command: &'static [&'static str],
    pub fields: &'static [Field],
    pub read_only: bool,
}

pub struct Field {
    pub name: &'static str,
    pub kind: Kind,
    pub about: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Required, and given in the order of the table.
    Operand,
    /// Required. It goes to stdin, which has no limit on size.
    Stdin,
    Text(&'static str),
    Texts(&'static str),
    Count(&'static str),
    Switch(&'static str),
}

pub struct Invocation {
    pub arguments: Vec<String>,
    pub stdin: String,
}

impl Field {
    fn is_required(&self) -> bool {
        matches!(self.kind, Kind::Operand | Kind::Stdin)
    }

    fn schema(&self) -> Value {
        let mut schema = match self.kind {
            Kind::Operand | Kind::Stdin | Kind::Text(_) => json!({ "type": "string" }),
            Kind::Texts(_) => json!({ "type": "array", "items": { "type": "string" } }),
            Kind::Count(_) => json!({ "type": "integer", "minimum": 1 }),
            Kind::Switch(_) => json!({ "type": "boolean" }),
        };
        schema["description"] = self.about.into();
        schema
    }

    /// None if the value is not of this field's kind.
    fn add(&self, value: &Value, call: &mut Invocation) -> Option<()> {
        let arguments = &mut call.arguments;
        match self.kind {
            // Refuse an operand that starts with `-`: it could be read as a flag, such as the one that turns the sandbox off.
            Kind::Operand => arguments.push(
                value
                    .as_str()
                    .filter(|text| !text.starts_with('-'))?
                    .to_owned(),
            ),
            Kind::Stdin => call.stdin = value.as_str()?.to_owned(),
            Kind::Text(flag) => arguments.push(format!("{flag}={}", value.as_str()?)),
            Kind::Texts(flag) => {
                for item in value
                    .as_array()
                    .map_or(std::slice::from_ref(value), Vec::as_slice)
                {
                    arguments.push(format!("{flag}={}", item.as_str()?));
                }
            }
            Kind::Count(flag) => arguments.push(format!("{flag}={}", value.as_u64()?)),
            Kind::Switch(flag) => arguments.extend(value.as_bool()?.then(|| flag.to_owned())),
        }
        Some(())
    }

    fn expectation(&self) -> &'static str {
        match self.kind {
            Kind::Operand => "a string that does not start with `-`",
            Kind::Stdin | Kind::Text(_) => "a string",
            Kind::Texts(_) => "a list of strings",
            Kind::Count(_) => "a positive whole number",
            Kind::Switch(_) => "true or false",
        }
    }
}

impl Tool {
    pub fn describe(&self) -> rmcp::model::Tool {
        let properties: JsonObject = self
            .fields
            .iter()
            .map(|field| (field.name.to_owned(), field.schema()))
            .collect();
        let required = self
            .fields
            .iter()
            .filter(|field| field.is_required())
            .map(|field| field.name);
        let schema = JsonObject::from_iter([
            ("type".to_owned(), json!("object")),
            ("properties".to_owned(), properties.into()),
            ("required".to_owned(), required.collect()),
            ("additionalProperties".to_owned(), json!(false)),
        ]);
        rmcp::model::Tool::new(self.name, self.about, schema)
            .annotate(ToolAnnotations::new().read_only(self.read_only))
    }

    pub fn invocation(&self, given: &JsonObject) -> Result<Invocation, Error> {
        let names: Vec<_> = self.fields.iter().map(|field| field.name).collect();
        let usage = |problem| {
            Error::new(Code::Usage, problem).hint(format!(
                "{} takes {}",
                self.name,
                names.join(", ")
            ))
        };
        if let Some(unknown) = given.keys().find(|name| !names.contains(&name.as_str())) {
            return Err(usage(format!("there is no argument `{unknown}`")));
        }
        let arguments = self.command.iter().map(|&word| word.to_owned()).collect();
        let mut call = Invocation {
            arguments,
            stdin: String::new(),
        };
        for field in self.fields {
            let value = given.get(field.name).unwrap_or(&Value::Null);
            if (field.is_required() || !value.is_null()) && field.add(value, &mut call).is_none() {
                return Err(usage(format!(
                    "`{}` must be {}",
                    field.name,
                    field.expectation()
                )));
            }
        }
        if self.fields.iter().any(|field| field.kind == Kind::Stdin) {
            call.arguments.extend(["--", "-"].map(String::from));
        }
        Ok(call)
    }
}
