//! Parses the formatted lines in an agent's last answer: a reviewer's opinion, and a worker's dispute.

/// What the reviewer said of one guidance criterion.
#[derive(Debug, PartialEq, Eq)]
pub struct Opinion {
    pub met: bool,
    pub reason: String,
}

/// Finds `REVIEW <id>: PASS|FAIL <reason>`. The line must start at the margin, where no line of a
/// quoted diff can, and if the reviewer contradicts itself the criterion is not met.
pub fn opinion(answer: &str, id: &str) -> Option<Opinion> {
    let emphasis = ['*', '`'];
    let label = format!("REVIEW {id}:");
    let opinions = answer.lines().filter_map(|line| {
        let rest = line.trim_start_matches(emphasis).strip_prefix(&label)?;
        let rest = rest.trim_start_matches(['*', '`', ' ']);
        let (word, reason) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let met = match word.trim_end_matches(['*', '`', '.', ',', ':']) {
            "PASS" => true,
            "FAIL" => false,
            _ => return None,
        };
        let reason = reason
            .trim_start_matches([' ', '-', '–', '—', ':'])
            .trim_end();
        Some(Opinion {
            met,
            reason: reason.to_owned(),
        })
    });
    opinions.min_by_key(|opinion| opinion.met)
}

/// The reason that follows `DISPUTE <id>:` at the margin, to the end of its paragraph.
pub fn dispute(closing_words: &str, id: &str) -> Option<String> {
    let label = format!("DISPUTE {id}:");
    let mut lines = closing_words.lines();
    let first = lines.find_map(|line| line.trim_start_matches(['*', '`']).strip_prefix(&label))?;
    let rest = lines.take_while(|line| !line.trim().is_empty() && !line.contains("DISPUTE "));
    let reason = Vec::from_iter([first].into_iter().chain(rest)).join(" ");
    let reason = reason.trim_matches(['*', '`', ' ']);
    (!reason.is_empty()).then(|| reason.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dispute_needs_the_faults_id_and_a_reason() {
        let words = "Done.\n**DISPUTE fault#1.1:** the goal says\notherwise\n\nBye\nDISPUTE fault#1.2:\n\n DISPUTE fault#1.3: quoted";
        assert_eq!(
            ["fault#1.1", "fault#1.2", "fault#1.3", "fault#1"].map(|id| dispute(words, id)),
            [Some("the goal says otherwise".to_owned()), None, None, None]
        );
    }

    #[test]
    fn only_a_clear_line_at_the_margin_counts() {
        let met = |answer| opinion(answer, "style").map(|opinion| opinion.met);
        assert_eq!(
            met("Looks fine.\n**REVIEW style: PASS** - tidy\r\n"),
            Some(true)
        );
        assert_eq!(met("REVIEW style: FAIL\nREVIEW style: PASS"), Some(false));
        for unreadable in [
            "LGTM",
            "+REVIEW style: PASS",
            " REVIEW style: PASS",
            "REVIEW style: PASSABLE",
            "REVIEW style: PASS|FAIL",
            "REVIEW styles: PASS",
        ] {
            assert_eq!(met(unreadable), None, "{unreadable}");
        }
        assert_eq!(
            opinion("REVIEW a: FAIL - too long", "a").unwrap().reason,
            "too long"
        );
    }
}
