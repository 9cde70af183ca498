//! An attempt's diff. The style sheet lays the same markup out inline or side by side.

use std::collections::HashMap;
use std::ops::Range;

use alp_model::evaluation::{Finding, NoteKind};
use alp_model::run::Attempt;
use alp_model::text::{head, printable};
use maud::{Markup, html};

use super::colours::HunkHighlighter;
use super::{plural, prose, text};
use crate::diff::{Change, Diff, FileDiff, Line};
use crate::directory::PATCH;

const MAX_LINE_BYTES: usize = 2000;
/// A diff is split into parts of about this many lines, so that only the visible parts need to be laid out and coloured.
const PART_LINES: usize = 100;
/// How many lines of each diff the live page colours before the user scrolls.
const COLOURED_LIVE: usize = 200;
const LOCK_FILES: [&str; 5] = [".lock", "-lock.json", "-lock.yaml", "go.sum", ".min.js"];

/// How many more lines a page may show, and colour.
#[derive(Clone, Copy)]
pub struct LineBudget {
    pub shown: usize,
    pub coloured: usize,
}

impl LineBudget {
    pub const LIVE: Self = Self {
        shown: 60_000,
        coloured: COLOURED_LIVE,
    };
}

/// A finding, with its tone and who made it.
type Remark<'a> = (&'static str, &'a str, Finding);

pub struct Changes<'a> {
    diff: Diff,
    /// The diff of the attempt before, to tell what this one added.
    earlier: Option<Diff>,
    remarks: Vec<Remark<'a>>,
}

pub fn has_patch(attempt: &Attempt) -> bool {
    attempt.dir.join(PATCH).exists()
}

impl<'a> Changes<'a> {
    pub fn read(attempts: &'a [Attempt], number: u32) -> Option<Self> {
        let place = attempts.iter().position(|it| it.attempt == number)?;
        let read = |attempt: &Attempt| Diff::read(&attempt.dir.join(PATCH));
        Some(Self {
            diff: read(&attempts[place])?,
            earlier: attempts[..place].iter().rev().find_map(read),
            remarks: remarks(&attempts[place]),
        })
    }

    pub fn render(&self, allowance: &mut LineBudget) -> Markup {
        let files = &self.diff.files;
        let sum = |count: fn(&FileDiff) -> usize| files.iter().map(count).sum::<usize>();
        let is_elsewhere = |remark: &&Remark| {
            remark.2.path.is_some() && files.iter().all(|file| !is_in(&remark.2, file, files))
        };
        html! {
            p.stat {
                @if files.is_empty() { "No file changed." } @else {
                    (plural(files.len(), "file")) " " (counts(sum(|it| it.added), sum(|it| it.removed)))
                    @if self.earlier.is_some() { span.legend { "A blue bar marks what this attempt added." } }
                }
            }
            @for note in &self.diff.notes { p.muted { (text(note)) } }
            @for remark in self.remarks.iter().filter(is_elsewhere) { (note(remark, true)) }
            @for index in 0..files.len() { (self.file(index, allowance)) }
        }
    }

    /// Renders one part of one file, with syntax colours.
    pub fn part(&self, file: usize, part: usize) -> Option<Markup> {
        let file = self.diff.files.get(file)?;
        let lines = parts(&file.lines).nth(part)?;
        Some(FileLines::default().render(lines, &HunkHighlighter::for_file(&file.path)))
    }

