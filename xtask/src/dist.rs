//! The release archives: a tarball that runs from anywhere, and a Debian package.

use std::env::consts::ARCH;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::project_root;

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
pub struct Args {
    /// Package this `alp` executable, and build nothing
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// The processor that it is for. Another than this machine's needs that one's GNU cross compiler
    #[arg(long, default_value = ARCH, value_parser = ["x86_64", "aarch64"])]
    arch: String,
    /// Where the archives go [default: target/dist]
    #[arg(long, value_name = "DIRECTORY")]
    out: Option<PathBuf>,
    /// The gzip level, from 1 (quick) to 9 (small)
    #[arg(long, default_value_t = 9, value_parser = 1..=9)]
    level: i64,
}

pub fn run(args: Args) -> Result<()> {
    let binary = args.binary.map_or_else(|| build(&args.arch), Ok)?;
    let out = args
        .out
        .unwrap_or_else(|| project_root().join("target/dist"));
    fs::create_dir_all(&out)?;
    let staging = tempfile::tempdir()?;
    let package = staging.path().join("package");
    let prefix = package.join("usr");
    lay_out(&binary, &prefix, &args.arch)?;
    let archives = [
        tarball(&prefix, &out, args.level, &args.arch)?,
        deb(&package, &out, args.level, &args.arch)?,
    ];
    let mut sums = String::new();
    for name in archives {
        let sum = hex::encode(Sha256::digest(fs::read(out.join(&name))?));
        sums += &format!("{sum}  {name}\n");
        println!("{}", out.join(name).display());
    }
    Ok(fs::write(out.join("SHA256SUMS"), sums)?)
}

fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {program}; is it installed?"))?;
    ensure!(
        output.status.success(),
        "{program} failed: {}",
        output.status
    );
    Ok(String::from_utf8(output.stdout)?)
}

fn tool(name: &str, arch: &str) -> String {
    if arch == ARCH {
        name.to_owned()
    } else {
        format!("{arch}-linux-gnu-{name}")
    }
}

fn build(arch: &str) -> Result<PathBuf> {
    let target = format!("{arch}-unknown-linux-gnu");
    let cross = [
        format!("--target={target}"),
        format!("--config=target.{target}.linker='{}'", tool("gcc", arch)),
    ];
    let messages = output_of(
        Command::new(env!("CARGO"))
            .args([
                "build",
                "--release",
                "--locked",
                "--package",
                "alp",
                "--bin",
                "alp",
            ])
            .args(cross.iter().filter(|_| arch != ARCH))
            .arg("--message-format=json-render-diagnostics")
            .current_dir(project_root()),
    )?;
    let mut messages = messages
        .lines()
        .flat_map(serde_json::from_str::<serde_json::Value>);
    let executable = messages.find_map(|message| Some(message["executable"].as_str()?.into()));
    executable.context("cargo reported no executable")
}

/// Fills an installation prefix: `bin/` and `share/`.
fn lay_out(binary: &Path, prefix: &Path, arch: &str) -> Result<()> {
    let bin = prefix.join("bin");
    fs::create_dir_all(&bin)?;
    output_of(
        Command::new(tool("strip", arch))
            .arg("-o")
            .arg(bin.join("alp"))
            .arg(binary),
    )?;
    for alias in ["ccs-dispatch-run", "ccs-dispatch-plan", "ccs-dispatch"] {
        symlink("alp", bin.join(alias))?;
    }
    for (source, target) in [
        ("share", "share"),
        ("schemas", "share/alp/schemas"),
        ("xtask/deb/apparmor-profile", "share/alp/apparmor-profile"),
        ("docs", "share/doc/alp/docs"),
        ("README.md", "share/doc/alp/README.md"),
        ("LICENSE", "share/doc/alp/copyright"),
    ] {
        let target = prefix.join(target);
        fs::create_dir_all(target.parent().unwrap_or(prefix))?;
        output_of(
            Command::new("cp")
                .arg("-RT")
                .arg(project_root().join(source))
                .arg(target),
        )?;
    }
    // The builder's umask must not decide what users can read.
    for entry in WalkDir::new(prefix.parent().unwrap_or(prefix)) {
        let entry = entry?;
        let runs = entry.file_type().is_dir() || entry.path().starts_with(&bin);
        let mode = if runs { 0o755 } else { 0o644 };
        fs::set_permissions(entry.path(), fs::Permissions::from_mode(mode))?;
    }
    Ok(())
}

fn tarball(prefix: &Path, out: &Path, level: i64, arch: &str) -> Result<String> {
    let stem = format!("alp-{VERSION}-{arch}-linux");
    let name = format!("{stem}.tar.gz");
    output_of(
        Command::new("tar")
            .args([
                "--create",
                "--sort=name",
                "--owner=0",
                "--group=0",
                "--numeric-owner",
            ])
            .arg(format!("--use-compress-program=gzip -n -{level}"))
            .arg(format!("--transform=s,^\\.,{stem},S"))
            .arg("--file")
            .arg(out.join(&name))
            .arg("--directory")
            .args([prefix, Path::new(".")]),
    )?;
    Ok(name)
}

fn deb(package: &Path, out: &Path, level: i64, arch: &str) -> Result<String> {
    let architecture = match arch {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => bail!("no Debian architecture is known for {other}"),
    };
    let glibc = needed_glibc(&package.join("usr/bin/alp"))?;
    let control = format!(
        "Package: alp\n\
         Version: {VERSION}\n\
         Architecture: {architecture}\n\
         Maintainer: The alp project\n\
         Depends: bubblewrap, git, libc6 (>= {glibc}), libgcc-s1\n\
         Section: devel\n\
         Priority: optional\n\
         Description: run coding agents in a sandbox and accept their work on evidence\n \
         alp hands tasks to agent CLIs, confines what they may write, and judges\n \
         the result by running checks itself.\n"
    );
    let metadata = package.join("DEBIAN");
    fs::create_dir(&metadata)?;
    fs::set_permissions(&metadata, fs::Permissions::from_mode(0o755))?;
    fs::write(metadata.join("control"), control)?;
    for script in ["postinst", "prerm"] {
        let target = metadata.join(script);
        fs::copy(project_root().join("xtask/deb").join(script), &target)?;
        fs::set_permissions(target, fs::Permissions::from_mode(0o755))?;
    }
    let name = format!("alp_{VERSION}_{architecture}.deb");
    output_of(
        Command::new("dpkg-deb")
            .args([
                "--root-owner-group",
                "-Zgzip",
                &format!("-z{level}"),
                "--build",
            ])
            .args([package, &out.join(&name)]),
    )?;
    Ok(name)
}

/// The newest glibc symbol version in the executable, so that apt refuses a system it cannot run on.
fn needed_glibc(executable: &Path) -> Result<String> {
    let headers = output_of(
        Command::new("objdump")
            .arg("--private-headers")
            .arg(executable),
    )?;
    let versions = headers
        .split_whitespace()
        .filter_map(|word| word.strip_prefix("GLIBC_2."));
    let minor = versions
        .filter_map(|version| version.split('.').next()?.parse::<u32>().ok())
        .max();
    Ok(format!(
        "2.{}",
        minor.context("the executable does not use glibc")?
    ))
}
