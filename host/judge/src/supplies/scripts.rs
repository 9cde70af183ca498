//! Signs that a project's installed dependencies were made from more than its manifests.

use std::path::Path;

use serde_json::Value;

/// The scripts of a `package.json` that an install runs.
const INSTALL_SCRIPTS: [&str; 7] = [
    "preinstall",
    "install",
    "postinstall",
    "prepublish",
    "preprepare",
    "prepare",
    "postprepare",
];

/// These set up git hooks or choose the package manager, and change no dependency.
const HARMLESS: [&str; 5] = [
    "husky",
    "is-ci",
    "lefthook",
    "only-allow",
    "simple-git-hooks",
];

/// Whether an install reads this file although no script of the project names it: a patch to a
/// dependency, or a schema from which a dependency generates its code.
pub fn shapes_dependencies(path: &Path) -> bool {
    path.extension().is_some_and(|ending| {
        ending == "prisma" || (ending == "patch" && path.iter().any(|name| name == "patches"))
    })
}

pub fn can_have_scripts(manifest: &Path) -> bool {
    manifest.ends_with("package.json")
}

/// Whether installing from this manifest runs a script that may read any file.
pub fn has_install_script(manifest: &[u8]) -> bool {
    let manifest = manifest
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(manifest);
    let manifest: Value = serde_json::from_slice(manifest).unwrap_or_default();
    let scripts = INSTALL_SCRIPTS.iter();
    let mut scripts = scripts.filter_map(|name| manifest["scripts"][name].as_str());
    scripts.any(|script| !alp_shell::commands(script).is_ok_and(|all| all.iter().all(is_harmless)))
}

fn is_harmless(command: &alp_shell::Command) -> bool {
    let mut words = command.words.iter().map(String::as_str);
    let program = words.find(|word| !["npx", "-y", "--yes"].contains(word));
    program.is_none_or(|program| program == "true" || HARMLESS.contains(&program))
}

#[cfg(test)]
mod tests {
    use super::has_install_script;

    #[test]
    fn only_a_script_that_can_change_dependencies_counts() {
        for (scripts, counts) in [
            (r#"{"test": "node test.js"}"#, false),
            (r#"{"prepare": "husky install || true"}"#, false),
            (r#"{"preinstall": "npx only-allow pnpm"}"#, false),
            (r#"{"prepare": "husky >/dev/null 2>&1"}"#, false),
            (r#"{"prepare": "husky $(node generate.js)"}"#, true),
            (r#"{"prepare": "husky && tsc"}"#, true),
            (r#"{"postinstall": "node generate.js"}"#, true),
        ] {
            let manifest = format!(r#"{{"scripts": {scripts}}}"#);
            assert_eq!(has_install_script(manifest.as_bytes()), counts, "{scripts}");
        }
    }
}