    fn file(&self, index: usize, allowance: &mut LineBudget) -> Markup {
        let file = &self.diff.files[index];
        let shown = &file.lines[..file.lines.len().min(allowance.shown)];
        allowance.shown -= shown.len();
        let own = self
            .remarks
            .iter()
            .filter(|it| is_in(&it.2, file, &self.diff.files));
        let (at_lines, at_head): (Vec<_>, Vec<_>) =
            own.partition(|remark| shown.iter().any(|line| is_at(&remark.2, line)));
        let is_generated = LOCK_FILES.iter().any(|end| file.path.ends_with(end));
        let is_open = !is_generated || !at_lines.is_empty() || !at_head.is_empty();
        let mut sheet = FileLines {
            remarks: at_lines,
            earlier: self
                .earlier
                .as_ref()
                .map(|diff| added_lines(diff, &file.path)),
        };
        let mut render = |number: usize, lines: &[Line]| {
            let is_coloured = is_open && lines.len() <= allowance.coloured;
            let highlighter = match is_coloured {
                true => HunkHighlighter::for_file(&file.path),
                false => HunkHighlighter::PLAIN,
            };
            allowance.coloured -= if is_coloured { lines.len() } else { 0 };
            html! {
                div.part.full[lines.len() >= PART_LINES] data-plain=[(!is_coloured).then_some(number)] {
                    (sheet.render(lines, &highlighter))
                }
            }
        };
        html! {
            details.file.one-sided[file.remark == "new" || file.remark == "deleted"] open[is_open] data-file=(index) data-path=(text(&file.path)) {
                summary {
                    code { (text(&file.path)) }
                    @if !file.remark.is_empty() { span.tag { (file.remark) } }
                    (counts(file.added, file.removed))
                }
                @for remark in at_head { (note(remark, true)) }
                @for (number, lines) in parts(shown).enumerate() { (render(number, lines)) }
                @if shown.len() < file.lines.len() {
                    div.hunk { (plural(file.lines.len() - shown.len(), "more line")) " in diff.patch" }
                }
            }
        }
    }
}

fn counts(added: usize, removed: usize) -> Markup {
    html! { span.counts { ins { "+" (added) } " " del { "−" (removed) } } }
}

fn remarks(attempt: &Attempt) -> Vec<Remark<'_>> {
    let mut found = Vec::new();
    for fault in attempt.review.iter().flat_map(|review| &review.faults) {
        found.push(match fault.counts {
            true => ("bad", "Reviewer, shown by a script", fault.finding()),
            false => ("warn", "Reviewer, shown by no script", fault.finding()),
        });
    }
    let mut add = |tone, source, finding: &Finding| {
        if found.iter().all(|remark: &Remark| remark.2 != *finding) {
            found.push((tone, source, finding.clone()));
        }
    };
    if let Some(verdict) = &attempt.verdict {
        verdict
            .violations
            .iter()
            .for_each(|it| add("bad", "Scope", it));
        let weakenings = verdict.tamper.iter().flat_map(|tamper| &tamper.findings);
        weakenings.for_each(|it| add("warn", "Weakened check", it));
    }
    for result in &attempt.criteria {
        let tone = if result.failed() { "bad" } else { "warn" };
        result
            .findings
            .iter()
            .for_each(|it| add(tone, &result.ac_id, it));
    }
    for note in attempt.notes() {
        match note.kind {
            NoteKind::ChangedExpectation => add("warn", "Changed expectation", &note.finding),
            NoteKind::Note => add("idle", "Note", &note.finding),
            _ => {}
        }
    }
    found
}

/// Whether `finding` is about `file`. A suffix may match, since a finding's path can be relative to the task's directory.
fn is_in(finding: &Finding, file: &FileDiff, all: &[FileDiff]) -> bool {
    finding.path.as_deref().is_some_and(|path| {
        let path = path.trim_start_matches("./");
        let is_below = || {
            file.path
                .strip_suffix(path)
                .is_some_and(|it| it.ends_with('/'))
        };
        file.path == path || (is_below() && all.iter().all(|other| other.path != path))
    })
}

fn is_at(finding: &Finding, line: &Line) -> bool {
    finding.line.is_some() && finding.line.map(u64::from) == line.numbers.1
}

fn note((tone, source, finding): &Remark, names_place: bool) -> Markup {
    html! { div.remark.(tone) {
        strong { (text(source)) } " "
        @if names_place { (super::place(finding)) }
        (prose(&finding.message))
    } }
}

