//! Running a set-up command once for each state of the files that it reads, and keeping what it made.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use alp_engine::Scratch;
use alp_fs::{Kind, UntrustedDir, own};
use alp_model::ids::TreeId;
use alp_model::text::{excerpt, path_to_text, sha256, text_to_path};
use alp_model::{Code, Error};
use alp_settings::files::write_json;
use alp_workspace::{Checkout, GitState, View};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::needs::{DependencySurvey, Install, Purpose};
use super::reads::InstallInputs;
use super::{SuppliedPath, ViewDependencies};
use crate::{Judge, Step};

const RECORD: &str = "record.json";
const FILES: &str = "files";

#[derive(Serialize, Deserialize)]
struct Record {
    tree: TreeId,
    #[serde(with = "alp_model::text::paths")]
    made: Vec<PathBuf>,
    /// The files that the install read. If they are unknown, the install is valid only for its own tree.
    #[serde(default)]
    reads: Option<InstallInputs>,
}

pub struct Installed {
    pub supplies: Vec<SuppliedPath>,
    /// The files that differ between the current tree and the tree that the install was made from.
    pub newer: Vec<PathBuf>,
    /// A shared lock that stops `alp gc` from deleting the install.
    pub lock: File,
}

impl Judge<'_> {
    /// Reuses a kept install, or runs a new one. The `included` files are present while the command runs.
    pub(super) fn install(
        &self,
        survey: &DependencySurvey,
        install: &Install,
        included: &[SuppliedPath],
    ) -> Result<Installed> {
        let snapshots = survey.snapshots;
        let user = &survey.snapshots.checkout;
        let scratch = Scratch::create(&self.engine.home)?;
        let executions = self.engine.home.executions();
        // Installs from the same inputs can differ in the other files that they read, so they are numbered.
        let places = |owner: &str| {
            let directory = path_to_text(&user.top().join(&install.directory));
            let key = serde_json::json!([owner, directory, install.command, install.inputs]);
            let first = executions.join(format!("setup-{}", &sha256(key.to_string())[..32]));
            (0..).map(move |number: usize| match number {
                0 => first.clone(),
                _ => first.with_extension(number.to_string()),
            })
        };
        // An install runs the project's code, so one that was made from a worker's tree is not shared with other runs.
        let (this_run, is_users) = self
            .order
            .map_or_else(|| survey.run(), |order| order.run.clone());
        let owner = if is_users { "" } else { &this_run };
        // Take a lock, so that when several runs start together only one of them installs.
        let first = places(owner).next().context("an install has no place")?;
        let turn = own::create(first.with_extension("turn"))?;
        turn.lock()?;
        let kept = |owner| places(owner).take_while(|place| place.exists());
        if let Some(found) = kept("")
            .chain(kept(&this_run))
            .find_map(|place| open(&place, survey))
        {
            return Ok(found);
        }
        let head = user.repository.head().unwrap_or_default();
        let view = View::create(
            snapshots,
            survey.tree,
            &scratch.path().join("view"),
            GitState::CleanAt(&head),
        )?;
        let top = view.checkout.files()?;
        let mut view_dependencies = ViewDependencies::default();
        self.lay_out(
            &view.checkout,
            included.to_vec(),
            Vec::new(),
            &scratch.path().join("layers"),
            &mut view_dependencies,
        )?;
        let run = || self.run_install(install, user, &view.checkout, &view_dependencies);
        let (ran, reads) = InstallInputs::during(&top, &survey.files, install, run);
        ran?;
        let mut made = Vec::new();
        untracked(survey, &top, Path::new(""), &mut made)?;
        made.retain(|path| !view_dependencies.holds(path));
        let home = UntrustedDir::open(scratch.path())?;
        let files = home.create_dir_all(FILES)?;
        for path in &made {
            files.create_dir_all(path.with_file_name(""))?;
            top.rename(path, &files, path)?;
        }
        home.remove_tree("view")?;
        let tree = survey.tree.clone();
        write_json(&scratch.path().join(RECORD), &Record { tree, made, reads })?;
        let place = places(owner).find(|place| !place.exists());
        let place = place.context("an install has no place")?;
        scratch.keep_as(&place)?;
        open(&place, survey).with_context(|| format!("cannot read {}", place.display()))
    }

    pub(super) fn run_install(
        &self,
        install: &Install,
        user: &Checkout,
        copy: &Checkout,
        view_dependencies: &ViewDependencies,
    ) -> Result<()> {
        // A preset's script has its title in a comment on its first line.
        let title = install
            .command
            .strip_prefix("# ")
            .and_then(|rest| rest.lines().next());
        let shown = excerpt(title.unwrap_or(&install.command), 100);
        if let Some(reason) = &install.reason {
            self.warn_once(format!(
                "the dependencies are installed afresh by `{shown}`, since {reason}"
            ));
        }
        (self.on_step)(Step::Installing(&shown));
        for path in install
            .expected
            .iter()
            .filter(|path| self.order.is_some() || user.top().join(path).is_dir())
        {
            copy.files()?.create_dir_all(path)?;
        }
        let confinement = self.tool_confinement(user, copy, view_dependencies);
        let mut checker = self
            .engine
            .checker(confinement, self.access.inherits_variables)?;
        let ran = self.run_tool(
            &mut checker,
            &install.command,
            copy.top(),
            &install.directory,
        )?;
        Ok(ran.map_err(|failure| {
            let message = format!(
                "the dependencies could not be installed by `{shown}` ({}):\n{}",
                failure.ending, failure.output
            );
            Error::new(Code::SetupFailed, message).hint("`scope.setup`, or `taskDefaults.setup` in the settings, names the command that installs them")
        })?)
    }

    /// A failed install is the work's fault only if the same command works without the work.
    pub(super) fn blame(
        &self,
        error: anyhow::Error,
        survey: &DependencySurvey,
        install: &Install,
        included: &[SuppliedPath],
    ) -> anyhow::Error {
        let failure = Error::of(error.as_ref());
        if failure.code != Code::SetupFailed
            || matches!(survey.purpose, Purpose::Workspace)
            || !self
                .fails_at_head(survey, install, included)
                .unwrap_or(false)
            || self.stop.is_triggered()
        {
            return error;
        }
        let hint = "it fails without the work too; check the network and the registry, commit any fix to the project, and try again";
        Error::new(Code::DependenciesUnavailable, failure.message)
            .hint(hint)
            .into()
    }

    /// Whether the install also fails at the user's HEAD. It always runs anew, since a kept install does not test the registry.
    fn fails_at_head(
        &self,
        survey: &DependencySurvey,
        install: &Install,
        included: &[SuppliedPath],
    ) -> Result<bool> {
        let snapshots = survey.snapshots;
        let user = &survey.snapshots.checkout;
        let head = user.repository.head().context("there is no commit")?;
        let tree = snapshots.tree_of_commit(&head)?;
        let files = snapshots.files(&tree)?;
        // If the work added one of the install's inputs, a failure at HEAD would prove nothing.
        if install
            .inputs
            .iter()
            .any(|(path, _)| !files.contains_key(&text_to_path(path)))
        {
            return Ok(false);
        }
        let scratch = Scratch::create(&self.engine.home)?;
        let mut view_dependencies = ViewDependencies::default();
        let directory = scratch.path().join("view");
        let layers = scratch.path().join("layers");
        let view = View::create(snapshots, &tree, &directory, GitState::CleanAt(&head))?;
        self.lay_out(
            &view.checkout,
            included.to_vec(),
            Vec::new(),
            &layers,
            &mut view_dependencies,
        )?;
        let quiet = Judge {
            on_step: &|_| {},
            ..self.clone()
        };
        let ran = quiet.run_install(install, user, &view.checkout, &view_dependencies);
        Ok(ran.is_err_and(|error| Error::of(error.as_ref()).code == Code::SetupFailed))
    }
}

