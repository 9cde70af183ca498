//! Builds the tree from the parser's events, counting as it goes.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use alp_model::{Code, Error};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput};

use super::{
    Ambiguity, Entry, MAX_BYTES, MAX_DEPTH, MAX_EXPANDED_BYTES, MAX_NODES, Node, Value, invalid,
};

const QUOTE_IT: &str =
    "put the value in quotes if it holds `: ` or ` #`, or starts with one of ! & * [ { % @ `";

const HARD_SPACE: &str = "a no-break space (U+00A0) stands where YAML needs a space";

/// Reads one YAML document. `file` only names the source.
pub fn parse(file: &Path, bytes: &[u8]) -> Result<Node, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(too_large(
            file,
            1,
            format!("the file is over {} MiB", MAX_BYTES >> 20),
        ));
    }
    let text = str::from_utf8(bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()]
            .split(|&byte| byte == b'\n')
            .count();
        invalid(file, line, "this is not UTF-8 text").hint("save the file as UTF-8")
    })?;
    let text = text.trim_start_matches('\u{feff}');
    let parser = Parser::new_from_str(text);
    let mut builder = Builder {
        file,
        lines: text.lines().collect(),
        parser,
        anchors: HashMap::new(),
        nodes: 0,
        bytes: 0,
    };
    let mut root = Node {
        line: 1,
        value: Value::Null,
        doubt: None,
    };
    while let Some(node) = builder.node(0)? {
        if root.is_null() {
            root = node;
        } else if !node.is_null() {
            let error = invalid(file, node.line, "a second document starts here");
            return Err(error.hint("keep one document in each file"));
        }
    }
    Ok(root)
}

/// Whether `text` has a no-break space as indentation, or after what was meant to be a key.
fn has_hard_space(text: &str) -> bool {
    let after_key = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    text.starts_with('\u{a0}') || after_key.starts_with(":\u{a0}")
}

fn too_large(file: &Path, line: usize, message: String) -> Error {
    let error = invalid(file, line, message);
    Error::new(Code::YamlTooLarge, error.message).hint("split the file, or use fewer aliases")
}

struct Builder<'a> {
    file: &'a Path,
    lines: Vec<&'a str>,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    nodes: usize,
    bytes: usize,
}

