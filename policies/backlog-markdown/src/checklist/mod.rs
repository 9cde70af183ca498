//! Reads a Markdown checklist. Warns whenever it skips something that may be an open item, or text about one.

mod lines;
mod notes;
mod order;
mod outline;
mod spec_kit;

use std::collections::{BTreeSet, HashMap, HashSet};

use alp_sdk::Result;
use alp_sdk::backlog::{Listing, SourceFile, State, Task};

use self::lines::{Kind, Line, Lines};
use self::notes::Notes;
use self::outline::{MAX_DEPTH, Outline};

const MAX_ITEMS: usize = 10_000;
const MAX_LINES: usize = 200_000;
/// Stays under the host's limit of 16 MiB for an answer.
const MAX_ANSWER_BYTES: usize = 12 << 20;
const MAX_ID_CHARS: usize = 32;
/// Marks an entry as done in a list with no checkboxes. Adding a checkbox would turn the other entries into notes.
const DONE: &str = "(done)";

pub struct Checklist<'a> {
    file: &'a SourceFile,
    text: &'a str,
    lines: Vec<Line<'a>>,
    definitions: Vec<(String, usize)>,
    outline: Outline,
    is_of_spec_kit: bool,
    /// For each node, the indices of its own lines and of those under it that belong to no task.
    texts: Vec<Vec<usize>>,
    items: Vec<Item>,
    /// Each warning with its line, counted from 0.
    warnings: Vec<(usize, String)>,
}

struct Item {
    node: usize,
    notes: Notes,
    task: Task,
}

/// An id made from the first words of `title`.
fn id_for(title: &str) -> String {
    let mut length = 0;
    let words = title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let words = Vec::from_iter(words.take_while(|word| {
        length += word.chars().count() + 1;
        length <= MAX_ID_CHARS + 1
    }));
    if words.is_empty() {
        "task".to_owned()
    } else {
        words.join("-").to_lowercase()
    }
}

/// FNV-1a, which stays the same from release to release.
fn hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// Whether open items under this heading should not be run, as under "Won't do" or "On hold".
fn is_shelf(heading: &str) -> bool {
    const SHELVES: [&str; 11] = [
        "wontdo",
        "wontfix",
        "willnotdo",
        "notdoing",
        "notplanned",
        "outofscope",
        "rejected",
        "cancelled",
        "canceled",
        "done",
        "onhold",
    ];
    let letters = heading.chars().filter(|c| c.is_alphabetic());
    SHELVES.contains(&&*String::from_iter(letters).to_lowercase())
}

/// Whether the whole text is struck through, apart from a final remark in parentheses.
fn is_struck(text: &str) -> bool {
    let remark = text.rfind("~~ (").filter(|_| text.ends_with(')'));
    let text = remark.map_or(text, |at| &text[..at + 2]);
    let inside = text
        .strip_prefix("~~")
        .and_then(|text| text.strip_suffix("~~"));
    inside.is_some_and(|inside| !inside.contains("~~"))
}

impl<'a> Checklist<'a> {
    pub fn read(file: &'a SourceFile) -> Result<Self> {
        let text = file.text()?;
        if let Some(at) = text.find('\0') {
            return Err(file.error(
                text[..at].split('\n').count(),
                "this is not UTF-8 text; save it as UTF-8",
            ));
        } else if text.matches('\n').count().max(text.matches('\r').count()) > MAX_LINES {
            return Err(file.error(
                MAX_LINES,
                format!("a checklist has at most {MAX_LINES} lines"),
            ));
        }
        let Lines {
            all: lines,
            definitions,
            mut warnings,
        } = Lines::of(text);
        let mut outline = Outline::of(&lines).map_err(|line| {
            file.error(
                line + 1,
                format!("a list is nested at most {MAX_DEPTH} deep"),
            )
        })?;
        let is_of_spec_kit = spec_kit::has_written(file, &lines);
        if !is_of_spec_kit {
            warnings.append(&mut outline.warnings);
        }
        let mut list = Self {
            file,
            text,
            lines,
            definitions,
            outline,
            is_of_spec_kit,
            warnings,
            texts: Vec::new(),
            items: Vec::new(),
        };
        list.gather_texts();
        list.find_items()?;
        Ok(list)
    }

