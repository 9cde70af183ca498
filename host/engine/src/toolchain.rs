//! Presets, resolved to this machine's paths and held to the host's limits.

use std::path::{Path, PathBuf};

use alp_fs::own;
use alp_model::{Code, Error};
use alp_plugins::contract::{Needs, Preset, Upkeep};
use anyhow::Result;

use crate::Engine;

const WRITE_PATHS: &str = "toolchain.writePaths";

/// What every sandbox of a run may write besides its scope.
#[derive(Clone, Debug, Default)]
pub struct Toolchain {
    pub(crate) presets: Vec<Preset>,
    pub needs: Vec<Needs>,
    /// One entry for each entry of `needs`.
    pub upkeep: Vec<Upkeep>,
    /// Each cache, with the preset or setting that asked for it.
    caches: Vec<(PathBuf, String)>,
    pub(crate) read_only: Vec<PathBuf>,
    /// The caches to show, with links unresolved. Includes those of the built-in presets that are off.
    pub(crate) readable: Vec<PathBuf>,
}

impl Toolchain {
    pub fn preset_names(&self) -> impl Iterator<Item = &str> {
        self.presets.iter().map(|preset| preset.name.as_str())
    }

    /// The outermost caches, which get copy-on-write. Excludes `toolchain.writePaths`, where writes are meant to last.
    pub fn shielded(&self) -> impl Iterator<Item = &Path> {
        let is_inside = |path: &Path, index: usize| {
            self.caches
                .iter()
                .enumerate()
                .any(|(other, (outer, owner))| {
                    path.starts_with(outer)
                        && (owner == WRITE_PATHS || path != outer || other < index)
                })
        };
        self.caches()
            .enumerate()
            .filter(move |(index, path)| !is_inside(path, *index))
            .map(|(_, path)| path)
    }

    pub fn caches(&self) -> impl Iterator<Item = &Path> {
        self.caches.iter().map(|(path, _)| path.as_path())
    }
}

fn nests(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

impl Engine {
    /// The presets that the machine names, or else all the built-in ones, and those that settings add.
    pub fn toolchain(&self, workspace: &Path) -> Result<Toolchain> {
        let mut names = self
            .settings
            .presets
            .clone()
            .map_or_else(|| self.plugins.builtin_presets(), Ok)?;
        names.extend(Vec::from_iter(
            self.choices()
                .0
                .added_presets
                .into_iter()
                .filter(|name| !names.contains(name)),
        ));
        let mut toolchain = self.resolve_toolchain(&names, workspace)?;
        if self.settings.presets.is_none() {
            toolchain
                .caches
                .retain(|(path, owner)| owner == WRITE_PATHS || !nests(path, workspace));
        } else {
            // The caches of a preset that is off stay readable, so that the tools installed there still run.
            for name in self.plugins.builtin_presets()? {
                let caches = self.plugins.preset(&name)?.preset.caches;
                let paths = caches.iter().filter_map(|path| self.env.expand(path));
                toolchain.readable.extend(paths);
            }
        }
        Ok(toolchain)
    }

    fn resolve_toolchain(&self, names: &[String], workspace: &Path) -> Result<Toolchain> {
        let mut toolchain = Toolchain::default();
        let usual = [self.env.expand("~/.cache"), self.env.path("XDG_CACHE_HOME")];
        for name in names {
            let named = self.plugins.preset(name)?;
            let owner = format!("preset `{name}` of plugin `{}`", named.plugin);
            let expand = |path: &String| self.env.expand(path).filter(|path| path.is_absolute());
            let is_in_use = named.preset.markers.iter().any(|marker| {
                [workspace, &self.project.root]
                    .iter()
                    .any(|root| root.join(marker).exists())
            });
            for cache in named.preset.caches.iter().filter_map(expand) {
                // Create the cache now, since a tool cannot in a read-only home.
                // Outside `~/.cache`, do so only for the project's languages.
                if (is_in_use && !cache.iter().any(|part| part == "Library"))
                    || usual.iter().flatten().any(|usual| cache.starts_with(usual))
                {
                    let _ = own::create_dir_all(&cache);
                }
                toolchain
                    .caches
                    .extend(cache.canonicalize().map(|path| (path, owner.clone())));
                toolchain.readable.push(cache);
            }
            toolchain
                .read_only
                .extend(named.preset.read_only.iter().filter_map(expand));
            toolchain.presets.push(named.preset);
            toolchain.needs.push(named.needs);
            toolchain.upkeep.push(named.upkeep);
        }
        for path in self
            .settings
            .write_paths
            .iter()
            .flat_map(|path| path.canonicalize())
        {
            toolchain.caches.push((path, WRITE_PATHS.to_owned()));
        }
        for (path, owner) in &toolchain.caches {
            self.ensure_grantable(path, owner, Code::ToolchainPathInvalid)?;
        }
        Ok(toolchain)
    }

    /// Refuses a directory that no plugin or setting may make writable.
    pub(crate) fn ensure_grantable(&self, path: &Path, owner: &str, code: Code) -> Result<()> {
        let home = self.env.home()?;
        let problem = if home.canonicalize().unwrap_or(home).starts_with(path) {
            "holds the whole home directory"
        } else if nests(path, self.home.root()) || nests(path, self.home.memory()) {
            "overlaps alp's state"
        } else if ["/tmp", "/run", "/dev", "/proc"]
            .iter()
            .any(|own| path == Path::new(own))
        {
            "is the sandbox's own"
        } else {
            return Ok(());
        };
        let message = format!("{owner} asks to write {}, which {problem}", path.display());
        Err(Error::new(code, message)
            .hint("name a narrower directory")
            .into())
    }

    /// Refuses a cache that contains the workspace or lies in it, since a read-only agent could then write there.
    pub fn ensure_toolchain_outside(&self, toolchain: &Toolchain, workspace: &Path) -> Result<()> {
        let Some((path, owner)) = toolchain
            .caches
            .iter()
            .find(|(path, _)| nests(path, workspace))
        else {
            return Ok(());
        };
        let path = path.display();
        let workspace = workspace.display();
        let message = format!("{owner} opens {path}, which overlaps the workspace {workspace}");
        let hint = format!("take it out of {}", self.home.settings_file().display());
        Err(Error::new(Code::ToolchainPathOverlapsWorkspace, message)
            .hint(hint)
            .into())
    }

    /// Every preset that `toolchain` lacks.
    pub(crate) fn closed_presets(&self, toolchain: &Toolchain) -> Result<Vec<Preset>> {
        let mut names = self.plugins.preset_names()?;
        names.retain(|name| toolchain.preset_names().all(|open| open != name));
        names
            .iter()
            .map(|name| Ok(self.plugins.preset(name)?.preset))
            .collect()
    }

    /// Presets that `toolchain` lacks though the project plainly needs them, each with the file that shows it.
    pub fn wanted_presets(&self, toolchain: &Toolchain) -> Result<Vec<(String, String)>> {
        let wanted = self
            .closed_presets(toolchain)?
            .into_iter()
            .filter_map(|preset| {
                let mut markers = preset.markers.into_iter();
                Some((
                    preset.name,
                    markers.find(|marker| self.project.root.join(marker).exists())?,
                ))
            });
        Ok(wanted.collect())
    }
}
