//! Where each of a view's dependencies and included files comes from.

use std::path::{Path, PathBuf};

use alp_model::ids::TreeId;
use alp_model::text::{listed, path_to_text};
use alp_workspace::Snapshots;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::needs::{DependencySurvey, Install, Purpose};
use super::outdated::outdated_files;
use crate::{Judge, Step};

#[derive(Clone, Serialize, Deserialize)]
pub struct SuppliedPath {
    /// From the top of the repository.
    #[serde(with = "alp_model::text::path")]
    pub at: PathBuf,
    /// Links in its parent directories are resolved. If the source itself is a link, the view gets a link.
    #[serde(skip)]
    pub source: PathBuf,
    /// The files in it that the worker has rebuilt, relative to the top of the repository.
    #[serde(with = "alp_model::text::paths")]
    pub outdated: Vec<PathBuf>,
}

impl SuppliedPath {
    pub fn new(at: PathBuf, source: PathBuf) -> Self {
        Self {
            at,
            source,
            outdated: Vec::new(),
        }
    }

    pub fn is_directory(&self) -> bool {
        self.source
            .symlink_metadata()
            .is_ok_and(|found| found.is_dir())
    }
}

pub struct Sources {
    pub installs: Vec<Install>,
    /// The user's own dependencies.
    pub borrowed: Vec<SuppliedPath>,
    pub included: Vec<SuppliedPath>,
    pub build_caches: Vec<SuppliedPath>,
}

impl Judge<'_> {
    pub(super) fn survey<'a>(
        &'a self,
        snapshots: &'a Snapshots,
        tree: &'a TreeId,
        purpose: Purpose<'a>,
    ) -> Result<DependencySurvey<'a>> {
        Ok(DependencySurvey {
            env: &self.engine.env,
            snapshots,
            tree,
            files: snapshots.files(tree)?,
            purpose,
            notes: self.engine.home.executions(),
            upkeep: &self.confinement.toolchain.upkeep,
            in_place: self.confinement.sandboxed,
            is_remote: false,
        })
    }

    /// Decides where everything comes from, without changing or installing anything. Includes build caches only if `warm`.
    pub(super) fn sources(&self, survey: &DependencySurvey, warm: bool) -> Result<Sources> {
        let user = &survey.snapshots.checkout;
        let confinement = &self.confinement;
        let setup = confinement.options.setup.as_deref();
        let setup = setup.map(|command| (command, &*confinement.rules.prefix));
        let plan = survey.plan(&confinement.toolchain.needs, setup)?;
        let mut included = user.included(&self.include_patterns())?;
        let needs = confinement.toolchain.needs.iter();
        let dependencies: Vec<_> = needs.flat_map(|needs| &needs.directories).collect();
        let is_dependency = |path: &Path| dependencies.iter().any(|name| path.ends_with(name));
        // Do not borrow paths that an install should create, because the install would find them and skip its work.
        let is_installed = |path: &Path| {
            let mut expected = plan.installs.iter().flat_map(|install| &install.expected);
            expected.any(|place| path.starts_with(place))
                || (setup.is_some() && path.ancestors().any(is_dependency))
        };
        included.extend(
            self.ignored
                .iter()
                .filter(|path| !is_installed(path))
                .cloned(),
        );
        let caches = if warm { plan.build_caches } else { Vec::new() };

        let paths = [plan.borrowed, included, caches];
        let sandbox = (confinement.sandboxed && paths.iter().any(|some| !some.is_empty()))
            .then(|| self.engine.sandbox_plan(confinement))
            .transpose()?;
        // Follow links in the checkout, but not to paths that a sandbox may not read: a worker in place may have made the link.
        let borrow = |at: PathBuf| {
            let source = user.top().join(&at).canonicalize().ok()?;
            if sandbox
                .as_ref()
                .is_none_or(|plan| plan.shows_all_of(&source))
            {
                return Some(SuppliedPath::new(at, source));
            }
            self.warn_once(format!(
                "{} is left out, since a sandbox may not read all of {}; see sandbox.expose",
                at.display(),
                source.display()
            ));
            None
        };
        let [borrowed, mut included, build_caches] =
            paths.map(|paths| Vec::from_iter(paths.into_iter().filter_map(&borrow)));

        if let Purpose::Work(workspace) = survey.purpose
            && workspace != user.top()
        {
            for supply in &mut included {
                if !is_dependency(&supply.at) && survey.is_free(&supply.at) {
                    supply.outdated = outdated_files(supply, workspace)?;
                }
            }
        }
        let outdated = Vec::from_iter(included.iter().flat_map(|supply| &supply.outdated));
        if !outdated.is_empty() {
            self.warn_once(format!(
                "the worker changed included files, so the criteria cannot use your copies and must build them anew: {}",
                listed(&outdated, 10)
            ));
        }
        Ok(Sources {
            installs: plan.installs,
            borrowed,
            included,
            build_caches,
        })
    }

    /// The patterns of `scope.include`, rewritten as for a `.gitignore` at the top of the repository.
    fn include_patterns(&self) -> Vec<String> {
        let workspace = Path::new("/").join(&self.confinement.rules.prefix);
        let from_top = |pattern: &String| match pattern.trim_end_matches('/').contains('/') {
            true => path_to_text(
                &workspace.join(pattern.trim_start_matches("./").trim_start_matches('/')),
            ),
            false => pattern.clone(),
        };
        let patterns = self.confinement.options.include.iter().flatten();
        patterns.map(from_top).collect()
    }

    pub(super) fn warn_once(&self, warning: String) {
        if self.engine.is_news(&warning) {
            (self.on_step)(Step::Warning(warning));
        }
    }
}
