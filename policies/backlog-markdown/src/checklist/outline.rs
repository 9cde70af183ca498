//! Which heading, entry or task each line belongs to.

use super::lines::{Kind, Line};

/// The heading level of a label line such as `Backend:`. It is deeper than any real heading.
const LABEL_LEVEL: usize = 7;
const MOST_LABEL_WORDS: usize = 5;
pub const MAX_DEPTH: usize = 64;
const CRITERIA: [&str; 7] = [
    "acceptance criteria",
    "acceptance",
    "ac",
    "criteria",
    "success criteria",
    "definition of done",
    "done when",
];
/// The plain entries under such a heading are not meant as work.
const NOTES: [&str; 14] = [
    "notes",
    "note",
    "rules",
    "conventions",
    "constraints",
    "context",
    "background",
    "references",
    "links",
    "files",
    "done",
    "completed",
    "out of scope",
    "non-goals",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// A heading or a label. The whole file is the section of level 0.
    Section {
        level: usize,
    },
    Entry {
        indent: usize,
    },
    /// A line of text that says that the entries below it are criteria.
    CriteriaLabel {
        indent: usize,
        ends_at_blank: bool,
    },
}

/// A section, an entry or a criteria label. Nodes are stored in file order, so a node's descendants follow it directly.
pub struct Node {
    pub shape: Shape,
    pub parent: usize,
    /// One past the last node under it.
    pub end: usize,
    /// The indices of the node's own lines. The root may have none.
    pub lines: Vec<usize>,
    /// For an entry directly under a section: which list of the file it is in.
    pub list: Option<usize>,
    pub is_task: bool,
    /// Whether this node, or one under it, is a task.
    pub has_task: bool,
    /// The entries that are its criteria.
    pub criteria: Vec<usize>,
}

/// Entries with no paragraph between them.
#[derive(Default)]
pub struct List {
    pub section: usize,
    /// The lines of paragraphs and code between this list and the next list or heading.
    pub below: Vec<usize>,
    pub has_task: bool,
}

pub struct Outline {
    pub nodes: Vec<Node>,
    pub lists: Vec<List>,
    pub has_boxes: bool,
    pub warnings: Vec<(usize, String)>,
}

/// `text` in lower case, without the emphasis and punctuation around it.
pub fn bare(text: &str) -> String {
    text.trim_matches(|c: char| !c.is_alphanumeric())
        .to_lowercase()
}

fn names_criteria(line: &Line) -> bool {
    line.mark.is_none()
        && CRITERIA.contains(&bare(line.content.split('(').next().unwrap_or_default()).as_str())
}

impl Outline {
    /// On failure, returns the index of a line that is nested too deeply.
    pub fn of(lines: &[Line]) -> Result<Self, usize> {
        let mut outline = Self {
            nodes: Vec::new(),
            lists: Vec::new(),
            has_boxes: lines.iter().any(|line| line.mark.is_some()),
            warnings: Vec::new(),
        };
        outline.add(Shape::Section { level: 0 }, 0, None);
        outline.nest(lines)?;
        for index in (1..outline.nodes.len()).rev() {
            let Node { parent, end, .. } = outline.nodes[index];
            outline.nodes[parent].end = outline.nodes[parent].end.max(end);
        }
        outline.find_tasks(lines);
        Ok(outline)
    }

    fn add(&mut self, shape: Shape, parent: usize, line: Option<usize>) -> usize {
        let index = self.nodes.len();
        self.nodes.push(Node {
            shape,
            parent,
            end: index + 1,
            lines: Vec::from_iter(line),
            list: None,
            is_task: false,
            has_task: false,
            criteria: Vec::new(),
        });
        index
    }

