//! What the doctor found.

use std::fmt::Display;

use alp_model::Error;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::output;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Worth knowing, but nothing is broken.
    Note,
    Finding,
}

#[derive(Serialize, Deserialize)]
pub struct Check {
    area: String,
    status: Status,
    message: String,
    cure: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Report(Vec<Check>);

impl Report {
    pub fn ok(&mut self, area: &'static str, message: impl Display) {
        self.0.push(Check {
            area: area.to_owned(),
            status: Status::Ok,
            message: message.to_string(),
            cure: None,
        });
    }

    pub fn add(
        &mut self,
        status: Status,
        area: &'static str,
        message: impl Display,
        cure: impl Display,
    ) {
        let message = message.to_string();
        let cure = Some(cure.to_string());
        self.0.push(Check {
            area: area.to_owned(),
            status,
            message,
            cure,
        });
    }

    /// The value, or else `None` and a finding. One fault met twice is reported once.
    pub fn attempt<T>(&mut self, area: &'static str, result: Result<T>) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => Error::of(error.as_ref()),
        };
        if self
            .0
            .iter()
            .all(|check| check.message != error.to_string())
        {
            let general = format!("look up {} in the manual's list of errors", error.code);
            self.add(
                Status::Finding,
                area,
                &error,
                error.hint.as_ref().unwrap_or(&general),
            );
        }
        None
    }

    pub fn findings(&self) -> usize {
        self.0
            .iter()
            .filter(|check| check.status == Status::Finding)
            .count()
    }

    pub fn print(&self) -> Result<()> {
        for Check {
            area,
            status,
            message,
            cure,
        } in &self.0
        {
            let status = match status {
                Status::Ok => "ok",
                Status::Note => "note",
                Status::Finding => "FINDING",
            };
            let indent = format!("\n{:20}", "");
            let mut text = format!("{status:9}{area:11}{}", message.replace('\n', &indent));
            if let Some(cure) = cure {
                text += &format!("\ncure: {cure}").replace('\n', &indent);
            }
            output::page(text)?;
        }
        match self.findings() {
            0 => output::line("\nHealthy."),
            1 => output::line("\n1 finding."),
            count => output::line(format!("\n{count} findings.")),
        }
    }
}