fn added_lines<'a>(diff: &'a Diff, path: &str) -> HashMap<&'a str, usize> {
    let lines = diff
        .files
        .iter()
        .filter(|file| file.path == path)
        .flat_map(|file| &file.lines);
    let mut counts = HashMap::new();
    for line in lines.filter(|line| line.change == Change::Added) {
        *counts.entry(line.raw.as_str()).or_default() += 1;
    }
    counts
}

/// Splits `lines` into parts. A part is extended to the end of a change, within a limit, so that old and new lines stay
/// side by side.
fn parts(mut lines: &[Line]) -> impl Iterator<Item = &[Line]> {
    std::iter::from_fn(move || {
        let is_between = |at: &usize| lines.get(*at).is_none_or(|line| !is_change(line));
        let end = (PART_LINES..2 * PART_LINES).find(is_between);
        let part;
        (part, lines) = lines.split_at(end.unwrap_or(PART_LINES).min(lines.len()));
        (!part.is_empty()).then_some(part)
    })
}

fn is_change(line: &Line) -> bool {
    matches!(line.change, Change::Added | Change::Removed)
}

/// The lines of one file.
#[derive(Default)]
struct FileLines<'a> {
    remarks: Vec<&'a Remark<'a>>,
    earlier: Option<HashMap<&'a str, usize>>,
}

impl FileLines<'_> {
    fn render(&mut self, lines: &[Line], fresh: &HunkHighlighter) -> Markup {
        let mut painters = [fresh.clone(), fresh.clone()];
        let mut render = |block: &[Line]| {
            if block[0].change == Change::Hunk {
                painters = [fresh.clone(), fresh.clone()];
                return html! { @for line in block { div.hunk { (shown(line)) } } };
            }
            let texts = Vec::from_iter(block.iter().map(shown));
            let removed = block
                .iter()
                .take_while(|it| it.change == Change::Removed)
                .count();
            let mut render = |at: usize, side: usize| {
                // Pair each removed line with an added line only if the block has equally many of both.
                let other =
                    (2 * removed == block.len()).then(|| &texts[(at + removed) % block.len()]);
                let marked = other.map_or(0..0, |other| difference(&texts[at], other));
                self.line(
                    &block[at],
                    side,
                    code(&texts[at], marked, &mut painters[side]),
                )
            };
            html! { div.block { @for (at, line) in block.iter().enumerate() {
                @if line.change != Change::Added { (render(at, 0)) }
                @if line.change != Change::Removed { (render(at, 1)) }
            } } }
        };
        let belong_together =
            |a: &Line, b: &Line| a.change == b.change || (is_change(a) && is_change(b));
        html! { @for block in lines.chunk_by(belong_together) { (render(block)) } }
    }

    fn line(&mut self, line: &Line, side: usize, code: Markup) -> Markup {
        let class = match (line.change, side) {
            (Change::Added, _) if self.is_new(line) => "line new added fresh",
            (Change::Added, _) => "line new added",
            (Change::Removed, _) => "line old removed",
            (_, 0) => "line old same",
            _ => "line new same",
        };
        let remarks = self
            .remarks
            .iter()
            .filter(|it| side == 1 && is_at(&it.2, line));
        html! { div class=(class) data-old=[line.numbers.0] data-new=[line.numbers.1] {
            (code)
            @for remark in remarks { (note(remark, false)) }
        } }
    }

    fn is_new(&mut self, line: &Line) -> bool {
        let Some(earlier) = &mut self.earlier else {
            return false;
        };
        let count = earlier
            .get_mut(line.raw.as_str())
            .filter(|count| **count > 0);
        count.map(|count| *count -= 1).is_none()
    }
}

fn shown(line: &Line) -> String {
    let text = line.text();
    let left_out = text.len().saturating_sub(head(&text, MAX_LINE_BYTES).len());
    let start = printable(head(&text, MAX_LINE_BYTES));
    match left_out {
        0 => start.into_owned(),
        _ => format!("{start}… ({} in diff.patch)", plural(left_out, "more byte")),
    }
}

