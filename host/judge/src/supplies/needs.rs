//! Which directories a tree may borrow from the user's checkout, and what must be installed for it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use alp_fs::{Kind, UntrustedDir, own};
use alp_globs::Pattern;
use alp_model::ids::TreeId;
use alp_model::text::{listed, path_to_text, sha256};
use alp_plugins::contract::{Needs, Upkeep};
use alp_settings::Environment;
use alp_workspace::Snapshots;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::inert::essence;
use super::scripts::{can_have_scripts, has_install_script, shapes_dependencies};

/// Lock files of languages that have no preset.
const OTHER_MANIFESTS: [&str; 2] = ["*.lock", "*[-.]lock.*"];

const MAX_MANIFEST_BYTES: u64 = 16 << 20;

/// All paths start at the top of the repository.
#[derive(Default)]
pub struct DependencyPlan {
    pub borrowed: Vec<PathBuf>,
    pub build_caches: Vec<PathBuf>,
    pub installs: Vec<Install>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Install {
    #[serde(with = "alp_model::text::path")]
    pub directory: PathBuf,
    pub command: String,
    /// The files that determine the install's result, with the ids of their contents.
    pub inputs: Vec<(String, String)>,
    /// Directories that are created before the command runs, so that it sees which names the user chose, such as `.venv`.
    #[serde(with = "alp_model::text::paths")]
    pub expected: Vec<PathBuf>,
    /// A marker file that records that this install is needed. Set if only the worker, and not the user, had installed it.
    #[serde(skip)]
    pub note: Option<PathBuf>,
    /// Why the user's own dependencies cannot be borrowed, if the user has any.
    pub reason: Option<String>,
}

impl Install {
    /// Writes the marker file, which tells views of merged trees to install too. Call it once the install has succeeded.
    pub fn note_for_merges(&self) -> std::io::Result<()> {
        self.note.iter().try_for_each(|note| {
            own::create_dir_all(note.with_file_name(""))?;
            own::write(note, "")
        })
    }
}

/// What the dependencies are for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Workspace,
    /// A view of what was done in this directory.
    Work(&'a Path),
    /// A view of a tree that alp made from several.
    Merge,
}

impl<'a> Purpose<'a> {
    pub fn of_view(workers: Option<&'a Path>) -> Self {
        workers.map_or(Self::Merge, Self::Work)
    }
}

pub struct DependencySurvey<'a> {
    pub env: &'a Environment,
    pub snapshots: &'a Snapshots,
    pub tree: &'a TreeId,
    pub files: BTreeMap<PathBuf, String>,
    pub purpose: Purpose<'a>,
    /// The directory for each [`Install::note`].
    pub notes: PathBuf,
    pub upkeep: &'a [Upkeep],
    /// The tree is shown at the checkout's own path.
    pub in_place: bool,
    /// The view is on another machine, which cannot borrow from the user's checkout.
    pub is_remote: bool,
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

/// Whether `place` is a file or a non-empty directory. Follows links, because the user made them.
fn user_has_content(place: &Path) -> bool {
    let entries = UntrustedDir::open(place).and_then(|directory| directory.entries(""));
    place.is_file() || entries.is_ok_and(|entries| !entries.is_empty())
}

fn worker_has_content(top: &UntrustedDir, path: &Path) -> bool {
    matches!(top.kind(path), Some(Kind::Link | Kind::File))
        || top.entries(path).is_ok_and(|inside| !inside.is_empty())
}

/// Whether there is a file at `path`, or under it.
pub fn holds(files: &BTreeMap<PathBuf, String>, path: &Path) -> bool {
    let first = files.range(path.to_owned()..).next();
    first.is_some_and(|(first, _)| first.starts_with(path))
}

impl DependencySurvey<'_> {
    /// `setup` is a command, and the directory to run it in.
    pub fn plan(&self, presets: &[Needs], setup: Option<(&str, &Path)>) -> Result<DependencyPlan> {
        let mut plan = DependencyPlan::default();
        plan.installs
            .extend(setup.map(|(command, directory)| self.setup(presets, command, directory)));
        let user = &self.snapshots.checkout;
        let mut tracked = None;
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
                    .filter(|place| user_has_content(&user.top().join(place)))
                    .cloned()
                    .collect();
                let note = self.note(root, needs);
                let worker_has_some = || match self.purpose {
                    Purpose::Workspace => false,
                    Purpose::Work(top) => UntrustedDir::open(top).is_ok_and(|top| {
                        places.iter().any(|place| worker_has_content(&top, place))
                    }),
                    Purpose::Merge => note.exists(),
                };
                if setup.is_some() || (users.is_empty() && !worker_has_some()) {
                    continue;
                }
                let tracked = match &mut tracked {
                    Some(tracked) => tracked,
                    None => tracked.insert(user.tracked(&self.snapshots.path)?),
                };
                let is_input = |path: &Path| {
                    (is_manifest(path) && self.root_of(path, needs) == root)
                        || (shapes_dependencies(path) && path.starts_with(root))
                };
                let all = self.files.keys().chain(tracked.iter());
                let inputs = BTreeSet::from_iter(all.filter(|path| is_input(path)));
                let mut unlike = self
                    .snapshots
                    .unlike_checkout(self.tree, inputs.into_iter())?;
                unlike.retain(|path| !self.differs_only_inertly(path));
                let reason = if !unlike.is_empty() {
                    Some(format!("your checkout differs in {}", listed(&unlike, 5)))
                } else if self.runs_scripts(&files)? {
                    // alp cannot know which files the script read when the user ran it, or whether they have changed since.
                    Some("the project has an install script".to_owned())
                } else if !self.in_place && !needs.relocatable {
                    Some("yours work only at your checkout's path".to_owned())
                } else {
                    None
                };
                let installs = needs.installs.iter();
                // Prefer an installer that is on the PATH. For example, without uv a project with uv.lock uses the preset's next
                // command.
                let install = installs
                    .filter(|install| self.files.contains_key(&root.join(&install.marker)))
                    .min_by_key(|install| !self.has_program_of(&install.command));
                let is_out_of_reach = self.is_remote && install.is_some();
                if reason.is_none() && !users.is_empty() && !is_out_of_reach {
                    plan.borrowed.extend(users);
                } else if let Some(install) = install {
                    plan.installs.push(Install {
                        directory: root.to_owned(),
                        command: install.command.clone(),
                        inputs: self.inputs(|path| is_input(path)),
                        note: users.is_empty().then_some(note),
                        reason: reason.filter(|_| !users.is_empty()),
                        expected: users,
                    });
                }
            }
        }
        Ok(plan)
    }

    /// Returns an id for the run, and whether the user's repository has the tree.
    pub fn run(&self) -> (String, bool) {
        let is_users = self.snapshots.checkout.has(self.tree);
        (path_to_text(&self.snapshots.path), is_users)
    }

    fn has_program_of(&self, command: &str) -> bool {
        let program = command.split_whitespace().find(|word| !word.contains('='));
        let mut directories = std::env::split_paths(self.env.get_os("PATH").unwrap_or_default());
        // A script of several lines starts with shell syntax and not with a program, so assume that it can run.
        command.contains('\n')
            || directories.any(|directory| directory.join(program.unwrap_or_default()).is_file())
    }

    fn runs_scripts(&self, manifests: &BTreeSet<&PathBuf>) -> Result<bool> {
        for path in manifests.iter().filter(|path| can_have_scripts(path)) {
            let text = self.snapshots.read_file(self.tree, path)?;
            if text.is_some_and(|text| has_install_script(&text)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn note(&self, root: &Path, needs: &Needs) -> PathBuf {
        let root = path_to_text(&self.snapshots.checkout.top().join(root));
        let key = sha256(serde_json::json!([root, needs.directories]).to_string());
        self.notes.join(format!("setup-{}.needed", &key[..32]))
    }

    fn inputs(&self, wanted: impl Fn(&PathBuf) -> bool) -> Vec<(String, String)> {
        self.files
            .iter()
            .filter(|(path, _)| wanted(path))
            .map(|(path, id)| {
                (
                    path_to_text(path),
                    self.essence_in_tree(path).unwrap_or(id.clone()),
                )
            })
            .collect()
    }

    /// A digest of the manifest without its inert keys. None if no preset lists inert keys for it.
    fn essence(&self, path: &Path, read: impl FnOnce() -> Option<Vec<u8>>) -> Option<String> {
        let mut all = self.upkeep.iter().flat_map(|upkeep| &upkeep.inert_keys);
        essence(all.find(|inert| path.ends_with(&inert.manifest))?, &read()?)
    }

    fn essence_in_tree(&self, path: &Path) -> Option<String> {
        self.essence(path, || self.snapshots.read_file(self.tree, path).ok()?)
    }

    fn differs_only_inertly(&self, path: &Path) -> bool {
        let read = || {
            self.snapshots
                .checkout
                .files()
                .ok()?
                .read(path, MAX_MANIFEST_BYTES)
                .ok()
        };
        let users = self.essence(path, read);
        users.is_some() && users == self.essence_in_tree(path)
    }

    /// The install for a `setup` command. Its inputs are all manifests, and any files that it names, as in `sh tools/setup.sh`.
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
            inputs: self.inputs(|path| {
                is_manifest(path) || shapes_dependencies(path) || named.contains(path)
            }),
            ..Install::default()
        }
    }

    /// The manifest's project root: the nearest directory above with a lock file, or else the topmost that can be installed.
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
        holds(&self.files, path)
    }

    /// The user's directories that `glob` names, from `home`.
    fn expand(&self, home: &Path, glob: &str) -> impl Iterator<Item = PathBuf> {
        let top = self.snapshots.checkout.top();
        let mut found = vec![home.to_owned()];
        for step in glob.split('/') {
            let is_meant = matches([step]);
            let entries = found.iter().flat_map(|directory| {
                let entries = UntrustedDir::open(top.join(directory)).and_then(|it| it.entries(""));
                let entries = entries.unwrap_or_default().into_iter();
                entries.map(|entry| directory.join(entry.path))
            });
            found = entries
                .filter(|path| is_meant(path) && top.join(path).is_dir())
                .collect();
        }
        found.into_iter()
    }
}