impl Builder<'_> {
    /// The next value; `None` at the end of a collection or of the file.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Error> {
        while let Some(next) = self.parser.next() {
            let (event, span) =
                next.map_err(|error| self.syntax_error(error.marker().line(), error.info()))?;
            let line = span.start.line();
            // YAML would drop the `!` of `cmd: ! grep x`, and so turn the check around.
            if let Some(tag) = event.tag().filter(|tag| !tag.is_yaml_core_schema()) {
                let message = format!("YAML reads `{}` as a tag, not as text", tag.original());
                return Err(invalid(self.file, line, message).hint("put the whole value in quotes"));
            }
            let mut doubt = None;
            let value = match &event {
                Event::Scalar {
                    value, style, tag, ..
                } => {
                    let forced_text = tag
                        .as_ref()
                        .is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                    let plain = matches!(style, ScalarStyle::Plain { .. }) && !forced_text;
                    if plain && has_hard_space(value) {
                        return Err(self.syntax_error(line, HARD_SPACE.to_owned()));
                    }
                    self.spend(line, depth, value.len())?;
                    doubt = self.doubt(
                        value,
                        plain,
                        matches!(style, ScalarStyle::Folded { .. }),
                        line,
                        span.end.line(),
                    );
                    match &**value {
                        "" | "~" | "null" | "Null" | "NULL" if plain => Value::Null,
                        text => Value::Scalar {
                            text: text.to_owned(),
                            plain,
                        },
                    }
                }
                Event::SequenceStart { .. } => {
                    self.spend(line, depth, 0)?;
                    let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                    Value::List(items.collect::<Result<_, _>>()?)
                }
                Event::MappingStart { .. } => {
                    self.spend(line, depth, 0)?;
                    Value::Map(self.entries(depth + 1)?)
                }
                Event::Alias { anchor_id, .. } => {
                    let inside_itself =
                        || invalid(self.file, line, "this alias is inside its own anchor");
                    let node = self
                        .anchors
                        .get(anchor_id)
                        .ok_or_else(inside_itself)?
                        .clone();
                    self.spend_on_copy(&node, line, depth)?;
                    return Ok(Some(node));
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Ok(None),
                _ => continue,
            };
            let node = Node { line, value, doubt };
            if let Some(anchor) = event.anchor_id() {
                self.spend_on_copy(&node, line, depth)?;
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    /// How YAML may have misread the scalar on the lines from `first` to `last`.
    fn doubt(
        &self,
        value: &str,
        plain: bool,
        folded: bool,
        first: usize,
        last: usize,
    ) -> Option<Ambiguity> {
        let lines = self
            .lines
            .get(first.checked_sub(1)?..last.min(self.lines.len()))
            .filter(|_| !value.is_empty())?;
        if plain
            && let [.., line] = lines
            && line.len() < 10_000
            && let Some((before, rest)) = line.split_once(" #")
            && !rest.is_empty()
            && !rest.starts_with([' ', '#'])
            && !before.ends_with(' ')
            && value.ends_with(before.rsplit(' ').next()?)
        {
            return Some(Ambiguity::Comment(format!("#{rest}")));
        }
        let is_joined = |pair: &&[&str]| {
            let one = pair[0].trim().rsplit(' ').next().unwrap_or_default();
            let next = pair[1].trim();
            !one.is_empty() && !next.is_empty() && value.contains(&format!("{one} {next}"))
        };
        let joined = lines
            .windows(2)
            .take(100)
            .filter(|_| plain || folded)
            .filter(is_joined);
        let joined: Vec<_> = joined
            .flatten()
            .map(|line| line.trim().to_owned())
            .collect();
        (!joined.is_empty()).then_some(Ambiguity::Folded(joined))
    }

    /// Looks for damage from pasting, such as a tab or a Markdown fence, which the parser's own message would not explain.
    fn syntax_error(&self, line: usize, message: String) -> Error {
        let mut nearby = (1..)
            .zip(&self.lines)
            .take(line)
            .skip(line.saturating_sub(2));
        let pasted = nearby.find_map(|(line, text)| {
            let (problem, hint) = if has_hard_space(text.trim_start_matches([' ', '-'])) {
                (HARD_SPACE, "replace it with an ordinary space")
            } else if text.starts_with("```") {
                ("this is a Markdown fence", "remove the ``` lines")
            } else if text.trim_start_matches(' ').starts_with('\t') {
                ("this line is indented with a tab", "indent with spaces")
            } else {
                return None;
            };
            Some(invalid(self.file, line, problem).hint(hint))
        });
        pasted.unwrap_or_else(|| invalid(self.file, line, message).hint(QUOTE_IT))
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        let mut seen = HashSet::new();
        while let Some(key) = self.node(depth)? {
            let line = key.line;
            let Some(mut node) = self.node(depth)? else {
                break;
            };
            let has_colon = |key: &str| {
                self.lines.get(line - 1).is_some_and(|text| {
                    text.contains(&format!("{key}:")) || text.contains(&format!("{key}\":"))
                })
            };
            if node.is_null() && key.as_plain().is_some_and(|key| !has_colon(key)) {
                node.doubt = Some(Ambiguity::NoColon);
            }
            if key.as_plain() == Some("<<") {
                for source in node.as_list().unwrap_or(std::slice::from_ref(&node)) {
                    let not_a_map =
                        || invalid(self.file, line, "`<<` needs a mapping, or a list of them");
                    merged.extend_from_slice(source.as_map().ok_or_else(not_a_map)?);
                }
                continue;
            }
            let not_text = || invalid(self.file, line, "a key must be text").hint(QUOTE_IT);
            let key = key.as_text().ok_or_else(not_text)?.to_owned();
            if !seen.insert(key.clone()) {
                let error = invalid(self.file, line, format!("{key}: this key is given twice"));
                return Err(error.hint("keep one of the two"));
            }
            entries.push(Entry { key, line, node });
        }
        entries.extend(
            merged
                .into_iter()
                .filter(|entry| seen.insert(entry.key.clone())),
        );
        Ok(entries)
    }

    fn spend(&mut self, line: usize, depth: usize, bytes: usize) -> Result<(), Error> {
        self.nodes += 1;
        self.bytes += bytes;
        let excess = if depth > MAX_DEPTH {
            format!("values are nested over {MAX_DEPTH} deep")
        } else if self.nodes > MAX_NODES {
            format!("the file holds over {MAX_NODES} values, with its aliases expanded")
        } else if self.bytes > MAX_EXPANDED_BYTES {
            format!(
                "the file holds over {} MiB, with its aliases expanded",
                MAX_EXPANDED_BYTES >> 20
            )
        } else {
            return Ok(());
        };
        Err(too_large(self.file, line, excess))
    }

    fn spend_on_copy(&mut self, node: &Node, line: usize, depth: usize) -> Result<(), Error> {
        self.spend(line, depth, node.as_text().map_or(0, str::len))?;
        for item in node.as_list().unwrap_or_default() {
            self.spend_on_copy(item, line, depth + 1)?;
        }
        for entry in node.as_map().unwrap_or_default() {
            self.spend(line, depth + 1, entry.key.len())?;
            self.spend_on_copy(&entry.node, line, depth + 1)?;
        }
        Ok(())
    }
}
