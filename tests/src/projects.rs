//! Real package managers and sample projects, from `scripts/setup.d/62-projects`. They work offline.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use crate::{RunExt, World};

/// Where the scripts keep their tools.
pub fn development_directory() -> PathBuf {
    let variable = |name| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    variable("XDG_CACHE_HOME")
        .unwrap_or_else(|| std::env::home_dir().unwrap().join(".cache"))
        .join("alp-dev")
}

fn installed(path: &str) -> PathBuf {
    let path = development_directory().join("projects").join(path);
    assert!(
        path.exists(),
        "{} is missing: run scripts/test",
        path.display()
    );
    path
}

impl World {
    /// `uv`, `pnpm`, `jest` or `vitest`.
    pub fn lend_installed(&self, tool: &str) {
        let place = if tool == "uv" {
            "python/bin"
        } else {
            "node/node_modules/.bin"
        };
        symlink(installed(place).join(tool), self.bin.join(tool)).unwrap();
        if tool != "uv" && !self.bin.join("node").exists() {
            self.lend("node");
        }
    }

    /// Cargo, with the crates that alp itself is built from.
    pub fn lend_rust(&mut self) {
        let sysroot = Command::new("rustc")
            .args(["--print", "sysroot"])
            .run()
            .ok()
            .stdout;
        self.set(
            "PATH",
            format!(
                "{}:{}/bin",
                self.variables["PATH"].display(),
                sysroot.trim()
            ),
        );
        self.set("CARGO_NET_OFFLINE", "true");
        let cargo_home = std::env::var_os("CARGO_HOME").map_or_else(
            || std::env::home_dir().unwrap().join(".cargo"),
            PathBuf::from,
        );
        self.sh(&format!("mkdir -p ~/.cargo; cd {cargo_home:?}; cp -R --parents registry/index/*/{{config.json,.cache/it/oa}} registry/cache/*/itoa-* ~/.cargo")).ok();
    }

    /// The `uv` or the `pnpm` project, committed, with its dependencies installed.
    pub fn with_project(name: &str) -> Self {
        let mut world = Self::new();
        world.lend_installed(name);
        world.set("UV_OFFLINE", "1");
        world.set("npm_config_offline", "true");
        let install = if name == "uv" {
            "uv sync"
        } else {
            "pnpm install"
        };
        world
            .sh(&format!(
                "cp -a {:?}/. ~; cp -R {:?}/. .; {install}; git add -A; git commit -qm project",
                installed("home"),
                installed(name)
            ))
            .ok();
        world
    }
}
