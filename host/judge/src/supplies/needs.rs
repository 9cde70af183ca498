//! Which directories a tree may borrow from the user's checkout, and what must be installed for it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use alp_globs::Pattern;
use alp_model::ids::TreeId;
use alp_plugins::contract::Needs;
use alp_settings::Environment;
use alp_workspace::Snapshots;
use anyhow::Result;

/// Lock files of languages that have no preset.
const OTHER_MANIFESTS: [&str; 2] = ["*.lock", "*[-.]lock.*"];

/// All paths start at the top of the repository.
#[derive(Default)]
pub struct Plan {
    pub borrowed: Vec<PathBuf>,
    pub build_caches: Vec<PathBuf>,
    pub installs: Vec<Install>,
}

pub struct Install {
    pub directory: PathBuf,
    pub command: String,
    /// The files that decide its result, with their ids.
    pub inputs: Vec<(PathBuf, String)>,
    /// Made beforehand, to show the command which names the user has chosen.
    pub expected: Vec<PathBuf>,
}

pub struct Survey<'a> {
    pub env: &'a Environment,
    pub snapshots: &'a Snapshots,
    pub tree: &'a TreeId,
    pub files: &'a BTreeMap<PathBuf, String>,
    /// Where the worker left its own dependencies, if anywhere.
    pub workers: Option<&'a Path>,
    /// The tree is shown at the checkout's own path.
    pub in_place: bool,
}

fn matches<'a>(globs: impl IntoIterator<Item = &'a str>) -> impl Fn(&Path) -> bool {
    let patterns: Vec<_> = globs.into_iter().map(Pattern::new).collect();
    move |path| {
        path.file_name()
            .is_some_and(|name| patterns.iter().any(|pattern| pattern.covers(name)))
    }
}

fn manifests(needs: &Needs) -> impl Iterator<Item = &str> {
    needs.manifests.iter().map(String::as_str)
}

fn has_content(directory: &Path) -> bool {
    directory
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
}

