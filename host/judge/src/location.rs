//! Where the steps of one list run, and what they wrote there.

use std::path::{Path, PathBuf};

use alp_engine::{Checker, Scratch};
use alp_fs::{Kind, UntrustedDir};
use alp_model::ids::TreeId;
use alp_model::scope::WriteScope;
use alp_workspace::{GitState, Recorder, Snapshots, View, Writer, WrittenPaths};
use anyhow::Result;

use crate::{Judge, Origin, TargetView, ViewDependencies};

pub struct CheckLocation<'a> {
    pub checker: Checker<'a>,
    pub workspace: PathBuf,
    place: Place<'a>,
}

enum Place<'a> {
    Checkout(Option<&'a mut Recorder>),
    View {
        view: Box<View>,
        snapshots: &'a Snapshots,
        forbidden: Vec<PathBuf>,
        view_dependencies: ViewDependencies,
        _directory: Scratch,
    },
}

fn moved(scope: &WriteScope, from: &Path, to: &Path) -> WriteScope {
    let move_all = |paths: &[PathBuf]| {
        let moved = paths.iter().filter_map(|path| {
            Some(
                to.join(path.strip_prefix(from).ok()?)
                    .components()
                    .collect(),
            )
        });
        // Drop paths that are or go through links, because the sandbox would mount the link's target.
        moved
            .filter(|path: &PathBuf| is_reached_directly(path))
            .collect()
    };
    WriteScope {
        roots: move_all(&scope.roots),
        exclusions: move_all(&scope.exclusions),
    }
}

fn is_reached_directly(path: &Path) -> bool {
    let found = path
        .parent()
        .zip(path.file_name())
        .and_then(|(parent, name)| UntrustedDir::open_resolved(parent).ok()?.kind(name));
    found.is_some_and(|kind| kind != Kind::Link)
}

impl<'a> CheckLocation<'a> {
    /// Prepares the checkout or a view for checks. A view gets the dependencies of `needs_as` if given, or else of its own tree.
    pub fn open(
        judge: &'a Judge,
        origin: Origin<'a>,
        warm: bool,
        needs_as: Option<&TreeId>,
    ) -> Result<Self> {
        let engine = judge.engine;
        let rules = &judge.confinement.rules;
        let mut confinement = judge.confinement.clone();
        let mut place = match origin {
            Origin::Checkout(recorder) => {
                let by_rules = || {
                    anyhow::Ok(
                        engine
                            .checkout(&confinement.workspace, confinement.sandboxed)?
                            .map(|checkout| rules.confine(&checkout)),
                    )
                };
                confinement.scope = judge
                    .access
                    .scope
                    .clone()
                    .map_or_else(|| by_rules().map(Option::unwrap_or_default), Ok)?;
                Place::Checkout(recorder)
            }
            Origin::Tree(snapshots, tree, state) => {
                let directory = Scratch::create(&engine.home)?;
                let user = &snapshots.checkout;
                let view = View::create(snapshots, &tree, &directory.path().join("view"), state)?;
                // Git stores no empty directories, so the task's directory may be missing from the view.
                let _ = view.checkout.files()?.create_dir_all(&rules.prefix);
                let origin = match state {
                    GitState::AsIn(origin) => Some(origin),
                    GitState::CleanAt(_) => None,
                };
                let view_dependencies = judge.add_dependencies(TargetView {
                    snapshots,
                    tree: needs_as.unwrap_or(&tree),
                    checkout: &view.checkout,
                    layers: &directory.path().join("layers"),
                    workers: origin.map(|origin| &*origin.work_tree),
                    warm,
                })?;
                confinement =
                    view_dependencies.mounted_copy(&confinement, user, &view.checkout, origin);
                if let Some(scope) = &judge.access.scope {
                    confinement.scope = moved(scope, user.top(), view.checkout.top());
                }
                let forbidden = rules.existing_forbidden(&view.checkout);
                Place::View {
                    view: Box::new(view),
                    snapshots,
                    forbidden,
                    view_dependencies,
                    _directory: directory,
                }
            }
        };
        let workspace = confinement.workspace.clone();
        let checker = engine.checker(confinement, judge.access.inherits_variables)?;
        if let Place::Checkout(Some(recorder)) = &mut place {
            recorder.begin(Writer::Check)?;
        }
        Ok(Self {
            checker,
            workspace,
            place,
        })
    }

    /// Why alp must not remove this file before a check, or None if it may. Any file in a view may be removed.
    pub fn why_it_stays(&self, path: &Path) -> Option<&'static str> {
        match &self.place {
            Place::Checkout(Some(recorder)) if recorder.snapshots().checkout.tracks(path) => {
                Some("git tracks")
            }
            Place::Checkout(_) if !self.checker.can_write(path) => Some("the check may not write"),
            Place::Checkout(_) | Place::View { .. } => None,
        }
    }

    /// Whether the view's tree has the file at `path`, relative to the top of the repository. Always true for the checkout.
    pub fn holds(&self, path: &Path) -> bool {
        match &self.place {
            Place::View { view, .. } => view.holds(path),
            Place::Checkout(_) => true,
        }
    }

    /// Each borrowed directory, relative to the workspace, with the overlay layer that receives writes to it.
    pub fn layers(&self) -> Vec<(PathBuf, PathBuf)> {
        let Place::View {
            view_dependencies, ..
        } = &self.place
        else {
            return Vec::new();
        };
        let inside = view_dependencies.layers().filter_map(|(at, layer)| {
            Some((
                at.strip_prefix(&self.workspace).ok()?.to_owned(),
                layer.canonicalize().ok()?,
            ))
        });
        inside.collect()
    }

    /// Returns the paths that the commands wrote. For a view, only changed files of the tree and new forbidden paths count.
    pub fn close(self, judge: &Judge) -> Result<WrittenPaths> {
        let rules = &judge.confinement.rules;
        let mounts_at_start = self.checker.mounts_at_start().clone();
        // Drop the checker first: it may have made a temporary directory in the workspace for its sandboxes.
        drop(self.checker);
        match self.place {
            Place::Checkout(None) => Ok(WrittenPaths::default()),
            Place::Checkout(Some(recorder)) => {
                let mut span = recorder.end(&|path| mounts_at_start.kept_out(path))?;
                span.written.extend(recorder.unseen_changes());
                Ok(span)
            }
            Place::View {
                view,
                snapshots,
                forbidden,
                view_dependencies,
                _directory,
            } => {
                let rewritten = view.rewritten(snapshots, rules)?;
                let mut written = rules.existing_forbidden(&view.checkout);
                written.retain(|path| forbidden.binary_search(path).is_err());
                written.extend(rewritten.iter().cloned());
                Ok(WrittenPaths {
                    written,
                    rewritten,
                    foreign: view_dependencies
                        .may_be_stale()
                        .then(PathBuf::new)
                        .into_iter()
                        .collect(),
                })
            }
        }
    }
}