    /// The node's first line. `None` for the root, which has no line of its own.
    fn first_line(&self, node: usize) -> Option<&Line<'a>> {
        (node > 0).then(|| &self.lines[self.outline.nodes[node].lines[0]])
    }

    fn title_line(&self, node: usize) -> Option<&Line<'a>> {
        let mut lines = self.texts[node].iter().map(|index| &self.lines[*index]);
        lines.find(|line| line.kind != Kind::Blank)
    }

    fn gather_texts(&mut self) {
        let nodes = &self.outline.nodes;
        let mut texts = Vec::from_iter(nodes.iter().map(|node| node.lines.clone()));
        for list in &self.outline.lists {
            if !list.has_task || nodes[list.section].is_task {
                texts[list.section].extend(&list.below);
            }
        }
        for (index, node) in nodes.iter().enumerate().skip(1).rev() {
            // Leave out Spec Kit's long closing sections: they are the same in every file, and the worker can read them there.
            let is_pointed_to = self.is_of_spec_kit && self.outline.is_section(index);
            if !node.has_task && !is_pointed_to {
                let own = texts[index].clone();
                texts[node.parent].extend(own);
            }
        }
        texts.iter_mut().for_each(|text| text.sort_unstable());
        self.texts = texts;
    }

    /// A node's text without its bullet, its box, its indentation and its notes.
    fn own_text(&self, node: usize, notes: &mut Notes) -> String {
        let (first, rest) = match self.first_line(node) {
            Some(line) => (line.content, &self.texts[node][1..]),
            None => ("", &self.texts[node][..]),
        };
        let rest = rest.iter().map(|index| &self.lines[*index]);
        let margin_of =
            |line: &Line| line.text.len() - line.text.trim_start_matches([' ', '\t']).len();
        let margin = rest
            .clone()
            .filter(|line| !line.text.trim().is_empty())
            .map(margin_of)
            .min();
        let mut text = notes.take_from(first);
        for line in rest {
            let own = line.text.get(margin.unwrap_or(0)..).unwrap_or_default();
            text += "\n";
            text += &if line.kind == Kind::Quoted {
                own.to_owned()
            } else {
                notes.take_from(own)
            };
        }
        text.trim().to_owned()
    }

    /// The lines whose boxes say whether `node` is done: its own, or else those of its criteria.
    fn boxed_lines(&self, node: usize) -> Vec<&Line<'a>> {
        let has_box = |line: &&Line| line.mark.is_some();
        let criteria = self.outline.nodes[node].criteria.iter();
        match self.first_line(node).filter(has_box) {
            Some(own) => vec![own],
            None => criteria
                .filter_map(|node| self.first_line(*node))
                .filter(has_box)
                .collect(),
        }
    }

    fn state_of(&self, node: usize) -> State {
        let states = Vec::from_iter(
            self.boxed_lines(node)
                .iter()
                .flat_map(|line| &line.mark)
                .map(|mark| mark.state),
        );
        let content = self.title_line(node).map_or("", |line| line.content);
        if is_struck(content) || states.is_empty() && content.to_lowercase().ends_with(DONE) {
            State::Done
        } else if states.is_empty() || states.contains(&State::Open) {
            State::Open
        } else if states.contains(&State::Held) {
            State::Held
        } else {
            State::Done
        }
    }

    fn find_items(&mut self) -> Result<()> {
        let mut seen = HashMap::<u64, usize>::new();
        let mut open = 0;
        for node in (0..self.outline.nodes.len()).filter(|node| self.outline.nodes[*node].is_task) {
            let mut notes = Notes::default();
            let mut state = self.state_of(node);
            let line = self.texts[node][0];
            let goal = self.own_text(node, &mut notes);
            if goal.is_empty() {
                self.warnings.extend(
                    (state == State::Open)
                        .then(|| (line, "this box has no text, so it is no task".to_owned())),
                );
                continue;
            } else if notes.is_broken {
                return Err(self
                    .file
                    .error(line + 1, "a note such as `(check: …)` lacks its `)`"));
            } else if state == State::Done && self.lines[line].text.contains("[ ]") && node > 0 {
                self.warnings
                    .push((line, "this item is struck out, so it is no task".to_owned()));
            }
            let is_shelved = self.outline.upwards(node).skip(1).any(|above| {
                self.first_line(above).is_some_and(|line| match &line.mark {
                    Some(mark) => mark.state == State::Held,
                    None => is_shelf(line.content),
                })
            });
            if state == State::Open && is_shelved {
                state = State::Held;
                self.warnings.push((
                    line,
                    "what stands above this item puts it on hold, so it is left out".to_owned(),
                ));
            } else if state == State::Open && notes::names_a_check(&goal) {
                self.warnings.push((
                    line,
                    "a check runs only if it is written by itself, as `(check: …)`".to_owned(),
                ));
            }
            open += usize::from(state != State::Done);
            if open > MAX_ITEMS {
                return Err(self
                    .file
                    .error(line + 1, format!("a queue holds at most {MAX_ITEMS} tasks")));
            }
            let above = Vec::from_iter(
                self.outline
                    .upwards(node)
                    .filter_map(|node| self.first_line(node)),
            );
            let trail = above
                .iter()
                .map(|line| line.content.trim_end_matches(DONE).trim_end());
            let trail = hash(&Vec::from_iter(trail).join("\n"));
            let twins = seen.entry(trail).or_default();
            *twins += 1;
            // The key has three lines: the item's explicit id, a hash of its first line and those above it, and a hash of its
            // goal.
            let key = format!(
                "{}\n{trail:x}-{twins}\n{:x}",
                notes.id.as_deref().unwrap_or_default(),
                hash(&goal)
            );
            // Notes on a heading, or on a parent entry with no checkbox, apply to all items below it.
            for line in above.iter().skip(1).filter(|line| line.mark.is_none()) {
                let mut theirs = Notes::default();
                theirs.take_from(line.content);
                notes.needs.extend(theirs.needs);
                notes.checks.extend(theirs.checks);
                if notes.paths.is_empty() {
                    notes.paths = theirs.paths;
                }
            }
            let criteria = self.outline.nodes[node].criteria.iter();
            let task = Task {
                key,
                state,
                criteria: criteria
                    .map(|node| self.own_text(*node, &mut Notes::default()))
                    .collect(),
                checks: notes.checks.clone(),
                paths: notes.paths.clone(),
                ..self.file.task(line + 1, "", &title_of(&goal))
            };
            self.items.push(Item {
                node,
                notes,
                task: Task { goal, ..task },
            });
        }
        if self.is_of_spec_kit {
            self.items.iter_mut().for_each(spec_kit::name);
        }
        self.give_ids();
        Ok(())
    }

    fn give_ids(&mut self) {
        let mut taken = HashSet::<String>::from_iter(
            self.items.iter().filter_map(|item| item.notes.id.clone()),
        );
        let mut counts = HashMap::<String, usize>::new();
        for Item { notes, task, .. } in &mut self.items {
            task.id = notes.id.clone().unwrap_or_else(|| {
                let usual = id_for(&task.title);
                let count = counts.entry(usual.clone()).or_default();
                loop {
                    *count += 1;
                    let id = if *count == 1 {
                        usual.clone()
                    } else {
                        format!("{usual}-{count}")
                    };
                    if taken.insert(id.clone()) {
                        break id;
                    }
                }
            });
        }
    }

    /// The part of the file that the worker of `item` sees: the text about the item, and no other items except its parents.
    fn context_of(&self, item: &Item) -> String {
        let nodes = &self.outline.nodes;
        let lists = &self.outline.lists;
        let mut shown = BTreeSet::<usize>::new();
        for node in self.outline.upwards(item.node) {
            shown.extend(self.texts[node].iter().filter(|_| node != item.node));
            if let Some(list) = nodes[node].list {
                let near = lists[list.saturating_sub(1)..=list].iter();
                shown.extend(
                    near.filter(|other| other.section == lists[list].section)
                        .flat_map(|list| &list.below),
                );
            }
        }
        let text_of = |index: &usize| self.lines[*index].text;
        if !self.definitions.is_empty() {
            let all =
                (String::from_iter(shown.iter().map(text_of)) + &item.task.goal).to_lowercase();
            let used = self
                .definitions
                .iter()
                .filter(|(label, _)| all.contains(label));
            shown.extend(used.map(|(_, line)| line));
        }
        if shown.iter().all(|index| text_of(index).trim().is_empty()) {
            return String::new();
        }
        let own = item.task.line as usize - 1;
        shown.insert(own);
        let mut text = "This task is one item of a list. Do only this item. The list has this text around it:\n\n".to_owned();
        for index in shown {
            let line = &self.lines[index];
            match line.kind {
                _ if index == own => text += &format!("{}- (this item)", " ".repeat(line.indent)),
                Kind::Blank if text.ends_with("\n\n") => continue,
                Kind::Quoted => text += line.text,
                _ => text += &Notes::default().take_from(line.text),
            }
            text += "\n";
        }
        text.trim_end().to_owned()
    }

    pub fn listing(mut self) -> Result<Listing> {
        let order = order::find(&self);
        self.warnings.extend(order.warnings);
        if let Some(first) = self.items.first().filter(|_| !self.outline.has_boxes) {
            let message = "the file has no boxes, so each entry of a list is a task";
            self.warnings
                .push((first.task.line as usize - 1, message.to_owned()));
        }
        let mut tasks = Vec::new();
        let mut bytes = 0;
        for (index, item) in self.items.iter().enumerate() {
            let mut task = item.task.clone();
            if task.state == State::Open {
                task.context = self.context_of(item);
                task.needs = order.needs[index]
                    .iter()
                    .map(|need| self.items[*need].task.id.clone())
                    .collect();
                task.needs.extend(order.elsewhere[index].iter().cloned());
            }
            bytes += task.goal.len() + task.context.len() + task.needs.len() * 64 + 500;
            if bytes > MAX_ANSWER_BYTES || order.is_too_large {
                let message = "the items, with the text around each and their order, come to more than 12 MiB; split the file";
                return Err(self.file.error(task.line as usize, message));
            }
            tasks.push(task);
        }
        self.warnings.sort();
        self.warnings.dedup();
        let warnings = self.warnings.into_iter().take(1000);
        Ok(Listing {
            tasks,
            warnings: warnings
                .map(|(line, message)| self.file.warning(line + 1, message))
                .collect(),
            references: if self.is_of_spec_kit {
                spec_kit::references(self.file)
            } else {
                Vec::new()
            },
        })
    }

    pub fn ticked(&self, key: &str) -> Option<String> {
        // Find the item by its place or else its id, not by its whole text: the committed file may lack the latest edits.
        let shares = |part: usize| {
            let wanted = key
                .split('\n')
                .nth(part)
                .filter(|wanted| !wanted.is_empty())?;
            self.items
                .iter()
                .find(|item| item.task.key.split('\n').nth(part) == Some(wanted))
        };
        let item = shares(1).or_else(|| shares(0))?;
        let mut text = self.text.to_owned();
        let boxed = self.boxed_lines(item.node);
        if boxed.is_empty() && item.task.state != State::Done {
            let line = self.title_line(item.node)?;
            text.insert_str(line.start + line.text.trim_end().len(), &format!(" {DONE}"));
        }
        for mark in boxed
            .iter()
            .rev()
            .flat_map(|line| &line.mark)
            .filter(|mark| mark.state != State::Done)
        {
            text.replace_range(mark.span.clone(), mark.tick);
        }
        Some(text)
    }
}

/// The goal's first line, joined with the following lines that continue its sentence.
fn title_of(goal: &str) -> String {
    let mut lines = goal.lines().map(str::trim);
    let mut title = lines.next().unwrap_or_default().to_owned();
    for line in lines.take_while(|line| line.starts_with(char::is_lowercase)) {
        if title.ends_with(['.', ':', '!', '?']) {
            break;
        }
        title.extend([" ", line]);
    }
    // Remove bold markers, but keep stars inside code.
    let parts = title.split('`').enumerate().map(|(index, part)| {
        if index % 2 == 0 && part.matches("**").count() % 2 == 0 && !part.contains("/**") {
            part.replace("**", "")
        } else {
            part.to_owned()
        }
    });
    let plain = Vec::from_iter(parts).join("`");
    if plain.trim().is_empty() {
        title
    } else {
        plain
    }
}