impl Survey<'_> {
    /// `setup` is a command, and the directory to run it in.
    pub fn plan(&self, presets: &[Needs], setup: Option<(&str, &Path)>) -> Result<Plan> {
        let mut plan = Plan::default();
        plan.installs
            .extend(setup.map(|(command, directory)| self.setup(presets, command, directory)));
        let (user, mut tracked) = (&self.snapshots.checkout, None);
        for needs in presets {
            let is_manifest = matches(manifests(needs));
            let mut projects = BTreeMap::<_, BTreeSet<_>>::new();
            for path in self.files.keys().filter(|path| is_manifest(path)) {
                projects
                    .entry(self.root_of(path, needs))
                    .or_default()
                    .insert(path);
            }
            for (root, files) in projects {
                let homes: BTreeSet<_> = files.iter().filter_map(|path| path.parent()).collect();
                for (home, glob) in homes
                    .iter()
                    .flat_map(|home| needs.build_caches.iter().map(move |glob| (home, glob)))
                {
                    plan.build_caches
                        .extend(self.expand(home, glob).filter(|path| self.is_free(path)));
                }
                let places = self.places(needs, &homes);
                let users: Vec<_> = places
                    .iter()
                    .filter(|place| has_content(&user.top().join(place)))
                    .cloned()
                    .collect();
                let worker_has_some = self
                    .workers
                    .is_some_and(|top| places.iter().any(|place| has_content(&top.join(place))));
                if setup.is_some() || (users.is_empty() && !worker_has_some) {
                    continue;
                }
                let tracked = match &mut tracked {
                    Some(tracked) => tracked,
                    None => tracked.insert(user.tracked(&self.snapshots.path)?),
                };
                let theirs = tracked
                    .iter()
                    .filter(|path| is_manifest(path) && self.root_of(path, needs) == root);
                let is_same = self
                    .snapshots
                    .unlike_checkout(self.tree, files.iter().copied().chain(theirs))?
                    .is_empty();
                let install = needs
                    .installs
                    .iter()
                    .find(|install| self.files.contains_key(&root.join(&install.marker)));
                if is_same && !users.is_empty() && (self.in_place || needs.relocatable) {
                    plan.borrowed.extend(users);
                } else if let Some(install) = install {
                    plan.installs.push(Install {
                        directory: root.to_owned(),
                        command: install.command.clone(),
                        inputs: self.inputs(|path| files.contains(path)),
                        expected: users,
                    });
                }
            }
        }
        Ok(plan)
    }

    fn inputs(&self, wanted: impl Fn(&PathBuf) -> bool) -> Vec<(PathBuf, String)> {
        self.files
            .iter()
            .filter(|(path, _)| wanted(path))
            .map(|(path, id)| (path.clone(), id.clone()))
            .collect()
    }

    /// It depends on every manifest, and on the files that it names, as `sh tools/setup.sh` does.
    fn setup(&self, presets: &[Needs], command: &str, directory: &Path) -> Install {
        let is_manifest = matches(presets.iter().flat_map(manifests).chain(OTHER_MANIFESTS));
        let words = command.split(|c: char| c.is_whitespace() || "\"'`;&|<>()=".contains(c));
        let named: BTreeSet<PathBuf> = words
            .map(|word| {
                directory.join(if word == "make" {
                    "Makefile"
                } else {
                    word.trim_start_matches("./")
                })
            })
            .collect();
        Install {
            directory: directory.to_owned(),
            command: command.to_owned(),
            inputs: self.inputs(|path| is_manifest(path) || named.contains(path)),
            expected: Vec::new(),
        }
    }

    /// The nearest directory with a lock file, or else the topmost that can be installed.
    fn root_of<'a>(&self, manifest: &'a Path, needs: &Needs) -> &'a Path {
        let marked = |locked| {
            move |directory: &&Path| {
                needs.installs.iter().any(|install| {
                    install.locked == locked
                        && self.files.contains_key(&directory.join(&install.marker))
                })
            }
        };
        let above = || manifest.ancestors().skip(1);
        above()
            .find(marked(true))
            .or(above().filter(marked(false)).last())
            .or(manifest.parent())
            .unwrap_or(manifest)
    }

    /// Where the dependencies of the manifests in `homes` could be.
    fn places(&self, needs: &Needs, homes: &BTreeSet<&Path>) -> BTreeSet<PathBuf> {
        let top = self.snapshots.checkout.top();
        let named = needs
            .directories
            .iter()
            .filter_map(|name| self.env.expand(name));
        let places = named.flat_map(|name| {
            homes
                .iter()
                .filter_map(move |home| match name.is_absolute() {
                    true => name
                        .strip_prefix(top)
                        .ok()
                        .filter(|inside| inside.parent() == Some(home))
                        .map(Path::to_owned),
                    false => Some(home.join(&name)),
                })
        });
        places.filter(|place| self.is_free(place)).collect()
    }

    /// Whether the tree has nothing at, under or in the way of `path`.
    pub fn is_free(&self, path: &Path) -> bool {
        !self.holds(path) && !path.ancestors().any(|above| self.files.contains_key(above))
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.files
            .range(path.to_owned()..)
            .next()
            .is_some_and(|(first, _)| first.starts_with(path))
    }

    /// The user's directories that `glob` names, from `home`.
    fn expand(&self, home: &Path, glob: &str) -> impl Iterator<Item = PathBuf> {
        let (top, mut found) = (self.snapshots.checkout.top(), vec![home.to_owned()]);
        for step in glob.split('/') {
            let is_meant = matches([step]);
            let entries = found.iter().flat_map(|directory| {
                top.join(directory)
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| directory.join(entry.file_name()))
            });
            found = entries
                .filter(|path| is_meant(path) && top.join(path).is_dir())
                .collect();
        }
        found.into_iter()
    }
}
