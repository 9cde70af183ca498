//! How to regenerate each language's lock files, and which manifest keys do not affect dependencies.

use alp_sdk::toolchain::{InertKeys, LockFile, Upkeep};

const NPM: &str = "npm install --package-lock-only --ignore-scripts --no-audit --no-fund";
const YARN: &str = "if grep -q '^__metadata:' yarn.lock; \
    then YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install --mode update-lockfile; \
    else yarn install --ignore-scripts; fi";

fn upkeep(lock_files: &[(&str, &str)], inert_keys: &[(&str, &str)]) -> Upkeep {
    let lock_file = |&(name, mend): &(&str, &str)| LockFile {
        name: name.to_owned(),
        mend: mend.to_owned(),
    };
    let inert = |&(manifest, keys): &(&str, &str)| InertKeys {
        manifest: manifest.to_owned(),
        keys: keys.split_whitespace().map(str::to_owned).collect(),
    };
    Upkeep {
        lock_files: lock_files.iter().map(lock_file).collect(),
        inert_keys: inert_keys.iter().map(inert).collect(),
    }
}

pub fn of(preset: &str) -> Upkeep {
    match preset {
        "flutter" => upkeep(&[("pubspec.lock", crate::needs::PUB_GET)], &[]),
        "go" => upkeep(&[("go.sum", "go mod tidy")], &[]),
        "node" => upkeep(
            &[
                ("package-lock.json", NPM),
                ("npm-shrinkwrap.json", NPM),
                (
                    "pnpm-lock.yaml",
                    "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
                ),
                ("yarn.lock", YARN),
                ("bun.lock", "bun install --lockfile-only --ignore-scripts"),
            ],
            &[(
                "package.json",
                "description keywords author contributors maintainers homepage repository bugs license funding \
                 scripts.test scripts.lint",
            )],
        ),
        "python" => upkeep(
            &[
                ("uv.lock", "uv lock"),
                // Poetry 1 needs `--no-update`, and Poetry 2 refuses it.
                ("poetry.lock", "poetry lock --no-update || poetry lock"),
            ],
            &[(
                "pyproject.toml",
                "project.description project.authors project.maintainers project.keywords project.classifiers \
                 project.urls tool.poetry.description tool.poetry.authors tool.poetry.keywords \
                 tool.black tool.coverage tool.isort tool.mypy tool.pyright tool.pytest tool.ruff",
            )],
        ),
        "rust" => upkeep(&[("Cargo.lock", "cargo update --workspace")], &[]),
        _ => Upkeep::default(),
    }
}
