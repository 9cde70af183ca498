//! How a project runs its tests, judged from the files at its root.

use alp_sdk::toolchain::{Clue, TestCommand};
use serde_json::Value;

pub const CLUES: &str = "Cargo.toml go.mod Package.swift pubspec.yaml Makefile \
    package.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb package-lock.json \
    pyproject.toml setup.py setup.cfg tox.ini requirements.txt requirements-dev.txt pytest.ini conftest.py manage.py \
    tests test uv.lock poetry.lock .venv/bin/pytest gradlew mvnw build.gradle build.gradle.kts pom.xml";
/// Tests often start the project's own programs, which only an activated environment puts on `PATH`.
const PYTEST_IN_VENV: &str = ". .venv/bin/activate && python -m pytest";

struct Root<'a>(&'a [Clue]);

impl Root<'_> {
    fn has(&self, name: &str) -> bool {
        self.text(name).is_some()
    }

    fn text(&self, name: &str) -> Option<&str> {
        Some(&self.0.iter().find(|clue| clue.path == name)?.text)
    }

    /// The command that installs a Python project's test tools from its dependency groups, unless uv, Poetry or a `.venv` has
    /// them.
    fn install_with_pip(&self) -> Option<String> {
        if ["uv.lock", "poetry.lock", ".venv/bin/pytest"]
            .iter()
            .any(|name| self.has(name))
        {
            return None;
        }
        let manifest = self.text("pyproject.toml")?;
        let mut lines = manifest.lines().map(str::trim);
        let package = if lines.clone().any(|line| line == "[project]") {
            " -e ."
        } else {
            ""
        };
        lines.find(|line| line.starts_with("[dependency-groups]"))?;
        let section = Vec::from_iter(lines.take_while(|line| !line.starts_with('[')));
        let keys = section.iter().filter_map(|line| line.split_once('='));
        let groups: String = keys
            .map(|(key, _)| key.trim().trim_matches(['"', '\'']))
            .filter(|key| ["dev", "test", "tests", "testing"].contains(key))
            .map(|group| format!(" --group {group}"))
            .collect();
        (!groups.is_empty() && section.iter().any(|line| line.contains("pytest"))).then(|| {
            format!("python3 -m venv .venv && .venv/bin/pip install -q 'pip>=25.1' && .venv/bin/pip install -q{package}{groups}")
        })
    }

    /// The command paired with the first of these files that exists.
    fn first(&self, choices: &[(&str, &'static str)]) -> Option<&'static str> {
        choices
            .iter()
            .find(|(file, _)| self.has(file))
            .map(|&(_, command)| command)
    }

    fn node(&self) -> Option<&'static str> {
        let package: Value = serde_json::from_str(self.text("package.json")?).ok()?;
        // Ignore the placeholder test script from `npm init`, which always fails.
        package["scripts"]["test"]
            .as_str()
            .filter(|script| !script.contains("no test specified"))?;
        self.first(&[
            ("pnpm-lock.yaml", "pnpm test"),
            ("yarn.lock", "yarn test"),
            ("bun.lock", "bun run test"),
            ("bun.lockb", "bun run test"),
            ("package.json", "npm test"),
        ])
    }

    fn python(&self) -> Option<&'static str> {
        let manifests = [
            "pyproject.toml",
            "setup.py",
            "setup.cfg",
            "tox.ini",
            "requirements.txt",
            "requirements-dev.txt",
        ];
        let manifests: Vec<_> = manifests
            .iter()
            .filter_map(|name| self.text(name))
            .collect();
        let names_pytest = manifests.iter().any(|text| text.contains("pytest"));
        let has_tests = !manifests.is_empty() && (self.has("tests") || self.has("test"));
        if !(names_pytest || has_tests || self.has("pytest.ini") || self.has("conftest.py")) {
            return self.first(&[("manage.py", "python3 manage.py test")]);
        }
        let managed = self.first(&[
            ("uv.lock", "uv run pytest"),
            ("poetry.lock", "poetry run pytest"),
            (".venv/bin/pytest", PYTEST_IN_VENV),
        ]);
        let installed = self.install_with_pip().map(|_| PYTEST_IN_VENV);
        managed.or(installed).or(Some("python3 -m pytest"))
    }

    fn dart(&self) -> Option<&'static str> {
        let uses_flutter = self.text("pubspec.yaml")?.contains("sdk: flutter");
        Some(if uses_flutter {
            "flutter test"
        } else {
            "dart test"
        })
    }

    fn jvm(&self) -> Option<&'static str> {
        self.first(&[
            ("gradlew", "./gradlew test"),
            ("mvnw", "./mvnw test"),
            ("build.gradle", "gradle test"),
            ("build.gradle.kts", "gradle test"),
            ("pom.xml", "mvn test"),
        ])
    }

    fn make(&self) -> Option<&'static str> {
        let makefile = self.text("Makefile")?;
        let mut rules = makefile.lines().filter_map(|line| line.split_once(':'));
        rules
            .any(|(target, rest)| target.trim_end() == "test" && !rest.starts_with('='))
            .then_some("make test")
    }
}

