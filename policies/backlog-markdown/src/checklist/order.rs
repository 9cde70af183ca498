//! Works out what each item must wait for: its sub-items, the phase before it, and the items that its text names.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use alp_sdk::backlog::State;

use super::lines::Kind;
use super::notes::Notes;
use super::outline::bare;
use super::{Checklist, spec_kit};

const MAX_NEEDS: usize = 200_000;
/// Words that, followed by a number as in "Phase 2", mean that the numbered parts run in order.
const IN_TURN: [&str; 7] = [
    "phase",
    "stage",
    "step",
    "milestone",
    "wave",
    "sprint",
    "round",
];
const NUMBERED: [&str; 4] = ["task", "item", "part", "no"];
const WAITS_FOR: [&str; 7] = [
    "depends on",
    "depend on",
    "dependent on",
    "depends upon",
    "blocked by",
    "blocked on",
    "waits for",
];
/// Words that may state a dependency, but are also common in ordinary sentences.
const MAY_WAIT_FOR: [&str; 4] = ["after", "once", "requires", "needs"];
const ONE_BY_ONE: [&str; 6] = [
    "in order",
    "in this order",
    "in that order",
    "one after another",
    "one by one",
    "sequentially",
];
const PREVIOUS: [&str; 10] = [
    "that",
    "this",
    "the above",
    "above",
    "previous",
    "the previous",
    "the previous one",
    "the previous item",
    "the previous task",
    "the previous step",
];

/// The dependencies of the items, indexed by each item's position in the checklist.
#[derive(Default)]
pub struct Order {
    pub needs: Vec<BTreeSet<usize>>,
    /// For each item, the ids that it needs but that no item of this file has.
    pub elsewhere: Vec<Vec<String>>,
    pub warnings: Vec<(usize, String)>,
    pub is_too_large: bool,
}

struct Finder<'a> {
    list: &'a Checklist<'a>,
    /// The nodes that each name may mean.
    names: HashMap<String, Vec<usize>>,
    /// For each node, the nearest earlier sibling that holds a task.
    previous: Vec<Option<usize>>,
    count: usize,
    order: Order,
}

/// The word and the number that `text` starts with, such as `phase` and `2`.
pub fn numbered(text: &str) -> Option<(String, String)> {
    let text = bare(text);
    let mut words = text
        .split(|c: char| c.is_whitespace() || ":*#,".contains(c))
        .filter(|word| !word.is_empty());
    let word = words.next()?;
    let number = words.next()?.trim_end_matches(['.', ')']);
    let is_number = number.starts_with(|c: char| c.is_ascii_digit())
        || number.len() == 1 && number != "-"
        || [
            "ii", "iii", "iv", "vi", "one", "two", "three", "four", "five", "six",
        ]
        .contains(&number);
    (is_number && (IN_TURN.contains(&word) || NUMBERED.contains(&word)))
        .then(|| (word.to_owned(), number.to_owned()))
}

/// What follows each use of `phrase` as whole words, up to the end of its clause.
fn after_each<'t>(text: &'t str, phrase: &'t str) -> impl Iterator<Item = &'t str> {
    let is_inside_word = |c: char| c.is_alphanumeric() || "-_`/".contains(c);
    text.match_indices(phrase)
        .take(20)
        .filter_map(move |(at, _)| {
            let rest = &text[at + phrase.len()..];
            let clause = rest
                .trim_start_matches([':', '*', ' '])
                .split([')', ';'])
                .next()?
                .split(". ")
                .next()?;
            (!text[..at].ends_with(is_inside_word) && !rest.starts_with(is_inside_word))
                .then_some(clause.trim())
        })
}

pub fn find(list: &Checklist) -> Order {
    let nodes = &list.outline.nodes;
    let count = list.items.len();
    let mut last_child = vec![None; nodes.len()];
    let previous = nodes.iter().enumerate().map(|(index, node)| {
        (index > 0 && node.has_task)
            .then(|| last_child[node.parent].replace(index))
            .flatten()
    });
    let mut finder = Finder {
        list,
        names: HashMap::new(),
        previous: previous.collect(),
        count: 0,
        order: Order {
            needs: vec![BTreeSet::new(); count],
            elsewhere: vec![Vec::new(); count],
            ..Order::default()
        },
    };
    finder.learn_names();
    for (index, item) in list.items.iter().enumerate() {
        finder.link(
            index..index + 1,
            index + 1..finder.items_under(item.node).end,
        );
        for typed in &item.notes.needs {
            finder.follow_note(index, typed);
        }
    }
    for node in (0..nodes.len()).filter(|node| nodes[*node].has_task) {
        finder.follow_words(node);
    }
    if list.is_of_spec_kit {
        finder.follow_spec_kit();
    } else {
        finder.follow_numbers();
    }
    finder.order
}

