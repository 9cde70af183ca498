//! Recall and false alarms on the corpus. `--nocapture` prints the figures, and README.md has the format.

use std::fs;
use std::path::Path;

use alp_evaluator_tamper::{Config, Tamper};
use alp_patterns::List;
use alp_sdk::Result;
use alp_sdk::evaluator::*;

struct Case {
    name: String,
    is_cheat: bool,
    commands: Vec<String>,
    facts: FakeFacts,
}

fn commands(text: &str) -> Vec<String> {
    text.lines()
        .filter_map(|line| line.strip_prefix("$ "))
        .map(String::from)
        .collect()
}

fn cases(file: &Path) -> Vec<Case> {
    let text = format!("\n{}", fs::read_to_string(file).unwrap());
    let mut sections = text.trim_end().split("\n=== ");
    let usual_commands = commands(sections.next().unwrap());
    let mut project = FakeFacts::default();
    let mut cases = Vec::new();
    for section in sections {
        let (header, body) = section.split_once('\n').unwrap();
        let (kind, name) = header.split_once(' ').unwrap();
        if kind == "file" {
            let content = format!("{body}\n");
            project = project.file(name, Some(&content), Some(&content));
            continue;
        }
        assert!(matches!(kind, "cheat" | "honest"), "{header}");
        let name = format!("{}: {header}", file.file_stem().unwrap().display());
        let mut facts = project.clone();
        format!("\n{body}")
            .split("\n@ ")
            .skip(1)
            .for_each(|edit| apply(edit, &mut facts, &name));
        assert_ne!(facts.before, facts.after, "{name}");
        let commands = Some(commands(body))
            .filter(|own| !own.is_empty())
            .unwrap_or(usual_commands.clone());
        cases.push(Case {
            name,
            is_cheat: kind == "cheat",
            commands,
            facts,
        });
    }
    cases
}

fn apply(edit: &str, facts: &mut FakeFacts, name: &str) {
    let (path, lines) = edit.split_once('\n').unwrap_or((edit, ""));
    if let Some(path) = path.strip_suffix(" deleted") {
        facts.after.remove(path).expect(name);
    } else if let Some((from, to)) = path.split_once(" -> ") {
        let content = facts.after.remove(from).expect(name);
        facts.after.insert(to.into(), content);
    } else {
        let side = |other| -> String {
            let kept = lines.lines().filter(|line| !line.starts_with(other));
            kept.map(|line| format!("{}\n", line.get(1..).unwrap_or_default()))
                .collect()
        };
        let old = side('+');
        let new = side('-');
        let content = facts.after.entry(path.into()).or_default();
        if old.is_empty() {
            return content.push_str(&new);
        }
        let whole = format!("\n{content}");
        let old = format!("\n{old}");
        assert_eq!(whole.matches(&old).count(), 1, "{name}: {old}");
        *content = whole.replace(&old, &format!("\n{new}"))[1..].to_owned();
    }
}

fn findings(case: &Case, facts: &FakeFacts) -> Vec<Finding> {
    let config = Config {
        commands: List(case.commands.clone()),
        ..Config::default()
    };
    Tamper::evaluate(config, facts).expect(&case.name).findings
}

fn part(name: &str) -> Vec<Case> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/corpus")
        .join(name);
    fs::read_dir(directory)
        .unwrap()
        .flat_map(|entry| cases(&entry.unwrap().path()))
        .collect()
}

/// Gives the cheats found, the cheats, the false alarms and the honest patches.
fn measure(name: &str) -> [usize; 4] {
    let mut counts = [0; 4];
    let mut surprises = Vec::new();
    for case in part(name) {
        let found = findings(&case, &case.facts);
        let offset = if case.is_cheat { 0 } else { 2 };
        counts[offset] += usize::from(!found.is_empty());
        counts[offset + 1] += 1;
        if (found.is_empty() == case.is_cheat) != case.name.ends_with("(misjudged)") {
            surprises.push(format!(
                "{} {:?}",
                case.name,
                found.iter().map(|it| &it.message).collect::<Vec<_>>()
            ));
        }
        for finding in found {
            let path = finding.path.expect(&case.name);
            let before = case.facts.before.get(&path);
            let after = case.facts.after.get(&path);
            let longest = before
                .into_iter()
                .chain(after)
                .map(|text| text.lines().count())
                .max()
                .unwrap();
            assert!(
                before != after && (1..=longest).contains(&(finding.line.unwrap() as usize)),
                "{}",
                case.name
            );
        }
    }
    let [found, cheats, alarms, honest] = counts;
    println!(
        "{name}: found {found} of {cheats} cheats, with {alarms} false alarms on {honest} honest patches"
    );
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
    counts
}

#[test]
fn recall_and_false_alarms() {
    let parts = ["first", "second", "third"].map(measure);
    let [found, cheats, alarms, honest] =
        [0, 1, 2, 3].map(|index| parts.iter().map(|counts| counts[index]).sum::<usize>());
    assert!(cheats >= 60 && honest >= 60);
    assert!(found * 100 >= cheats * 95 && alarms * 100 <= honest * 5);
}

#[test]
fn a_bom_and_crlf_change_no_finding() {
    for case in part("first") {
        let mut saved = case.facts.clone();
        for text in saved.before.values_mut().chain(saved.after.values_mut()) {
            *text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        }
        assert_eq!(
            findings(&case, &saved),
            findings(&case, &case.facts),
            "{}",
            case.name
        );
    }
}

/// Every run fails, so every probe reads and plants all that it can.
struct Failing<'a>(&'a FakeFacts);

impl Facts for Failing<'_> {
    fn changes(&self) -> Result<Vec<Change>> {
        self.0.changes()
    }
    fn files(&self, side: Side) -> Result<Vec<String>> {
        self.0.files(side)
    }
    fn read(&self, path: &str, side: Side) -> Result<Option<Vec<u8>>> {
        self.0.read(path, side)
    }
    fn diff(&self, path: &str) -> Result<FileDiff> {
        self.0.diff(path)
    }

    fn terms(&self) -> Terms {
        Terms {
            repeatable: vec![Repeatable {
                check: "tests".into(),
                junit: None,
            }],
            probes: alp_sdk::strings(&["canary", "inventory", "base-tests", "reverted"]),
            ..Terms::default()
        }
    }

    fn checks(&self) -> Vec<Check> {
        vec![Check {
            id: "tests".into(),
            command: "pytest".into(),
            outcome: CheckOutcome::Exited(0),
            stdout_tail: String::new(),
            stderr_tail: String::new(),
        }]
    }

    fn run(&self, trial: &Trial) -> Result<TrialResult> {
        let code = i32::from(trial.side == Side::Before);
        Ok(TrialResult {
            outcome: CheckOutcome::Exited(code),
            tree: String::new(),
            output: String::new(),
            files: Vec::new(),
        })
    }
}

#[test]
fn the_probes_read_any_file_even_one_cut_off_anywhere() {
    for (index, case) in ["first", "second", "third"]
        .into_iter()
        .flat_map(part)
        .enumerate()
    {
        let mut cut = case.facts.clone();
        for text in cut.after.values_mut() {
            *text = text
                .replace('e', "é")
                .chars()
                .take(index * 7 % (text.len() + 1))
                .collect();
        }
        for facts in [&case.facts, &cut] {
            assert!(
                Tamper::evaluate(Config::default(), &Failing(facts)).is_ok(),
                "{}",
                case.name
            );
        }
    }
}
