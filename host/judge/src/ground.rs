//! Where the commands of one judgement run, and what they wrote there.

use std::path::{Path, PathBuf};

use alp_engine::{Checker, Confinement, Scratch, StandIn};
use alp_model::scope::WriteScope;
use alp_workspace::{
    Checkout, GitState, Recorder, Repository, Snapshots, Span, View, Writer, alternates_of,
};
use anyhow::Result;

use crate::{Judge, Origin};

pub struct Ground<'a> {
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
        _directory: Scratch,
    },
}

/// `confinement`, moved from the user's checkout to `copy`, whose git state came from `origin`.
pub fn stand_in(
    confinement: &Confinement,
    user: &Checkout,
    copy: &Checkout,
    origin: Option<&Repository>,
) -> Confinement {
    Confinement {
        workspace: confinement.rules.workspace_in(copy),
        scope: confinement.rules.confine(copy),
        stand_in: Some(StandIn {
            directory: copy.top().to_owned(),
            at: user.top().to_owned(),
            alternates: alternates_of(copy.top(), &user.repository, origin),
        }),
        ..confinement.clone()
    }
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
        moved
            .filter(|path: &PathBuf| path.canonicalize().is_ok_and(|real| real == *path))
            .collect()
    };
    WriteScope {
        roots: move_all(&scope.roots),
        exclusions: move_all(&scope.exclusions),
    }
}

impl<'a> Ground<'a> {
    pub fn open(judge: &Judge<'a>, origin: Origin<'a>) -> Result<Self> {
        let (engine, rules) = (judge.engine, &judge.confinement.rules);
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
                let (directory, user) = (Scratch::create(&engine.home)?, &snapshots.checkout);
                let view = View::create(snapshots, &tree, &directory.path().join("view"), state)?;
                let origin = match state {
                    GitState::AsIn(origin) => Some(origin),
                    GitState::CleanAt(_) => None,
                };
                confinement = stand_in(&confinement, user, &view.checkout, origin);
                if let Some(scope) = &judge.access.scope {
                    confinement.scope = moved(scope, user.top(), view.checkout.top());
                }
                let forbidden = rules.existing_forbidden(&view.checkout);
                Place::View {
                    view: Box::new(view),
                    snapshots,
                    forbidden,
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

    /// What the commands wrote that matters. A view is thrown away, and any litter with it.
    pub fn close(self, judge: &Judge) -> Result<Span> {
        let (rules, fence) = (&judge.confinement.rules, self.checker.fence().clone());
        // It may have lent its sandboxes a directory in the workspace.
        drop(self.checker);
        match self.place {
            Place::Checkout(None) => Ok(Span::default()),
            Place::Checkout(Some(recorder)) => {
                let mut span = recorder.end(&|path| fence.kept_out(path))?;
                span.written.extend(recorder.unseen_changes());
                Ok(span)
            }
            Place::View {
                view,
                snapshots,
                forbidden,
                _directory,
            } => {
                let rewritten = view.rewritten(snapshots, rules)?;
                let mut written = rules.existing_forbidden(&view.checkout);
                written.retain(|path| forbidden.binary_search(path).is_err());
                written.extend(rewritten.iter().cloned());
                Ok(Span {
                    written,
                    rewritten,
                    foreign: Vec::new(),
                })
            }
        }
    }
}
