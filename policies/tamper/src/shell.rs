//! Which programs a script starts, once the wrappers around them are taken off.

use alp_sdk::Result;
#[cfg(target_family = "wasm")]
use alp_sdk::evaluator::shell as parser;
#[cfg(not(target_family = "wasm"))]
use alp_shell as parser;

pub struct Command {
    /// Without leading assignments and wrappers such as `env` or `uv run`.
    pub words: Vec<String>,
    /// Whether something else reads the command's output. If so, it is more likely the program under test than the test.
    pub is_observed: bool,
    pub here_document: Option<String>,
}

const KEYWORDS: &[&str] = &["time", "exec", "command"];
const WRAPPERS: &[&str] = &["env", "timeout", "nice", "npx", "xvfb-run", "cross-env"];
const ENVIRONMENTS: &[&str] = &["uv", "poetry", "pipenv", "pdm", "hatch", "coverage"];

pub fn commands(script: &str) -> Result<Vec<Command>> {
    let parsed = parser::commands(script)?.into_iter();
    Ok(parsed
        .filter_map(|it| Command::new(it.words, it.is_observed, it.here_document))
        .collect())
}

impl Command {
    fn new(
        mut words: Vec<String>,
        is_observed: bool,
        here_document: Option<String>,
    ) -> Option<Self> {
        let mut start = 0;
        let mut is_wrapped = false;
        while let Some(word) = words.get(start).map(String::as_str) {
            let is_option =
                is_wrapped && word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
            let is_environment = ENVIRONMENTS.contains(&word)
                && words.get(start + 1).is_some_and(|next| next == "run");
            if !is_option
                && !is_environment
                && !word.contains('=')
                && !KEYWORDS.contains(&word)
                && !WRAPPERS.contains(&word)
            {
                break;
            }
            is_wrapped |= is_environment || WRAPPERS.contains(&word);
            start += 1 + usize::from(is_environment);
        }
        words.drain(..start);
        (!words.is_empty()).then_some(Self {
            words,
            is_observed,
            here_document,
        })
    }

    pub fn program(&self) -> &str {
        crate::file_name(self.words.first().map_or("", String::as_str))
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|it| crate::file_name(it) == word)
    }

    /// The value of the first of these options that is given.
    pub fn option(&self, names: &[&str]) -> Option<&str> {
        self.words
            .iter()
            .enumerate()
            .find_map(|(index, word)| match word.split_once('=') {
                Some((name, value)) => names.contains(&name).then_some(value),
                None => self
                    .words
                    .get(index + 1)
                    .map(String::as_str)
                    .filter(|_| names.contains(&word.as_str())),
            })
    }

    /// The arguments that are neither options nor the values of `valued` ones.
    pub fn operands<'a>(&'a self, valued: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let pairs = self
            .words
            .windows(2)
            .filter(|pair| !pair[1].starts_with('-') && !valued.contains(&pair[0].as_str()));
        pairs.map(|pair| pair[1].as_str())
    }
}

/// `path` as seen from `directory`, both relative to the workspace; none if it leaves it.
pub fn resolve(directory: &str, path: &str) -> Option<String> {
    if path.starts_with(['/', '~']) {
        return None;
    }
    let mut steps = Vec::new();
    for step in directory.split('/').chain(path.split('/')) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()?),
            _ => steps.push(step),
        }
    }
    Some(steps.join("/"))
}