/// Each language found, with its command. A Makefile counts only where there is no other.
pub fn test_commands(clues: &[Clue]) -> Vec<TestCommand> {
    let root = Root(clues);
    let languages = [
        ("rust", root.first(&[("Cargo.toml", "cargo test")])),
        ("go", root.first(&[("go.mod", "go test ./...")])),
        ("python", root.python()),
        ("node", root.node()),
        ("jvm", root.jvm()),
        ("dart", root.dart()),
        ("swift", root.first(&[("Package.swift", "swift test")])),
    ];
    let mut found: Vec<_> = languages
        .into_iter()
        .filter_map(|(name, run)| Some((name, run?)))
        .collect();
    if found.is_empty() {
        found.extend(root.make().map(|run| ("make", run)));
    }
    let command = |(language, run): (&str, &str)| TestCommand {
        language: language.to_owned(),
        run: run.to_owned(),
    };
    found.into_iter().map(command).collect()
}

/// An install command for each language found that keeps its dependencies in the project.
pub fn setup_commands(clues: &[Clue]) -> Vec<String> {
    let root = Root(clues);
    let node = root.first(&[
        ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
        (
            "yarn.lock",
            "YARN_ENABLE_GLOBAL_CACHE=false yarn install --frozen-lockfile",
        ),
        ("bun.lock", "bun install --frozen-lockfile"),
        ("package-lock.json", "npm ci"),
        ("package.json", "npm install --no-package-lock"),
    ]);
    let python = root.first(&[
        ("uv.lock", "uv sync --locked"),
        (
            "poetry.lock",
            "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install",
        ),
    ]);
    let locked = node.into_iter().chain(python).map(str::to_owned);
    locked.chain(root.install_with_pip()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clues(files: &[(&str, &str)]) -> Vec<Clue> {
        let clue = |&(path, text): &(&str, &str)| Clue {
            path: path.to_owned(),
            text: text.to_owned(),
        };
        files.iter().map(clue).collect()
    }

    #[test]
    fn test_tools_in_a_dependency_group_are_installed_unless_the_user_has_them() {
        let manifest = "[project]\r\n[dependency-groups]\r\ndocs = ['a']\r\n\"dev\" = [\r\n  'pytest>=8',\r\n]\r\n[tool.x]\r\ntest = 1";
        let bare = clues(&[("pyproject.toml", manifest)]);
        assert!(setup_commands(&bare)[0].ends_with("install -q -e . --group dev"));
        assert_eq!(test_commands(&bare)[0].run, PYTEST_IN_VENV);
        let installed = clues(&[("pyproject.toml", manifest), (".venv/bin/pytest", "")]);
        assert!(setup_commands(&installed).is_empty());
    }
}
