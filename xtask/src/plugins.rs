//! Builds the committed built-in components, and tells when one is older than its sources.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use toml::Table;
use walkdir::WalkDir;

use crate::project_root;

const TARGET: &str = "wasm32-unknown-unknown";

/// Each built-in's crate directory, kind and name.
const BUILTINS: [(&str, &str, &str); 16] = [
    ("policies/router", "router", "default"),
    ("policies/toolchain", "toolchain", "builtin"),
    ("policies/check", "evaluator", "check"),
    ("policies/change", "evaluator", "change"),
    ("policies/tamper", "evaluator", "tamper"),
    ("policies/secrets", "evaluator", "secrets"),
    ("policies/diff", "evaluator", "diff"),
    ("policies/backlog-json", "backlog", "backlog-json"),
    ("policies/backlog-markdown", "backlog", "backlog-markdown"),
    ("runtime-adapters/claude", "runtime-adapter", "claude"),
    ("runtime-adapters/codex", "runtime-adapter", "codex"),
    ("runtime-adapters/gemini", "runtime-adapter", "gemini"),
    ("runtime-adapters/opencode", "runtime-adapter", "opencode"),
    ("runtime-adapters/grok", "runtime-adapter", "grok"),
    ("runtime-adapters/command", "runtime-adapter", "command"),
    ("runtime-adapters/acp", "runtime-adapter", "acp"),
];

#[derive(clap::Args)]
pub struct Args {
    /// Built-ins or their crate directories, such as `tamper` or `router`; all if none is given
    names: Vec<String>,
    /// Build nothing, and fail if a component is older than its sources
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args) -> Result<()> {
    let mut stale = Vec::new();
    for (directory, kind, name) in select(&args.names)? {
        let sources = Sources::of(directory)?;
        let component = project_root().join(format!("host/plugins/builtin/{kind}/{name}.wasm"));
        let record = component.with_extension("sha256");
        let hashes = |wasm: &[u8]| {
            let component = hex::encode(Sha256::digest(wasm));
            format!("sources {}\ncomponent {component}\n", sources.hash)
        };
        if args.check {
            let expected = fs::read(&component).map(|wasm| hashes(&wasm));
            let recorded = fs::read_to_string(&record);
            if !matches!((expected, recorded), (Ok(a), Ok(b)) if a == b) {
                stale.push(name);
            }
            continue;
        }
        let wasm = build(&sources).with_context(|| format!("cannot build `{name}`"))?;
        fs::create_dir_all(component.with_file_name(""))?;
        fs::write(&component, &wasm)?;
        fs::write(&record, hashes(&wasm))?;
        eprintln!("built {kind}/{name}.wasm, {} KB", wasm.len() / 1000);
    }
    let names = stale.join(" ");
    ensure!(
        stale.is_empty(),
        "stale built-in components: run `cargo xtask plugins {names}`"
    );
    Ok(())
}

fn select(names: &[String]) -> Result<Vec<(&'static str, &'static str, &'static str)>> {
    if names.is_empty() {
        return Ok(BUILTINS.to_vec());
    }
    let find = |wanted: &String| {
        let mut all = BUILTINS.into_iter();
        all.find(|(directory, _, name)| name == wanted || Path::new(directory).ends_with(wanted))
            .with_context(|| format!("there is no built-in `{wanted}`"))
    };
    names.iter().map(find).collect()
}

struct Sources {
    /// The component's own package, then those of this workspace that it uses.
    packages: Vec<String>,
    /// Covers those packages but for their `tests/`, the WIT, and the libraries that they name.
    hash: String,
}