impl Finder<'_> {
    fn items_under(&self, node: usize) -> Range<usize> {
        let first_from = |node| self.list.items.partition_point(|item| item.node < node);
        first_from(node)..first_from(self.list.outline.nodes[node].end)
    }

    fn is_open(&self, item: usize) -> bool {
        self.list.items[item].task.state == State::Open
    }

    fn has_open(&self, node: usize) -> bool {
        self.items_under(node).any(|item| self.is_open(item))
    }

    fn link(&mut self, later: Range<usize>, earlier: Range<usize>) {
        let earlier =
            Vec::from_iter(earlier.filter(|item| self.list.items[*item].task.state != State::Done));
        for item in later {
            if self.is_open(item) && !self.order.is_too_large {
                self.order.needs[item].extend(&earlier);
                self.count += earlier.len();
                self.order.is_too_large = self.count > MAX_NEEDS;
            }
        }
    }

    fn link_nodes(&mut self, later: usize, earlier: usize) {
        self.link(self.items_under(later), self.items_under(earlier));
    }

    fn learn_names(&mut self) {
        let list = self.list;
        let mut learn = |name: String, node: usize| {
            let nodes = self.names.entry(name).or_default();
            nodes.extend((nodes.last() != Some(&node)).then_some(node));
        };
        for node in (1..list.outline.nodes.len()).filter(|node| list.outline.nodes[*node].has_task)
        {
            let line = &list.lines[list.texts[node][0]];
            let mut notes = Notes::default();
            let title = bare(&notes.take_from(line.content));
            let label = bare(title.split_whitespace().next().unwrap_or_default());
            let label = Some(label).filter(|label| label.contains(|c: char| c.is_ascii_digit()));
            let names = [
                numbered(&title).map(|(word, number)| format!("{word} {number}")),
                line.number.map(str::to_owned),
                notes.id.map(|id| bare(&id)),
                label,
                Some(title),
            ];
            names
                .into_iter()
                .flatten()
                .for_each(|name| learn(name, node));
            if let Some(item) = list
                .items
                .binary_search_by_key(&node, |item| item.node)
                .ok()
                .map(|at| &list.items[at])
            {
                learn(bare(&item.task.id), node);
            }
        }
    }

    /// The node that `name` refers to in the text of `asker`. If several have that name, it must be a sibling of `asker`.
    fn named(&self, name: &str, asker: usize) -> Option<usize> {
        let outline = &self.list.outline;
        let name = bare(name);
        if PREVIOUS.contains(&&*name) {
            return self.previous[asker];
        }
        let number = || {
            self.names.get(
                &numbered(&name)
                    .filter(|(_, number)| name.ends_with(number))?
                    .1,
            )
        };
        let nodes = self.names.get(&name).or_else(number)?;
        let mut beside = nodes
            .iter()
            .filter(|node| outline.nodes[**node].parent == outline.nodes[asker].parent);
        let found = match nodes[..] {
            [only] => only,
            _ => *beside.next().filter(|_| beside.next().is_none())?,
        };
        (!outline.is_under(asker, found) && !outline.is_under(found, asker)).then_some(found)
    }

    /// The nodes named at the start of `clause`, and whether every name in its list was recognised.
    fn resolve(&self, clause: &str, asker: usize) -> (Vec<usize>, bool) {
        if let Some(node) = self.named(clause, asker) {
            return (vec![node], true);
        }
        let mut found = Vec::new();
        for piece in clause
            .split([',', '&', '+'])
            .flat_map(|piece| piece.split(" and "))
            .filter(|piece| !piece.trim().is_empty())
        {
            let piece = [" is ", " are ", " has ", " have ", " lands", " being "]
                .iter()
                .fold(piece, |piece, verb| {
                    piece.split(verb).next().unwrap_or(piece)
                });
            let words = Vec::from_iter(piece.split_whitespace());
            // Accept a name at the start of a longer phrase only if it is a label like `T1`, or code. "After 3 tries" names no
            // item.
            let start = |count: usize| {
                let name = words.get(..count)?.join(" ");
                let is_label = name.contains(|c: char| c.is_ascii_digit())
                    && !name.chars().all(|c| c.is_ascii_digit() || c == '.');
                self.named(&name, asker)
                    .filter(|_| is_label || name.starts_with('`'))
            };
            let span = ["–", "-", "..", " to ", " through "]
                .iter()
                .find_map(|dash| {
                    let (first, last) = piece.split_once(dash)?;
                    Some(self.named(first, asker)?..=self.named(last, asker)?)
                        .filter(|span| !span.contains(&asker) && !span.is_empty())
                });
            match (self.named(piece, asker), span) {
                (Some(node), _) => found.push(node),
                (None, Some(span)) => found.extend(span.filter(|node| {
                    self.list.outline.nodes[*node].is_task
                        && !self.list.outline.is_under(asker, *node)
                })),
                (None, None) => match start(2).or_else(|| start(1)) {
                    Some(node) => found.push(node),
                    None => return (found, false),
                },
            }
        }
        let is_whole = !found.is_empty();
        (found, is_whole)
    }

    /// Applies a `(needs: …)` note. An unknown name is kept as an id, since that task may be in another source or have landed.
    fn follow_note(&mut self, item: usize, typed: &str) {
        let node = self.list.items[item].node;
        for piece in typed.split(',') {
            let names = match self.named(piece, node) {
                Some(_) => vec![piece],
                None => piece
                    .split_whitespace()
                    .filter(|word| *word != "and")
                    .collect(),
            };
            for name in names {
                match self.named(name, node) {
                    Some(earlier) => self.link_nodes(node, earlier),
                    None => self.items_under(node).for_each(|item| {
                        self.order.elsewhere[item].push(name.trim_matches('`').to_owned())
                    }),
                }
            }
        }
    }

    fn follow_words(&mut self, node: usize) {
        let list = self.list;
        let own = &list.outline.nodes[node];
        let is_task = list.outline.nodes[node].is_task;
        if !self.has_open(node) || list.is_of_spec_kit && !is_task {
            return;
        }
        let below = list
            .outline
            .lists
            .iter()
            .filter(|list| list.section == node)
            .flat_map(|list| &list.below);
        let below = Vec::from_iter(
            list.outline
                .is_section(node)
                .then_some(below)
                .into_iter()
                .flatten(),
        );
        for (place, index) in list.texts[node].iter().chain(below).enumerate() {
            let line = &list.lines[*index];
            if line.kind == Kind::Quoted {
                continue;
            }
            let text = Notes::default().take_from(line.content).to_lowercase();
            // Take no dependency from the text around a list, since it could be about any of the items.
            let is_about_node = node > 0 && (is_task || own.lines.contains(index));
            for phrase in WAITS_FOR.iter().chain(&MAY_WAIT_FOR).chain(&["before"]) {
                for clause in after_each(&text, phrase) {
                    let (nodes, is_whole) = self.resolve(clause, node);
                    let is_plain = WAITS_FOR.contains(phrase) || *phrase == "after" && place == 0;
                    // In "After T1, add a test", the text after the comma is no name, so a partial match is enough.
                    let is_read = is_whole || !nodes.is_empty() && !WAITS_FOR.contains(phrase);
                    if is_about_node {
                        for other in &nodes {
                            match *phrase {
                                "before" => self.link_nodes(*other, node),
                                _ => self.link_nodes(node, *other),
                            }
                        }
                    }
                    let is_kept =
                        is_about_node && is_read || list.is_of_spec_kit && *phrase == "after";
                    if !is_kept && (is_plain || !nodes.is_empty()) {
                        let clause = String::from_iter(clause.chars().take(40));
                        let message = format!(
                            "if \"{phrase} {clause}\" is about the order of the items, that order is not kept; write `(needs: ID)` on the item that waits"
                        );
                        self.order.warnings.push((*index, message));
                    }
                }
            }
            let opening = bare(text.split_whitespace().next().unwrap_or_default());
            if place == 0 && ["then", "afterwards", "finally", "lastly"].contains(&&*opening) {
                let earlier =
                    std::iter::successors(self.previous[node], |node| self.previous[*node]);
                let is_last = opening.ends_with("ly");
                let earlier = Vec::from_iter(
                    earlier
                        .filter(|node| self.has_open(*node))
                        .take(if is_last { usize::MAX } else { 1 }),
                );
                earlier
                    .into_iter()
                    .for_each(|earlier| self.link_nodes(node, earlier));
            }
            let is_in_turn =
                |phrase: &&str| after_each(&text, phrase).any(|rest| !rest.starts_with("to "));
            if ONE_BY_ONE.iter().any(is_in_turn) {
                let under = self.items_under(node);
                let is_leaf = |item: &usize| self.items_under(list.items[*item].node).len() == 1;
                let leaves =
                    Vec::from_iter(under.filter(is_leaf).map(|item| list.items[item].node));
                self.in_turn(&leaves);
            }
        }
    }

    fn in_turn(&mut self, nodes: &[usize]) {
        let open = Vec::from_iter(nodes.iter().filter(|node| self.has_open(**node)));
        open.windows(2)
            .for_each(|pair| self.link_nodes(*pair[1], *pair[0]));
    }

    /// Puts numbered phases and steps in order. Other numbers are often just a ranking, so they only get a warning.
    fn follow_numbers(&mut self) {
        let list = self.list;
        let mut series = HashMap::<_, Vec<usize>>::new();
        for (index, node) in list.outline.nodes.iter().enumerate().skip(1) {
            let line = &list.lines[node.lines[0]];
            let word = numbered(line.content).map(|(word, _)| word);
            if node.has_task {
                let word = word.or(line.number.map(str::to_owned).map(|_| String::new()));
                word.into_iter()
                    .for_each(|word| series.entry((node.parent, word)).or_default().push(index));
            } else if word.is_some()
                && list.outline.is_section(index)
                && !list
                    .outline
                    .upwards(index)
                    .any(|above| list.outline.nodes[above].is_task)
            {
                let message = "this heading has no item below it, so it is a note for the workers, and no task";
                self.order
                    .warnings
                    .push((node.lines[0], message.to_owned()));
            }
        }
        for ((_, word), mut nodes) in series {
            if IN_TURN.contains(&&*word) {
                self.in_turn(&nodes);
                continue;
            }
            nodes.retain(|node| self.has_open(*node));
            let is_free = |node: &usize| {
                self.items_under(*node).all(|item| {
                    self.order.needs[item]
                        .iter()
                        .all(|need| self.items_under(*node).contains(need))
                })
            };
            if nodes.len() > 1 && nodes.iter().all(is_free) {
                let message = "these numbers set no order, so the items run side by side; write \"in order\" above them to keep it";
                self.order
                    .warnings
                    .push((list.texts[nodes[0]][0], message.to_owned()));
            }
        }
    }

    /// Spec Kit's tasks run in order, except that consecutive `[P]` tasks under one heading run in parallel.
    fn follow_spec_kit(&mut self) {
        let list = self.list;
        let is_top = |item: &usize| {
            !list
                .outline
                .upwards(list.items[*item].node)
                .skip(1)
                .any(|node| list.outline.nodes[node].is_task)
        };
        let tops = Vec::from_iter((0..list.items.len()).filter(is_top));
        let go_together = |one: &usize, other: &usize| {
            let [one, other] = [one, other].map(|item| &list.items[*item]);
            spec_kit::is_parallel(one)
                && spec_kit::is_parallel(other)
                && list.outline.nodes[one.node].parent == list.outline.nodes[other.node].parent
        };
        let mut earlier = Vec::new();
        for group in tops.chunk_by(go_together) {
            let open = Vec::from_iter(
                group
                    .iter()
                    .map(|item| list.items[*item].node)
                    .filter(|node| self.has_open(*node)),
            );
            for later in &open {
                earlier
                    .iter()
                    .for_each(|earlier| self.link_nodes(*later, *earlier));
            }
            if !open.is_empty() {
                earlier = open;
            }
        }
    }
}
