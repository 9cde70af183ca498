//! Generates the tables of embedded files: the built-in components and the files that `alp plugin new` copies. Each component
//! comes with its digest and machine code, so that no run has to hash or compile it.

#[path = "src/wasm/config.rs"]
mod config;

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

const KINDS: [(&str, &str); 5] = [
    ("router", "Router"),
    ("toolchain", "Toolchain"),
    ("evaluator", "Evaluator"),
    ("runtime-adapter", "RuntimeAdapter"),
    ("backlog", "Backlog"),
];

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("builtin.rs"), builtins(&out)?)?;
    fs::write(out.join("templates.rs"), texts("templates")?)?;
    fs::write(out.join("sdk.rs"), texts("../../policies/sdk/src")?)?;
    fs::write(out.join("wit.rs"), texts("../../wit")?)?;
    Ok(())
}

fn files(directory: &str) -> Result<Vec<PathBuf>> {
    println!("cargo::rerun-if-changed={directory}");
    let mut files = Vec::new();
    let is_ours = |entry: &walkdir::DirEntry| entry.file_name() != "__pycache__";
    for entry in WalkDir::new(directory)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_ours)
    {
        files.push(entry?.into_path());
    }
    files.retain(|path| path.is_file());
    Ok(files)
}

fn absolute(file: &Path) -> String {
    format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {file:?})")
}

/// Compiles a component for any processor of the target's architecture, and returns the output file. The file is empty if this
/// build of Wasmtime cannot compile for the target.
fn precompile(wasm: &Path, sha256: &str, out: &Path) -> Result<PathBuf> {
    let mut config = config::config();
    let engine = config
        .target(&env::var("TARGET")?)
        .and_then(|config| wasmtime::Engine::new(config))
        .ok();
    let mut compiler = DefaultHasher::new();
    engine
        .iter()
        .for_each(|engine| engine.precompile_compatibility_hash().hash(&mut compiler));
    let file = out.join(format!("{sha256}-{:x}.cwasm", compiler.finish()));
    if !file.exists() {
        let wasm = fs::read(wasm)?;
        fs::write(
            out.join("unfinished"),
            engine
                .map(|engine| engine.precompile_component(&wasm))
                .transpose()?
                .unwrap_or_default(),
        )?;
        fs::rename(out.join("unfinished"), &file)?;
    }
    Ok(file)
}

fn builtins(out: &Path) -> Result<String> {
    let mut table = String::from("&[\n");
    for file in files("builtin")? {
        let kind = KINDS
            .iter()
            .find(|(directory, _)| file.with_file_name("").ends_with(directory));
        if let (Some((_, kind)), Some(name)) = (kind, file.file_stem())
            && file.extension().is_some_and(|ending| ending == "wasm")
        {
            let sha256 = hex::encode(Sha256::digest(fs::read(&file)?));
            let path = absolute(&file);
            let native = precompile(&file, &sha256, out)?;
            writeln!(
                table,
                "Builtin {{ kind: Kind::{kind}, name: {name:?}, sha256: {sha256:?}, wasm: include_bytes!({path}), native: include_bytes!({native:?}) }},"
            )?;
        }
    }
    Ok(table + "]")
}

fn texts(directory: &str) -> Result<String> {
    let mut table = String::from("&[\n");
    for file in files(directory)? {
        let name = file.strip_prefix(directory)?;
        writeln!(table, "({name:?}, include_str!({})),", absolute(&file))?;
    }
    Ok(table + "]")
}