/// The install that is kept at `place`, if it is good for the surveyed tree.
fn open(place: &Path, survey: &DependencySurvey) -> Option<Installed> {
    let lock = own::open(place).ok()?;
    lock.lock_shared().ok()?;
    let record: Record = serde_json::from_slice(&own::read(place.join(RECORD)).ok()?).ok()?;
    let newer = survey
        .snapshots
        .differences(&record.tree, survey.tree)
        .ok()?;
    if !newer.is_empty() {
        let before = survey.snapshots.files(&record.tree).ok()?;
        if record.reads?.are_affected(&before, &newer) {
            return None;
        }
    }
    let _ = lock.set_modified(SystemTime::now());
    let files = own::resolve(place).ok()?.join(FILES);
    let supplies = record.made.into_iter();
    Some(Installed {
        supplies: supplies
            .map(|at| SuppliedPath::new(at.clone(), files.join(at)))
            .collect(),
        newer,
        lock,
    })
}

/// The topmost paths under `directory` that the tree does not have.
fn untracked(
    survey: &DependencySurvey,
    top: &UntrustedDir,
    directory: &Path,
    found: &mut Vec<PathBuf>,
) -> Result<()> {
    for entry in top.entries(directory)? {
        let path = PathBuf::from(entry.path);
        if path.ends_with(".git") || alp_workspace::is_bytecode(&path) {
            continue;
        } else if !survey.holds(&path) {
            found.push(path);
        } else if entry.kind == Kind::Directory {
            untracked(survey, top, &path, found)?;
        }
    }
    Ok(())
}
