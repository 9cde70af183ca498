//! Lists the components in `builtin/<kind>/<name>.wasm` with their digests, so that no run hashes them.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use sha2::{Digest, Sha256};

const KINDS: [(&str, &str); 4] = [
    ("router", "Router"),
    ("toolchain", "Toolchain"),
    ("evaluator", "Evaluator"),
    ("runtime-adapter", "RuntimeAdapter"),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=builtin");
    let mut table = String::from("&[\n");
    for (directory, kind) in KINDS {
        let entries = fs::read_dir(Path::new("builtin").join(directory)).into_iter();
        let mut files: Vec<_> = entries
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        files.retain(|file| file.extension().is_some_and(|ending| ending == "wasm"));
        files.sort();
        for file in files {
            let name = file.file_stem().ok_or("a component has no name")?;
            let sha256 = hex::encode(Sha256::digest(fs::read(&file)?));
            writeln!(
                table,
                "Builtin {{ kind: Kind::{kind}, name: {name:?}, sha256: {sha256:?}, \
                 wasm: include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {file:?})) }},"
            )?;
        }
    }
    Ok(fs::write(
        Path::new(&env::var("OUT_DIR")?).join("builtin.rs"),
        table + "]",
    )?)
}