/// The part of `line` between the words that it shares with `other` at both ends. Empty if they share little.
fn difference(line: &str, other: &str) -> Range<usize> {
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| {
        let same = Vec::from_iter(pairs.take_while(|(a, b)| a == b).map(|(a, _)| a));
        let whole = same
            .iter()
            .rposition(|c| !c.is_alphanumeric())
            .map_or(0, |at| at + 1);
        same[..whole].iter().map(|c| c.len_utf8()).sum::<usize>()
    };
    let start = shared(&mut line.chars().zip(other.chars()));
    let end = shared(
        &mut line[start..]
            .chars()
            .rev()
            .zip(other[start..].chars().rev()),
    );
    let indent = line.len() - line.trim_start().len();
    match 4 * (start + end).saturating_sub(indent) >= line.len().max(other.len()) - indent {
        true => start..line.len() - end,
        false => 0..0,
    }
}

fn code(line: &str, marked: Range<usize>, highlighter: &mut HunkHighlighter) -> Markup {
    let ranges = highlighter.paint(line);
    let within = |part: Range<usize>| {
        html! { @for (range, class) in &ranges {
            @let text = line.get(range.start.max(part.start)..range.end.min(part.end)).unwrap_or_default();
            @if class.is_empty() || text.is_empty() { (text) } @else { span class=(class) { (text) } }
        } }
    };
    html! { code {
        (within(0..marked.start))
        @if !marked.is_empty() { mark { (within(marked.clone())) } }
        (within(marked.end..line.len()))
    } }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(patch: &str, earlier: Option<&str>, findings: &[(&str, u32)]) -> String {
        let remark = |&(path, line): &(&str, u32)| {
            let finding = Finding {
                line: Some(line),
                ..Finding::at(path.as_ref(), format!("about {path} {line}"))
            };
            ("bad", "Reviewer", finding)
        };
        let changes = Changes {
            diff: Diff::parse(patch),
            earlier: earlier.map(Diff::parse),
            remarks: findings.iter().map(remark).collect(),
        };
        changes.render(&mut { LineBudget::LIVE }).into_string()
    }

    const PATCH: &str =
        "diff --git a/src/a b/src/a\n@@ -1,2 +1,3 @@\n same\n-old\n+first\n+second\n";

    #[test]
    fn a_finding_stands_at_its_line_or_else_above_and_none_is_lost() {
        let page = render(PATCH, None, &[("a", 2), ("src/a", 90), ("b", 1)]);
        let order = [
            "about b 1",
            "about src/a 90",
            "<code>first",
            "about a 2",
            "<code>second",
        ];
        assert!(
            order.map(|part| page.find(part).unwrap()).is_sorted(),
            "{page}"
        );
    }

    #[test]
    fn only_what_the_attempt_before_lacked_is_fresh() {
        let page = render(PATCH, Some(&PATCH.replace("+second\n", "")), &[]);
        assert_eq!(page.matches("fresh").count(), 1);
        assert!(
            page.contains("fresh\" data-new=\"3\"><code>second"),
            "{page}"
        );
        assert!(!render(PATCH, None, &[]).contains("fresh"));
    }

    #[test]
    fn the_words_that_differ_are_marked() {
        let marked = |line: &'static str, other| &line[difference(line, other)];
        assert_eq!(marked("call(größe, b)", "call(grün, b)"), "größe");
        assert_eq!(marked("a(b, b, b)", "a(b, b)"), "b, b");
        assert_eq!(marked("    one thing", "    quite another"), "");
        assert_eq!([marked("", "x"), marked("  ", " ")], ["", " "]);
    }

    #[test]
    fn parts_have_every_line_once() {
        let patch = format!(
            "diff --git a/a b/a\n@@ -1 +1 @@\n{}",
            "-a\n+b\n c\n".repeat(333)
        );
        let file = &Diff::parse(&patch).files[0];
        assert_eq!(parts(&file.lines).flatten().count(), 1000);
        assert!(parts(&file.lines).all(|part| !is_change(&part[0])));
    }
}
