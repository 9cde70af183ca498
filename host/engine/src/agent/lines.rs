//! Cutting a byte stream into lines of bounded length.

/// Well above any event that a CLI prints, images included.
const LINE_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
    overlong: bool,
    /// A line was too long, and was left out.
    pub dropped: bool,
}

impl Lines {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<String> {
        let mut lines = Vec::new();
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            self.extend(&bytes[start..end]);
            lines.extend(self.end_line());
            start = end + 1;
        }
        self.extend(&bytes[start..]);
        lines
    }

    fn extend(&mut self, bytes: &[u8]) {
        self.overlong |= self.unfinished.len() + bytes.len() > LINE_BYTES;
        if self.overlong {
            self.unfinished = Vec::new();
            self.dropped = true;
        } else {
            self.unfinished.extend(bytes);
        }
    }

    fn end_line(&mut self) -> Option<String> {
        let line = std::mem::take(&mut self.unfinished);
        let line = String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(&line));
        (!std::mem::take(&mut self.overlong)).then(|| line.into_owned())
    }

    /// The last line, if the stream did not end it.
    pub fn finish(&mut self) -> Vec<String> {
        self.end_line()
            .filter(|line| !line.is_empty())
            .into_iter()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overlong_line_is_dropped_and_its_neighbours_are_kept() {
        let mut lines = Lines::default();
        assert_eq!(lines.push(b"a\r\nb"), ["a"]);
        assert_eq!(lines.push(b"\xff\n"), ["b\u{fffd}"]);
        assert!(!lines.dropped);
        assert!(lines.push(&vec![b'x'; LINE_BYTES + 1]).is_empty());
        assert_eq!(lines.push(b"x\nc\nd"), ["c"]);
        assert_eq!(
            (lines.finish(), lines.dropped),
            (vec!["d".to_owned()], true)
        );
    }
}
