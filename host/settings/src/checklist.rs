//! The open items of a Markdown checklist.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

#[derive(Debug, Default, PartialEq)]
pub struct OpenItem {
    pub line: usize,
    /// As it was typed, with all that is indented under it but for other open items.
    pub text: String,
    /// The open item that it is a part of.
    pub parent: Option<usize>,
}

/// What follows an empty box at the start of a list item.
fn after_empty_box(item: &str) -> Option<&str> {
    let content = item
        .trim_start()
        .trim_start_matches(|c: char| c.is_ascii_digit())
        .get(1..)?
        .trim_start();
    let rest = content
        .strip_prefix('[')?
        .trim_start_matches([' ', '\u{a0}'])
        .strip_prefix(']')
        .or(content.strip_prefix('☐'))?;
    // `[](…)` is a link.
    Some(rest).filter(|rest| !rest.starts_with('('))
}

pub fn open_items(markdown: &str) -> Vec<OpenItem> {
    // As a word processor or a web page leaves them.
    let markdown = markdown
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{a0}', " ");
    let (mut items, mut around) = (Vec::<OpenItem>::new(), Vec::<Option<usize>>::new());
    let (mut line, mut counted) = (1, 0);
    for (event, span) in
        Parser::new_ext(&markdown, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter()
    {
        match event {
            Event::Start(Tag::Item) => {
                let whole = markdown[span.clone()].trim_start_matches('\n');
                let start = span.end - whole.len();
                (line, counted) = (
                    line + markdown[counted.min(start)..start].matches('\n').count(),
                    start,
                );
                let text = after_empty_box(whole)
                    .filter(|text| !text.trim().is_empty() && !text.trim_start().starts_with("~~"));
                let parent = around.iter().rev().find_map(|open| *open);
                around.push(text.map(|_| items.len()));
                if let Some(text) = text {
                    parent.into_iter().for_each(|parent| {
                        items[parent].text = items[parent].text.replacen(whole.trim(), "", 1)
                    });
                    items.push(OpenItem {
                        line,
                        text: text.to_owned(),
                        parent,
                    });
                }
            }
            Event::End(TagEnd::Item) => drop(around.pop()),
            _ => {}
        }
    }
    items
        .iter_mut()
        .for_each(|item| item.text = item.text.trim().to_owned());
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_reader_takes_for_open_is() {
        let markdown = "# Plan\r\n\r\n- [ ] One\r\n  goes on\r\n  - a detail\r\n- [x] Done\r\n* [] Two\r\n  1. [\u{a0}] Part\r\n- [ ] ~~Dropped~~\r\n- [](link)\r\n\r\n```\r\n- [ ] Code\r\n```\r\n<!--\r\n- [ ] Comment\r\n-->\r\n";
        let found = Vec::from_iter(
            open_items(markdown)
                .into_iter()
                .map(|item| (item.line, item.text, item.parent)),
        );
        assert_eq!(
            found,
            [
                (3, "One\n  goes on\n  - a detail".into(), None),
                (7, "Two".into(), None),
                (8, "Part".into(), Some(1))
            ]
        );
    }
}
