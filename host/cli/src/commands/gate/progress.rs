//! A run's events: warnings always, and on a terminal what is happening now.

use std::cell::Cell;
use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use alp_gate::Event;
use alp_model::criterion::CriterionVerdict;
use alp_model::text::{excerpt, path_to_text};
use alp_report::duration;
use anyhow::Result;
use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use crate::output;
use crate::shared::background::{BackgroundFlags, leave_caller};

#[derive(Default)]
pub struct Progress {
    /// Only on a terminal.
    spinner: Option<ProgressBar>,
    shows_steps: bool,
    /// The criteria now running are expected to fail.
    before_work: Cell<bool>,
    detached: bool,
    json: bool,
}

impl Progress {
    pub fn new(background: &BackgroundFlags, json: bool) -> Result<Self> {
        if background.detached {
            rustix::process::setsid()?;
        }
        let live = std::io::stderr().is_terminal() && !background.detached;
        Ok(Self {
            spinner: live.then(spinner).transpose()?,
            shows_steps: live || background.progress,
            before_work: Cell::new(false),
            detached: background.detached,
            json,
        })
    }

    /// For a command that prints each result itself.
    pub fn warnings_only() -> Self {
        Self::default()
    }

    pub fn show(&self, event: Event) {
        match event {
            Event::Started(dir) => self.above(|| {
                self.announce(&dir)
                    .unwrap_or_else(|error| output::error(&error))
            }),
            Event::Created(_) | Event::Spent(_) => {}
            Event::Warning(text) => self.above(|| output::warning(text)),
            Event::Lint(line) => self.above(|| output::note(line)),
            Event::Before { task_id } => {
                self.before_work.set(true);
                self.step(
                    style(format!("{}  ·  before any work", excerpt(&task_id, 60)))
                        .for_stderr()
                        .bold(),
                );
            }
            Event::Attempt {
                hop,
                task_id,
                attempt,
                last_attempt,
                worker,
            } => {
                self.before_work.set(false);
                let worker = worker.map_or("the work as it is".to_owned(), |worker| {
                    excerpt(&worker, 60)
                });
                let title = format!(
                    "task {hop} {}  ·  attempt {attempt} of {last_attempt}  ·  {worker}",
                    excerpt(&task_id, 60)
                );
                self.step(style(title).for_stderr().bold());
                self.begin("working");
            }
            Event::Tool { name, summary } => {
                self.spinner.iter().for_each(|spinner| {
                    spinner.set_message(excerpt(&format!("{name} {summary}"), 200))
                });
            }
            Event::WorkerEnded {
                exit_code,
                duration_ms,
                error,
            } => {
                let error = error
                    .map(|code| format!("  ·  {}", excerpt(&code, 60)))
                    .unwrap_or_default();
                let line = format!(
                    "  worker ended  ·  exit {exit_code}  ·  {}{error}",
                    duration(duration_ms)
                );
                self.step(style(line).for_stderr().dim());
            }
            Event::Installing { command } => {
                self.step(
                    style(format!("  installing dependencies  ·  {command}"))
                        .for_stderr()
                        .dim(),
                );
                self.begin("installing");
            }
            Event::Merged { task_id } => self.step(
                style(format!(
                    "{}  ·  merged with the branch, which has moved",
                    excerpt(&task_id, 60)
                ))
                .for_stderr()
                .bold(),
            ),
            Event::Probing => self.begin("probing"),
            Event::CriterionStarted { id } => self.begin(&id),
            Event::CriterionEnded {
                id,
                verdict: CriterionVerdict::Fail,
                ..
            } if self.before_work.get() => {
                self.step(
                    style(format!("  {} fails, as it must", excerpt(&id, 60)))
                        .for_stderr()
                        .dim(),
                );
            }
            Event::CriterionEnded {
                id,
                verdict,
                exit_code,
                duration_ms,
            } => {
                let label = style(verdict).for_stderr();
                let label = match verdict {
                    CriterionVerdict::Pass => label.green(),
                    CriterionVerdict::Fail | CriterionVerdict::HardStop => label.red(),
                    CriterionVerdict::Error | CriterionVerdict::NeedsPerson => label.yellow(),
                    CriterionVerdict::Guidance => return,
                };
                let exit = exit_code
                    .filter(|code| *code != 0)
                    .map(|code| format!("  ·  exit {code}"));
                let time = duration_ms.map(|time| format!("  ·  {}", duration(time)));
                let details = style(exit.unwrap_or_default() + &time.unwrap_or_default())
                    .for_stderr()
                    .dim();
                self.step(format!("  {label}  {}{details}", excerpt(&id, 60)));
            }
            Event::Verdict(verdict) => {
                self.step(format!("  verdict {}", style(verdict).for_stderr().bold()))
            }
            Event::Reviewed { approved } => self.step(if approved {
                "  approved"
            } else {
                "  not approved"
            }),
            Event::Review { reviewer } => {
                self.step(
                    style(format!("review  ·  {}", excerpt(&reviewer, 60)))
                        .for_stderr()
                        .bold(),
                );
                self.begin("reviewing");
            }
        }
    }

    fn announce(&self, dir: &Path) -> Result<()> {
        if !self.json {
            output::line(format!("run: {}", dir.display()))?;
        } else if self.detached {
            let id = dir.file_name().unwrap_or_default().to_string_lossy();
            output::json(&json!({"chain_id": id, "dir": path_to_text(dir), "outcome": "running"}))?;
        }
        if self.detached {
            leave_caller(dir)
        } else {
            Ok(())
        }
    }

    fn above(&self, print: impl FnOnce()) {
        match &self.spinner {
            Some(spinner) => spinner.suspend(print),
            None => print(),
        }
    }

    /// Prints `line` unescaped, to keep alp's colours. Callers must pass any untrusted text in it through `excerpt`.
    fn step(&self, line: impl std::fmt::Display) {
        if self.shows_steps {
            self.above(|| drop(console::Term::stderr().write_line(&line.to_string())));
        }
    }

    fn begin(&self, activity: &str) {
        if let Some(spinner) = &self.spinner {
            spinner.reset_elapsed();
            spinner.set_message(excerpt(activity, 200));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.spinner.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn spinner() -> Result<ProgressBar> {
    let spinner = ProgressBar::new_spinner().with_style(ProgressStyle::with_template(
        "  {spinner:.cyan} {elapsed:.dim}  {wide_msg}",
    )?);
    spinner.set_message("starting");
    spinner.enable_steady_tick(Duration::from_millis(120));
    Ok(spinner)
}
