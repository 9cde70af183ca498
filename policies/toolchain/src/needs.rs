//! Where each language keeps a project's dependencies, and where they come from.

use alp_sdk::strings;
use alp_sdk::toolchain::{Install, Needs};

/// Installs into the project's virtual environment. If the user has a `venv` directory, it already exists here, but empty.
const PIP: &str = r#"# pip install
set -e
case ${VIRTUAL_ENV-} in "$PWD"/*) env=$VIRTUAL_ENV ;; *) env=.venv; [ ! -d venv ] || env=venv ;; esac
python3 -m venv "$env"
for list in requirements*.txt; do [ ! -e "$list" ] || "$env/bin/pip" install -q -r "$list"; done
if [ -e setup.py ] || grep -qs '^\[project\]' pyproject.toml; then "$env/bin/pip" install -q -e '.[dev,test,tests]'; fi
for group in dev test tests testing; do
  if [ -e pyproject.toml ] && sed -n '/^\[dependency-groups\]/,/^\[/p' pyproject.toml | grep -E "^ *[\"']?$group[\"']? *=" >/dev/null; then
    "$env/bin/pip" install -q 'pip>=25.1'
    "$env/bin/pip" install -q --group "$group"
  fi
done"#;

pub const PUB_GET: &str =
    "if grep -q 'sdk: flutter' pubspec.yaml; then flutter pub get; else dart pub get; fi";

/// Turns off Yarn's global cache: a sandbox's writes there are thrown away, and `.pnp.cjs` would point at them.
const YARN: &str = "CI=1 YARN_ENABLE_GLOBAL_CACHE=false yarn install --frozen-lockfile";

fn installs(locked: &[(&str, &str)], others: &[(&str, &str)]) -> Vec<Install> {
    let install = |locked| {
        move |&(marker, command): &(&str, &str)| Install {
            marker: marker.to_owned(),
            locked,
            command: command.to_owned(),
        }
    };
    locked
        .iter()
        .map(install(true))
        .chain(others.iter().map(install(false)))
        .collect()
}

pub fn of(preset: &str) -> Needs {
    match preset {
        "flutter" => Needs {
            directories: strings(&[".dart_tool"]),
            manifests: strings(&["pubspec.yaml", "pubspec.lock"]),
            installs: installs(&[], &[("pubspec.yaml", PUB_GET)]),
            hosts: strings(&["pub.dev", "pub.dartlang.org", "$PUB_HOSTED_URL"]),
            ..Needs::default()
        },
        "go" => Needs {
            directories: strings(&["vendor"]),
            manifests: strings(&["go.mod", "go.sum", "go.work", "go.work.sum"]),
            installs: installs(&[("go.mod", "go mod vendor")], &[]),
            relocatable: true,
            hosts: strings(&["proxy.golang.org", "sum.golang.org", "$GOPROXY"]),
            ..Needs::default()
        },
        "jvm" => Needs {
            hosts: strings(&[
                "repo.maven.apache.org",
                "repo1.maven.org",
                "plugins.gradle.org",
                "plugins-artifacts.gradle.org",
                "services.gradle.org",
                "maven.google.com",
                "dl.google.com",
            ]),
            ..Needs::default()
        },
        "node" => Needs {
            directories: strings(&[
                "node_modules",
                ".pnp.cjs",
                ".pnp.data.json",
                ".pnp.loader.mjs",
                ".yarn",
                ".yarn/cache",
                ".yarn/install-state.gz",
                ".yarn/unplugged",
            ]),
            manifests: strings(&[
                "package.json",
                "package-lock.json",
                "npm-shrinkwrap.json",
                "pnpm-lock.yaml",
                "pnpm-workspace.yaml",
                "yarn.lock",
                "bun.lock",
                "bun.lockb",
                ".npmrc",
                ".yarnrc.yml",
            ]),
            installs: installs(
                &[
                    ("pnpm-lock.yaml", "CI=1 pnpm install --frozen-lockfile"),
                    ("yarn.lock", YARN),
                    ("bun.lock", "bun install --frozen-lockfile"),
                    ("bun.lockb", "bun install --frozen-lockfile"),
                    ("package-lock.json", "npm ci --no-audit --no-fund"),
                    ("npm-shrinkwrap.json", "npm ci --no-audit --no-fund"),
                ],
                &[(
                    "package.json",
                    "npm install --no-package-lock --no-audit --no-fund",
                )],
            ),
            relocatable: true,
            hosts: strings(&[
                "registry.npmjs.org",
                "registry.yarnpkg.com",
                "repo.yarnpkg.com",
                "$npm_config_registry",
                "$NPM_CONFIG_REGISTRY",
            ]),
            ..Needs::default()
        },
        "python" => Needs {
            directories: strings(&[".venv", "venv", "$VIRTUAL_ENV"]),
            manifests: strings(&[
                "pyproject.toml",
                "setup.py",
                "setup.cfg",
                "requirements*.txt",
                "uv.lock",
                "poetry.lock",
            ]),
            installs: installs(
                &[
                    // Fall back to fewer extras and groups, since in some projects they exclude each other.
                    (
                        "uv.lock",
                        "uv sync --locked --all-packages --all-extras --all-groups || uv sync --locked --all-packages --all-extras || uv sync --locked",
                    ),
                    (
                        "poetry.lock",
                        "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --all-extras",
                    ),
                ],
                &[
                    ("pyproject.toml", PIP),
                    ("setup.py", PIP),
                    ("requirements.txt", PIP),
                ],
            ),
            hosts: strings(&[
                "pypi.org",
                "files.pythonhosted.org",
                "$PIP_INDEX_URL",
                "$PIP_EXTRA_INDEX_URL",
                "$UV_INDEX_URL",
                "$UV_DEFAULT_INDEX",
            ]),
            ..Needs::default()
        },
        "rust" => Needs {
            manifests: strings(&["Cargo.toml", "Cargo.lock"]),
            // Leave out the final binaries, since a command could run a stale one without Cargo rebuilding it.
            build_caches: strings(&[
                "target/*/.fingerprint",
                "target/*/build",
                "target/*/deps",
                "target/*/incremental",
            ]),
            hosts: strings(&["index.crates.io", "static.crates.io"]),
            ..Needs::default()
        },
        _ => Needs::default(),
    }
}
