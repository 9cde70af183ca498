//! How a project runs its tests, judged from the files at its root.

use std::path::Path;

use alp_settings::files;
use serde_json::Value;

struct Root<'a>(&'a Path);

impl Root<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    fn text(&self, name: &str) -> Option<String> {
        files::read_text(&self.0.join(name), 1 << 20).ok()
    }

    /// The command beside the first of these files that exists.
    fn first(&self, choices: &[(&str, &'static str)]) -> Option<&'static str> {
        choices
            .iter()
            .find(|(file, _)| self.has(file))
            .map(|&(_, command)| command)
    }

    fn node(&self) -> Option<&'static str> {
        let package: Value = serde_json::from_str(&self.text("package.json")?).ok()?;
        // What `npm init` leaves there always fails.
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
            (".venv/bin/pytest", ".venv/bin/python -m pytest"),
        ]);
        managed.or(Some("python3 -m pytest"))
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
pub fn test_commands(root: &Path) -> Vec<(&'static str, &'static str)> {
    let root = Root(root);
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
    found
}

/// One command for the dependencies of every language found, if any keeps them in the project.
pub fn setup_command(root: &Path) -> Option<String> {
    let root = Root(root);
    let node = root.first(&[
        ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
        ("yarn.lock", "yarn install --frozen-lockfile"),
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
    let commands: Vec<_> = node.into_iter().chain(python).collect();
    (!commands.is_empty()).then(|| commands.join(" && "))
}
