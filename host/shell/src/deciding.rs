//! Which script decides whether a check passes.

use crate::commands;

/// These judge another program's work, so that program does not decide.
const JUDGES: [&str; 4] = ["test", "grep", "diff", "cmp"];

/// The script whose exit code decides `check`, as in `sh verify.sh`. Whoever wrote that script wrote the check.
pub fn deciding_script(check: &str) -> Option<String> {
    let all = commands(check).ok()?;
    let last = all.iter().rfind(|command| !command.is_observed)?;
    let words = last.words.iter().map(String::as_str);
    let mut words = words.filter(|word| !word.contains('=') && !word.starts_with('-'));
    let program = words.next().filter(|program| !JUDGES.contains(program))?;
    let script = if program.starts_with("./") {
        program
    } else {
        words.next().unwrap_or(program)
    };
    Some(script.trim_start_matches("./").to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_script_decides_unless_something_judges_what_it_does() {
        for (check, expected) in [
            ("sh verify.sh", Some("verify.sh")),
            ("make && A=1 ./bin/verify all\n", Some("bin/verify")),
            ("python3 -B verify.py", Some("verify.py")),
            ("sh 'my verify.sh' 'a;b' 2>&1 # all", Some("my verify.sh")),
            ("sh verify.sh $(git ls-files)", Some("verify.sh")),
            ("sh greet.sh Ada | grep Ada", None),
            ("[ \"$(sh greet.sh)\" = Hello ]", None),
            ("test -s greet.sh", None),
        ] {
            assert_eq!(
                super::deciding_script(check).as_deref(),
                expected,
                "{check}"
            );
        }
    }
}
