//! Just enough of the shell's grammar to see which programs a command starts.

pub struct Command {
    /// Without leading assignments and wrappers such as `env` or `uv run`.
    pub words: Vec<String>,
    /// Something else reads its output, so it is more likely the thing tested than the test.
    pub is_observed: bool,
}

const KEYWORDS: &[&str] = &[
    "if", "then", "else", "elif", "do", "while", "until", "!", "{", "time", "exec", "command",
];
const WRAPPERS: &[&str] = &["env", "timeout", "nice", "npx", "xvfb-run", "cross-env"];
const ENVIRONMENTS: &[&str] = &["uv", "poetry", "pipenv", "pdm", "hatch", "coverage"];

pub fn commands(script: &str) -> Vec<Command> {
    let mut commands = Vec::new();
    let (mut words, mut word) = (Vec::new(), String::new());
    // The open quote, and those that an open `$(` interrupted.
    let (mut quote, mut outer) = (None, Vec::new());
    let mut characters = script.chars().chain(['\n']).peekable();
    while let Some(c) = characters.next() {
        let opens = c == '$' && quote != Some('\'') && characters.peek() == Some(&'(');
        match (c, quote) {
            ('\\', None | Some('"')) => word.extend(characters.next().filter(|next| *next != '\n')),
            (_, Some(open)) if c == open => quote = None,
            (_, Some(_)) if !opens => word.push(c),
            ('"' | '\'', _) => quote = Some(c),
            ('#', _) if word.is_empty() => {
                while characters.next_if(|next| *next != '\n').is_some() {}
            }
            _ if opens || c.is_whitespace() || ";&|()<>".contains(c) => {
                words.extend((!word.is_empty()).then(|| std::mem::take(&mut word)));
                if opens || "\n;&|()".contains(c) {
                    let is_piped = c == '|' && characters.next_if_eq(&'|').is_none();
                    commands.extend(Command::new(
                        std::mem::take(&mut words),
                        is_piped || !outer.is_empty(),
                    ));
                }
                if opens {
                    characters.next();
                    outer.push(quote.take());
                } else if c == ')' {
                    quote = outer.pop().flatten();
                }
            }
            _ => word.push(c),
        }
    }
    commands
}

impl Command {
    fn new(mut words: Vec<String>, is_observed: bool) -> Option<Self> {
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
        (!words.is_empty()).then_some(Self { words, is_observed })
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
