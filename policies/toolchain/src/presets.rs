//! The built-in presets.
//!
//! A run fails if a guarded (read-only) entry appears during it, so never guard one that an ordinary build creates.

use alp_sdk::toolchain::Preset;

use crate::parts::Draft;

pub fn flutter() -> Preset {
    Draft::new("flutter", &["pubspec.yaml"])
        // Flutter writes inside its own SDK on every start, so fvm's versions stay writable.
        .cache_guarding(&["~/fvm", "$FVM_CACHE_PATH"], &["bin"])
        .cache_guarding(&["~/.pub-cache", "$PUB_CACHE"], &["bin", "global_packages"])
        .cache_guarding(
            &["~/.config/flutter", "$XDG_CONFIG_HOME/flutter"],
            &["settings", "custom_devices.json"],
        )
        .caches(&[
            "~/.dart",
            "~/.dart-tool",
            "~/.flutter",
            "~/.flutter-devtools",
        ])
        .keeps(&["FLUTTER_ROOT", "PUB_HOSTED_URL", "FLUTTER_STORAGE_BASE_URL"])
        .covers(&[".dart_tool", "build", "coverage"])
        .0
}

pub fn go() -> Preset {
    Draft::new("go", &["go.mod", "go.work"])
        .caches(&["~/go/pkg", "$GOPATH/pkg", "$GOMODCACHE"])
        .caches(&["~/.cache/go-build", "$XDG_CACHE_HOME/go-build", "$GOCACHE"])
        .keeps(&[
            "GOROOT",
            "GOFLAGS",
            "GOPROXY",
            "GOPRIVATE",
            "GOSUMDB",
            "GOTOOLCHAIN",
        ])
        .0
}

pub fn jvm() -> Preset {
    let markers = [
        "pom.xml",
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    ];
    Draft::new("jvm", &markers)
        .cache_guarding(
            &["~/.gradle", "$GRADLE_USER_HOME"],
            &[
                "init.d",
                "init.gradle",
                "init.gradle.kts",
                "gradle.properties",
            ],
        )
        .cache_guarding(
            &["~/.m2"],
            &[
                "settings.xml",
                "settings-security.xml",
                "toolchains.xml",
                "extensions.xml",
            ],
        )
        .caches(&[
            "~/.android",
            "$ANDROID_USER_HOME",
            "~/.konan",
            "$KONAN_DATA_DIR",
        ])
        // A daemon that the user started would run the build outside the sandbox.
        .sets("GRADLE_OPTS", "-Dorg.gradle.daemon=false")
        .keeps(&[
            "JAVA_HOME",
            "ANDROID_HOME",
            "ANDROID_SDK_ROOT",
            "MAVEN_OPTS",
        ])
        .covers(&[".gradle", ".kotlin", "build", "target"])
        .0
}

pub fn node() -> Preset {
    Draft::new("node", &["package.json"])
        .caches(&["~/.npm", "$npm_config_cache", "$NPM_CONFIG_CACHE"])
        .cache_guarding(&["~/.yarn"], &["bin", "switch"])
        .caches(&[
            "~/.cache/yarn",
            "$XDG_CACHE_HOME/yarn",
            "$YARN_CACHE_FOLDER",
        ])
        // pnpm's home is on the user's PATH, so only the store inside it is writable.
        .caches(&[
            "~/.local/share/pnpm/store",
            "$XDG_DATA_HOME/pnpm/store",
            "$PNPM_HOME/store",
        ])
        .caches(&[
            "~/.pnpm-store",
            "~/Library/pnpm/store",
            "~/.cache/pnpm",
            "$XDG_CACHE_HOME/pnpm",
        ])
        .caches(&[
            "~/.bun/install/cache",
            "$BUN_INSTALL/install/cache",
            "$BUN_INSTALL_CACHE_DIR",
        ])
        .caches(&[
            "~/.node-gyp",
            "~/.cache/node-gyp",
            "$XDG_CACHE_HOME/node-gyp",
        ])
        .caches(&[
            "~/.cache/node/corepack",
            "$XDG_CACHE_HOME/node/corepack",
            "$COREPACK_HOME",
        ])
        .keeps(&["NVM_DIR", "VOLTA_HOME", "NODE_EXTRA_CA_CERTS"])
        .covers(&[
            "node_modules/.vite-temp",
            "node_modules/.vite",
            "node_modules/.cache",
        ])
        // pnpm would otherwise install before every script, where it may not be able to write.
        .sets("pnpm_config_verify_deps_before_run", "false")
        .covers(&["coverage", ".nyc_output"])
        .0
}

pub fn python() -> Preset {
    let markers = [
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "requirements.txt",
        "pytest.ini",
        "tox.ini",
    ];
    Draft::new("python", &markers)
        .caches(&["~/.cache/pip", "$XDG_CACHE_HOME/pip", "$PIP_CACHE_DIR"])
        .caches(&["~/.cache/uv", "$XDG_CACHE_HOME/uv", "$UV_CACHE_DIR"])
        .cache_guarding(
            &["~/.local/share/uv", "$XDG_DATA_HOME/uv"],
            &["python", "tools"],
        )
        .caches(&[
            "~/.cache/pypoetry",
            "$XDG_CACHE_HOME/pypoetry",
            "$POETRY_CACHE_DIR",
        ])
        // Without these, `uv run` and `uvx` would write to the two guarded directories.
        .sets("UV_PYTHON_DOWNLOADS", "manual")
        .sets("UV_TOOL_DIR", "/tmp/uv-tools")
        .keeps(&["VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION"])
        .redirects(".pytest_cache", "PYTEST_ADDOPTS", "-o \"cache_dir={dir}\"")
        .redirects(".coverage", "COVERAGE_FILE", "{dir}/.coverage")
        .redirects("__pycache__", "PYTHONPYCACHEPREFIX", "{dir}")
        .redirects(".venv", "UV_PROJECT_ENVIRONMENT", "{dir}")
        .redirects(".mypy_cache", "MYPY_CACHE_DIR", "{dir}")
        .redirects(".ruff_cache", "RUFF_CACHE_DIR", "{dir}")
        .redirects(".hypothesis", "HYPOTHESIS_STORAGE_DIRECTORY", "{dir}")
        .redirects(".tox", "TOX_WORK_DIR", "{dir}")
        .0
}

pub fn rust() -> Preset {
    Draft::new("rust", &["Cargo.toml"])
        .cache_guarding(
            &["~/.cargo", "$CARGO_HOME"],
            &[
                "bin",
                "config",
                "config.toml",
                "credentials",
                "credentials.toml",
                "env",
                "env.fish",
                "env.nu",
            ],
        )
        .cache_guarding(
            &["~/.rustup", "$RUSTUP_HOME"],
            &["toolchains", "settings.toml"],
        )
        .keeps(&["RUSTUP_TOOLCHAIN"])
        .redirects("target", "CARGO_TARGET_DIR", "{dir}")
        .0
}

pub fn xcode() -> Preset {
    Draft::new("xcode", &["Package.swift", "Podfile"])
        .caches(&[
            "~/Library/Developer/Xcode/DerivedData",
            "~/Library/Caches/CocoaPods",
        ])
        .cache_guarding(&["~/.cocoapods", "$CP_HOME_DIR"], &["config.yaml"])
        .caches(&[
            "~/Library/Caches/org.swift.swiftpm",
            "~/.cache/org.swift.swiftpm",
        ])
        .caches(&["~/Library/org.swift.swiftpm"])
        .covers(&[".build"])
        .0
}
