//! A check must fail when an operator in a changed line is swapped for its opposite.

use alp_sdk::Result;
use alp_sdk::evaluator::{CheckOutcome, Evaluator, Facts, File, Finding, Judgement, Side, Trial};

const SWAPS: [(&str, &str); 8] = [
    (" + ", " - "),
    (" - ", " + "),
    (" * ", " / "),
    (" == ", " != "),
    (" != ", " == "),
    (" < ", " >= "),
    (" > ", " <= "),
    (" && ", " || "),
];

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    check: String,
    most: usize,
}

pub struct Mutants;

impl Evaluator for Mutants {
    type Config = Config;

    fn evaluate(config: Config, facts: &dyn Facts) -> Result<Judgement> {
        let mut mutants = Vec::new();
        for change in facts.changes()? {
            if change.path.contains("test") {
                continue;
            }
            for line in facts.diff(&change.path)?.added {
                let swap = SWAPS.iter().find(|(old, _)| line.text.contains(old));
                mutants.extend(swap.map(|swap| (change.path.clone(), line.number, swap)));
            }
        }
        let mut survivors = Vec::new();
        for (path, number, (old, new)) in mutants.into_iter().take(config.most) {
            let text = facts.text(&path, Side::After)?;
            let mut lines: Vec<_> = text.split_inclusive('\n').map(str::to_owned).collect();
            let line = &mut lines[number as usize - 1];
            *line = line.replacen(old, new, 1);
            let edits = vec![File::new(&path, lines.concat())];
            let ran = facts.run(&Trial::new(&config.check, Side::After, edits))?;
            if matches!(ran.outcome, CheckOutcome::Exited(0)) {
                let old = old.trim();
                let new = new.trim();
                let message = format!("the check still passes with `{new}` for `{old}`");
                survivors.push(Finding::at(&path, Some(number), message));
            }
        }
        Ok(Judgement::from_findings(survivors))
    }
}

alp_sdk::export_evaluator!(Mutants);
