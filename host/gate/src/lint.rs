//! Advice on criteria that look mistaken. It never changes a result.

use std::io::Write;
use std::process::{Command, Stdio};

use alp_model::text::excerpt;
use alp_settings::Environment;
use alp_shell::comparisons::{Sort, comparisons};
use serde::Serialize;

use alp_settings::task::Task;

const LOCALE_VARIABLES: [&str; 3] = ["LC_ALL", "LC_COLLATE", "LANG"];

#[derive(Serialize)]
pub struct Lint {
    advisory: bool,
    task_id: String,
    pub hits: Vec<LintHit>,
}

#[derive(Serialize)]
pub struct LintHit {
    ac_id: String,
    rule: &'static str,
    collation: String,
    literal: String,
    recomputed: Option<String>,
}

impl Lint {
    pub fn of(env: &Environment, task: &Task) -> Self {
        let collation = LOCALE_VARIABLES
            .iter()
            .find_map(|name| env.get(name))
            .unwrap_or("unset");
        let mut hits = Vec::new();
        for criterion in &task.criteria {
            for found in criterion
                .command()
                .map(|command| comparisons(&command.run))
                .unwrap_or_default()
            {
                let words: Vec<_> = found.literal.split_whitespace().collect();
                let sorted = found.sorted.and_then(|sort| sorted(env, &words, sort));
                let recomputed = sorted.filter(|sorted| *sorted != words.join(" "));
                hits.push(LintHit {
                    ac_id: criterion.id.clone(),
                    rule: if recomputed.is_some() {
                        "AC_SORT_ORDER"
                    } else {
                        "AC_LITERAL_SET"
                    },
                    collation: collation.to_owned(),
                    literal: found.literal,
                    recomputed,
                });
            }
        }
        Self {
            advisory: true,
            task_id: task.id.clone(),
            hits,
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.hits.iter().map(|hit| {
            let literal = excerpt(&hit.literal, 200);
            let advice = match &hit.recomputed {
                Some(sorted) => format!(
                    "\"{literal}\" can never match: sort (collation {}) gives \"{}\"",
                    hit.collation,
                    excerpt(sorted, 200)
                ),
                None => format!("\"{literal}\" is typed by hand; recompute it with the same command, or compare as sets"),
            };
            format!("ccs-dispatch: AC lint (advisory): {}/{}: {}: {advice}", self.task_id, hit.ac_id, hit.rule)
        })
    }
}

/// Runs the real `sort`, since only that knows the locale's order.
fn sorted(env: &Environment, words: &[&str], sort: Sort) -> Option<String> {
    let locale = LOCALE_VARIABLES
        .into_iter()
        .chain(["LOCPATH"])
        .filter_map(|name| Some((name, env.get_os(name)?)));
    let mut child = Command::new("sort")
        .args((sort == Sort::Unique).then_some("-u"))
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .envs(locale)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let written = child
        .stdin
        .take()
        .map(|mut stdin| stdin.write_all(words.join("\n").as_bytes()));
    let output = child
        .wait_with_output()
        .ok()
        .filter(|output| output.status.success())?;
    written?.ok()?;
    Some(
        String::from_utf8_lossy(&output.stdout)
            .lines()
            .collect::<Vec<_>>()
            .join(" "),
    )
}