    /// The node and those above it, nearest first.
    pub fn upwards(&self, node: usize) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(Some(node), |node| {
            (*node > 0).then(|| self.nodes[*node].parent)
        })
    }

    pub fn is_under(&self, node: usize, other: usize) -> bool {
        (other..self.nodes[other].end).contains(&node)
    }

    pub fn is_section(&self, node: usize) -> bool {
        matches!(self.nodes[node].shape, Shape::Section { .. })
    }

    /// The nearest node, from `node` upwards, that `holds` accepts as the parent of the next line.
    fn holder(&self, node: usize, holds: impl Fn(usize, Shape) -> bool) -> usize {
        let mut above = self.upwards(node);
        above
            .find(|node| holds(*node, self.nodes[*node].shape))
            .unwrap_or(0)
    }

    fn nest(&mut self, lines: &[Line]) -> Result<(), usize> {
        let mut current = 0;
        for (index, line) in lines.iter().enumerate() {
            let before = lines[..index].last().map_or(Kind::Blank, |line| line.kind);
            let follows_gap = matches!(before, Kind::Blank | Kind::Layout);
            let by_indent = self.holder(current, |_, shape| match shape {
                Shape::Section { .. } => true,
                Shape::Entry { indent } | Shape::CriteriaLabel { indent, .. } => {
                    line.indent > indent
                }
            });
            let is_outside = self.is_section(by_indent);
            let heads = |is_headed: &dyn Fn(&Line) -> bool| {
                let mut later = lines[index + 1..].iter();
                later
                    .find(|next| next.kind != Kind::Blank)
                    .is_some_and(|next| next.kind == Kind::Entry && is_headed(next))
            };
            let is_label = || {
                let text = line.content;
                (text.ends_with(':')
                    || super::order::numbered(text).is_some()
                    || text.starts_with("**") && text.ends_with("**"))
                    && text.split_whitespace().count() <= MOST_LABEL_WORDS
                    && heads(&|next| next.mark.is_some() || !self.has_boxes)
            };
            let level = match line.kind {
                Kind::Heading(level) if is_outside || line.mark.is_some() => Some(level),
                Kind::Text if is_outside && !names_criteria(line) && is_label() => {
                    Some(LABEL_LEVEL)
                }
                _ => None,
            };
            if let Some(own) = level {
                let parent = self.holder(
                    current,
                    |_, shape| matches!(shape, Shape::Section { level } if level < own),
                );
                current = self.add(Shape::Section { level: own }, parent, Some(index));
            } else if line.kind == Kind::Entry {
                current = self.add_entry(current, index, line, follows_gap);
                if self.upwards(current).count() > MAX_DEPTH {
                    return Err(index);
                }
            } else if matches!(line.kind, Kind::Text | Kind::Heading(_))
                && names_criteria(line)
                && heads(&|_| true)
            {
                let mut earlier = self.nodes[by_indent + 1..].iter();
                let ends_at_blank =
                    is_outside && earlier.any(|node| lines[node.lines[0]].mark.is_some());
                let shape = Shape::CriteriaLabel {
                    indent: line.indent,
                    ends_at_blank,
                };
                current = self.add(shape, by_indent, Some(index));
            } else if line.kind != Kind::Layout {
                if follows_gap && line.kind != Kind::Blank {
                    current = by_indent;
                }
                let has_entries = self.is_section(current) && self.nodes.len() > current + 1;
                match self.lists.last_mut() {
                    Some(list) if has_entries && list.section == current => list.below.push(index),
                    _ => self.nodes[current].lines.push(index),
                }
            }
        }
        Ok(())
    }

    fn add_entry(&mut self, current: usize, index: usize, line: &Line, follows_gap: bool) -> usize {
        // One extra space nests a plain entry. A checkbox needs two, since one space there is usually a typo.
        let step = if line.mark.is_some() { 2 } else { 1 };
        let parent = self.holder(current, |node, shape| match shape {
            Shape::Section { .. } => true,
            Shape::Entry { indent } => line.indent >= indent + step,
            Shape::CriteriaLabel {
                indent,
                ends_at_blank,
            } => line.indent >= indent && !(ends_at_blank && follows_gap && node != current),
        });
        let node = self.add(
            Shape::Entry {
                indent: line.indent,
            },
            parent,
            Some(index),
        );
        if self.is_section(parent) {
            if !self
                .lists
                .last()
                .is_some_and(|list| list.section == parent && list.below.is_empty())
            {
                self.lists.push(List {
                    section: parent,
                    ..List::default()
                });
            }
            self.nodes[node].list = Some(self.lists.len() - 1);
        }
        node
    }

    fn find_tasks(&mut self, lines: &[Line]) {
        let firsts = Vec::from_iter(
            self.nodes
                .iter()
                .map(|node| node.lines.first().map(|line| &lines[*line])),
        );
        let first = |node: usize| firsts[node].filter(|_| node > 0);
        let is_criteria = Vec::from_iter(
            (0..self.nodes.len()).map(|node| first(node).is_some_and(names_criteria)),
        );
        let is_notes =
            |node| first(node).is_some_and(|line| NOTES.contains(&bare(line.content).as_str()));
        let mut groups = Vec::new();
        let mut notes = Vec::new();
        for node in 1..self.nodes.len() {
            if self.upwards(node).any(|above| is_criteria[above]) {
                groups.extend(
                    self.upwards(node)
                        .skip(1)
                        .all(|above| !is_criteria[above])
                        .then_some(node),
                );
                continue;
            }
            let may_be_work =
                self.nodes[node].list.is_some() && !self.upwards(node).skip(1).any(is_notes);
            self.nodes[node].is_task = first(node).is_some_and(|line| line.mark.is_some())
                || may_be_work && !self.has_boxes;
            notes.extend(may_be_work.then_some(node));
        }
        for group in groups {
            self.give_criteria(group, lines);
        }
        for node in (0..self.nodes.len()).rev() {
            let has_task = self.nodes[node].has_task || self.nodes[node].is_task;
            let Node { parent, list, .. } = self.nodes[node];
            self.nodes[node].has_task = has_task;
            self.nodes[parent].has_task |= has_task;
            list.into_iter()
                .for_each(|list| self.lists[list].has_task |= has_task);
        }
        notes.retain(|node| {
            !self.nodes[*node].has_task
                && !self.upwards(*node).any(|above| self.nodes[above].is_task)
        });
        for plain in notes.chunk_by(|one, other| self.nodes[*one].list == self.nodes[*other].list) {
            let numbers = Vec::from_iter(
                plain
                    .iter()
                    .take(10)
                    .map(|node| (self.nodes[*node].lines[0] + 1).to_string()),
            );
            let more = if plain.len() > numbers.len() {
                ", …"
            } else {
                ""
            };
            let message = format!(
                "an entry with no box is a note for the workers, and no task (line {}{more})",
                numbers.join(", ")
            );
            self.warnings.push((self.nodes[plain[0]].lines[0], message));
        }
    }

    /// Makes the entries under `group` criteria of the nearest task. If there is none, the group's parent becomes the task.
    fn give_criteria(&mut self, group: usize, lines: &[Line]) {
        let Node { parent, end, .. } = self.nodes[group];
        let is_entry = |node: &usize| {
            let Node {
                shape, lines: own, ..
            } = &self.nodes[*node];
            matches!(shape, Shape::Entry { .. }) || lines[own[0]].mark.is_some()
        };
        let entries = Vec::from_iter((group + 1..end).filter(is_entry));
        let has_box = entries
            .iter()
            .any(|node| lines[self.nodes[*node].lines[0]].mark.is_some());
        let is_task = |node: &usize| self.nodes[*node].is_task;
        let above = self.upwards(parent).find(is_task);
        let before = || {
            (parent..group)
                .rfind(is_task)
                .map(|last| self.upwards(last).filter(is_task).last().unwrap_or(last))
        };
        let near = above
            .or_else(before)
            .or_else(|| (end..self.nodes[parent].end).rfind(is_task));
        if near.is_none() && (entries.is_empty() || self.has_boxes && !has_box) {
            return;
        }
        let owner = near.unwrap_or(parent);
        if above.is_none() && near.is_some() && has_box {
            let message = format!(
                "the boxes below are read as criteria of the item on line {}, and not as tasks",
                self.nodes[owner].lines[0] + 1
            );
            self.warnings.push((self.nodes[group].lines[0], message));
        }
        self.nodes[owner].is_task = true;
        self.nodes[owner].criteria.extend(entries);
    }
}
