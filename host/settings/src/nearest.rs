//! "Did you mean" for keys and names.

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a, T>(word: &str, candidates: impl IntoIterator<Item = &'a T>) -> Option<&'a str>
where
    T: AsRef<str> + ?Sized + 'a,
{
    let plain = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let word = plain(alp_model::text::head(word, 200));
    let tolerance = word.chars().count().div_ceil(3);
    candidates
        .into_iter()
        .map(AsRef::as_ref)
        .map(|candidate| (strsim::osa_distance(&word, &plain(candidate)), candidate))
        .filter(|&(distance, _)| distance <= tolerance)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_close_name_is_suggested() {
        let known = ["writePaths", "presets"];
        assert_eq!(nearest("write_paths", known), Some("writePaths"));
        assert_eq!(nearest("perset", &known), Some("presets"));
        assert_eq!(nearest("colour", &known.map(String::from)), None);
    }
}