impl Sources {
    fn of(directory: &str) -> Result<Self> {
        let workspace = read_toml("Cargo.toml")?;
        let mut directories = vec![directory.to_owned()];
        let mut packages = Vec::new();
        let mut libraries = BTreeSet::new();
        while let Some(directory) = directories.get(packages.len()) {
            let manifest = read_toml(&format!("{directory}/Cargo.toml"))?;
            let package = manifest["package"]["name"].as_str();
            packages.push(package.context("a package has no name")?.to_owned());
            let dependencies = manifest.get("dependencies").and_then(|all| all.as_table());
            for name in dependencies.into_iter().flat_map(Table::keys) {
                let shared = workspace["workspace"]["dependencies"].get(name);
                match shared.and_then(|entry| entry.get("path")?.as_str()) {
                    Some(path) if directories.iter().any(|known| known == path) => {}
                    Some(path) => directories.push(path.to_owned()),
                    None => drop(libraries.insert(name.clone())),
                }
            }
        }

        let mut hash = Sha256::new();
        hash.update(workspace["profile"]["plugin"].to_string());
        let lock = read_toml("Cargo.lock")?;
        for locked in lock["package"].as_array().into_iter().flatten() {
            if libraries.contains(locked["name"].as_str().unwrap_or_default()) {
                hash.update(format!("{} {}\n", locked["name"], locked["version"]));
            }
        }
        for directory in directories.iter().map(String::as_str).chain(["wit"]) {
            let files = WalkDir::new(project_root().join(directory)).sort_by_file_name();
            let is_source = |entry: &walkdir::DirEntry| entry.file_name() != "tests";
            for entry in files.into_iter().filter_entry(is_source) {
                let entry = entry?;
                if entry.file_type().is_file() {
                    let name = entry.path().strip_prefix(project_root())?;
                    hash.update(name.as_os_str().as_encoded_bytes());
                    hash.update(Sha256::digest(fs::read(entry.path())?));
                }
            }
        }
        let hash = hex::encode(hash.finalize());
        Ok(Self { packages, hash })
    }
}

fn read_toml(path: &str) -> Result<Table> {
    let text = fs::read_to_string(project_root().join(path));
    Ok(text
        .with_context(|| format!("cannot read {path}"))?
        .parse()?)
}

/// One package at a time: in a joint build, each would get the others' features.
fn build(sources: &Sources) -> Result<Vec<u8>> {
    let target = std::env::var_os("CARGO_TARGET_DIR")
        .map_or_else(|| project_root().join("target"), PathBuf::from)
        .join("plugins");
    let cargo = |verb: &str| {
        let mut cargo = Command::new("cargo");
        cargo.current_dir(project_root());
        cargo.args([verb, "--quiet", "--profile", "plugin", "--target", TARGET]);
        cargo.arg("--target-dir").arg(&target);
        cargo
    };
    // Cargo goes by modification times, which mislead when checkouts share a target directory.
    let checkout = target.join("last-checkout");
    let here = project_root().as_os_str().as_encoded_bytes();
    if fs::read(&checkout).is_ok_and(|last| last != here) {
        succeed(cargo("clean").arg("--workspace"))?;
    }
    // Downloads the sources, so that their directories exist to be remapped.
    let mut fetch = Command::new("cargo");
    succeed(
        fetch
            .current_dir(project_root())
            .args(["fetch", "--quiet", "--target", TARGET]),
    )?;

    let package = &sources.packages[0];
    let (flags, private) = compiler_flags()?;
    let built = succeed(
        cargo("rustc")
            .args(["--package", package, "--lib", "--crate-type", "cdylib"])
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")),
    );
    fs::write(&checkout, here)?;
    built?;
    let file = format!("{TARGET}/plugin/{}.wasm", package.replace('-', "_"));
    let wasm = fs::read(target.join(file))?;
    let text = String::from_utf8_lossy(&wasm);
    if let Some(path) = private
        .iter()
        .find(|path| text.contains(&format!("{path}/")))
    {
        bail!("the component holds this machine's path {path}");
    }
    Ok(wasm)
}

/// The flags, and the paths of this machine that they keep out of the component.
fn compiler_flags() -> Result<(Vec<String>, Vec<String>)> {
    let sysroot = Command::new("rustc")
        .args(["--print", "sysroot"])
        .output()?;
    let sysroot = String::from_utf8(sysroot.stdout)?.trim().to_owned();
    ensure!(
        Path::new(&sysroot)
            .join("lib/rustlib")
            .join(TARGET)
            .exists(),
        "the Wasm target is missing: run `rustup target add {TARGET}`"
    );
    let cargo_home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let cargo_home = cargo_home.or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let registries = cargo_home.context("HOME is not set")?.join("registry/src");

    let mut flags = vec![
        "-Clinker=wasm-component-ld".to_owned(),
        format!("--remap-path-prefix={sysroot}=/rust"),
    ];
    for registry in WalkDir::new(&registries)
        .min_depth(1)
        .max_depth(1)
        .sort_by_file_name()
    {
        flags.push(format!(
            "--remap-path-prefix={}=/crates",
            registry?.path().display()
        ));
    }
    let private = [Path::new(&sysroot), &registries, project_root()];
    Ok((flags, private.map(|path| path.display().to_string()).into()))
}

fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status().context("cannot start cargo")?;
    ensure!(status.success(), "cargo failed ({status})");
    Ok(())
}
