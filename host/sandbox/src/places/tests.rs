use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

/// A home directory with a checkout at `code/app`.
struct Home {
    _directory: tempfile::TempDir,
    path: PathBuf,
    places: Places,
}

impl Home {
    /// Each entry is `FILE`, `FILE = TEXT` or `LINK -> TARGET`. A `*` after a file makes it a program.
    fn with(entries: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().canonicalize().unwrap();
        fs::create_dir_all(path.join("code/app")).unwrap();
        for entry in entries {
            let entry = entry.replace('~', path.to_str().unwrap());
            let link = entry.split_once(" -> ");
            let (name, text) = link.or(entry.split_once(" = ")).unwrap_or((&entry, ""));
            let file = path.join(name.trim_end_matches('*'));
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            if link.is_some() {
                symlink(text, file).unwrap();
            } else {
                let mode = if name.ends_with('*') { 0o755 } else { 0o644 };
                fs::write(&file, text).unwrap();
                fs::set_permissions(file, fs::Permissions::from_mode(mode)).unwrap();
            }
        }
        Self {
            places: Places::new(&path, &[path.join("code/app")]),
            _directory: directory,
            path,
        }
    }

    fn on_path(mut self, directory: &str) -> Self {
        self.places.add_search_directory(&self.path.join(directory));
        self
    }

    fn for_project(mut self) -> Self {
        let files = ["web/package.json".into()];
        self.places
            .add_needs_of(&self.path.join("code/app"), &files);
        self
    }

    /// The mounts below the home directory. A link has an `@` after it.
    fn shown(&self) -> String {
        let mut plan = SandboxPlan::default();
        self.places.show_in(&mut plan, &|_| false);
        let named = plan.mounts().filter_map(|(path, mount)| {
            let mark = if matches!(mount, Mount::Link(_)) {
                "@"
            } else {
                ""
            };
            Some(format!(
                "{}{mark}",
                path.strip_prefix(&self.path).ok()?.display()
            ))
        });
        Vec::from_iter(named).join(" ")
    }
}

#[test]
fn local_bin_brings_what_its_programs_need_and_not_the_rest_of_local() {
    let home = Home::with(&[
        ".local/bin/agent -> ../share/agent/versions/2",
        ".local/share/agent/versions/2*",
        ".local/bin/black -> ~/.local/pipx/black/bin/black",
        ".local/pipx/black/bin/black* = #!~/.local/pipx/black/bin/python",
        ".local/pipx/black/bin/python -> ~/pythons/3/bin/python3",
        ".local/pipx/black/pyvenv.cfg",
        "pythons/3/bin/python3*",
        "pythons/3/lib/os.py",
        ".local/lib/node_modules/cli/index.js",
        ".local/share/keyrings/login",
        ".local/state/history",
    ]);
    assert_eq!(
        home.on_path(".local/bin").shown(),
        ".local/bin .local/lib .local/pipx/black/bin .local/pipx/black/pyvenv.cfg \
         .local/share/agent/versions pythons/3/bin pythons/3/lib"
    );
}

#[test]
fn a_projects_program_does_not_bring_the_project() {
    let home = Home::with(&[
        "bin/deploy -> ../code/shop/deploy",
        "bin/notes -> ../Documents/notes",
        "bin/wrapper* = #!/bin/sh\nexec \"$HOME/code/blog/bin/serve\" \"$@\"",
        "code/shop/deploy*",
        "code/shop/.env",
        "code/blog/bin/serve*",
        "code/blog/lib/blog.rb",
        "code/blog/config/master.key",
        "Documents/notes",
    ]);
    assert_eq!(
        home.on_path("bin").shown(),
        "bin code/blog/bin code/blog/lib code/shop/deploy"
    );
}

#[test]
fn a_version_manager_is_shown_whole_by_the_name_that_path_has() {
    let home = Home::with(&[
        ".pyenv -> disk/pyenv",
        "disk/pyenv/shims/python*",
        "disk/pyenv/versions/3/bin/python*",
        "disk/other",
    ]);
    assert_eq!(home.on_path(".pyenv/shims").shown(), ".pyenv@ disk/pyenv");
}

#[test]
fn the_home_directory_on_path_brings_only_its_programs() {
    let home = Home::with(&["tool.bin*", ".bashrc", "loop -> loop"]);
    assert_eq!(home.on_path("").shown(), "tool.bin");
}

#[test]
fn a_link_that_an_agent_could_have_made_brings_nothing() {
    for (directory, shown) in [
        ("code/app/bin", ""),
        ("code/other/bin", "code/other/bin keys"),
    ] {
        let link = format!("{directory}/tool -> ~/keys");
        let home = Home::with(&[&link, "keys*"]).on_path(directory);
        assert_eq!(home.shown(), shown);
    }
    let home = Home::with(&["code/app/bin -> ~/.ssh", ".ssh/id"]);
    assert_eq!(home.on_path("code/app/bin").shown(), "");
}

#[test]
fn a_manifest_brings_the_packages_that_it_names_and_nothing_else() {
    let home = Home::with(&[
        "code/app/Cargo.toml = a = { path = \"../kit/crates/a\" }\nb = { path = \"../../.ssh\" }\nc = { path = \"..\" }",
        "code/app/web/package.json = {\"ui\": \"file:../../ui-1.tgz\", \"id\": \"file:~/.ssh/id\"}",
        "code/kit/Cargo.toml = base = { path = '../base' }",
        "code/kit/crates/a/Cargo.toml",
        "code/kit/.env",
        "code/kit/keys -> ~/.ssh",
        "code/base/Cargo.toml",
        "code/shop/Cargo.toml",
        "code/ui-1.tgz",
        ".ssh/id",
    ]);
    assert_eq!(
        home.for_project().shown(),
        "code/base/Cargo.toml code/kit/Cargo.toml code/kit/crates code/ui-1.tgz"
    );
}

#[test]
fn a_virtualenv_brings_its_interpreter_and_no_other_program() {
    for (target, shown) in [("python3.13", "uv/bin uv/lib"), ("deploy", "")] {
        let link = format!("code/app/.venv/bin/python -> ~/uv/bin/{target}");
        let home = Home::with(&[
            &link,
            "code/app/.venv/pyvenv.cfg = home = /nowhere",
            "uv/bin/python3.13*",
            "uv/bin/deploy*",
            "uv/lib/os.py",
        ]);
        assert_eq!(home.for_project().shown(), shown);
    }
}

#[test]
fn what_only_its_owner_may_read_is_withheld() {
    let mut home = Home::with(&["etc/passwd = a", "etc/shadow = b", "etc/private/key = c"]);
    let etc = home.path.join("etc");
    for (name, mode) in [("shadow", 0o640), ("private", 0o700)] {
        fs::set_permissions(etc.join(name), fs::Permissions::from_mode(mode)).unwrap();
    }
    home.places.withhold_private(&etc);
    let mut plan = SandboxPlan::default();
    plan.show(&etc);
    home.places.withhold_in(&mut plan, &|_| false);
    let visible = ["passwd", "shadow", "private/key"].map(|name| plan.is_visible(&etc.join(name)));
    assert_eq!(visible, [true, false, false]);
}
