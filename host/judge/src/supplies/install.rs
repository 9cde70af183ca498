//! Running a set-up command once for each set of manifests, and keeping what it made.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use alp_engine::{CheckSpec, Confinement, Ending, Scratch};
use alp_model::ids::TreeId;
use alp_model::scope::WriteScope;
use alp_model::text::{excerpt, path_to_text, printable, sha256};
use alp_model::{Code, Error, redact};
use alp_settings::files::write_json;
use alp_workspace::{Checkout, GitState, PathRules, View, remove_tree};
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::needs::{Install, Survey};
use super::{Furnishing, Supply};
use crate::{Judge, Step};

const RECORD: &str = "record.json";
const FILES: &str = "files";
const TAIL_BYTES: usize = 4000;

#[derive(Serialize, Deserialize)]
struct Record {
    tree: TreeId,
    #[serde(with = "alp_model::text::paths")]
    made: Vec<PathBuf>,
}

pub struct Installed {
    pub supplies: Vec<Supply>,
    /// The files that differ from those it was made from.
    pub newer: Vec<PathBuf>,
    /// Keeps `alp gc` away.
    pub lock: File,
}

impl Judge<'_> {
    /// `included` are there while it runs.
    pub(super) fn install(
        &self,
        survey: &Survey,
        install: &Install,
        included: &[Supply],
    ) -> Result<Installed> {
        let (snapshots, user) = (survey.snapshots, &survey.snapshots.checkout);
        let inputs: Vec<_> = install
            .inputs
            .iter()
            .map(|(path, id)| (path_to_text(path), id))
            .collect();
        let place = |owner: &str| {
            let key = serde_json::json!([
                owner,
                path_to_text(&user.top().join(&install.directory)),
                install.command,
                inputs
            ]);
            self.engine
                .home
                .executions()
                .join(format!("setup-{}", &sha256(key.to_string())[..32]))
        };
        // An install runs the project's code, so one from a worker's tree serves no other run.
        let (shared, own) = (place(""), place(&path_to_text(&snapshots.path)));
        let open = |place: &Path| -> Option<Installed> {
            let lock = File::open(place)
                .ok()
                .filter(|lock| lock.lock_shared().is_ok())?;
            let record: Record =
                serde_json::from_slice(&fs::read(place.join(RECORD)).ok()?).ok()?;
            let newer = snapshots.differences(&record.tree, survey.tree).ok()?;
            let _ = lock.set_modified(SystemTime::now());
            let supplies = record.made.into_iter().map(|at| Supply {
                source: place.join(FILES).join(&at),
                at,
            });
            Some(Installed {
                supplies: supplies.collect(),
                newer,
                lock,
            })
        };
        let target = if user.has(survey.tree) { &shared } else { &own };
        let scratch = Scratch::create(&self.engine.home)?;
        // Of several runs that start together, one installs.
        let turn = File::create(target.with_extension("turn"))?;
        turn.lock()?;
        if let Some(found) = open(&shared).or_else(|| open(&own)) {
            return Ok(found);
        }
        let head = user.repository.head().unwrap_or_default();
        let view = View::create(
            snapshots,
            survey.tree,
            &scratch.path().join("view"),
            GitState::CleanAt(&head),
        )?;
        let (top, mut furnishing) = (view.checkout.top(), Furnishing::default());
        self.lay_out(
            &view.checkout,
            included.to_vec(),
            Vec::new(),
            &scratch.path().join("layers"),
            &mut furnishing,
        )?;
        self.run_install(install, user, &view.checkout, &furnishing)?;
        let mut made = Vec::new();
        untracked(survey, top, Path::new(""), &mut made)?;
        made.retain(|path| !furnishing.holds(path));
        for path in &made {
            let kept = scratch.path().join(FILES).join(path);
            fs::create_dir_all(kept.with_file_name(""))?;
            fs::rename(top.join(path), kept)?;
        }
        remove_tree(top)?;
        write_json(
            &scratch.path().join(RECORD),
            &Record {
                tree: survey.tree.clone(),
                made,
            },
        )?;
        let _ = remove_tree(target);
        scratch.keep_as(target)?;
        open(target).ok_or_else(|| anyhow::anyhow!("cannot read {}", target.display()))
    }

    pub(super) fn run_install(
        &self,
        install: &Install,
        user: &Checkout,
        copy: &Checkout,
        furnishing: &Furnishing,
    ) -> Result<()> {
        let (top, shown) = (copy.top(), excerpt(&install.command, 100));
        (self.on_step)(Step::Installing(&shown));
        install
            .expected
            .iter()
            .try_for_each(|path| fs::create_dir_all(top.join(path)))?;
        let unlimited = Confinement {
            rules: PathRules::default(),
            ..self.confinement.clone()
        };
        let confinement = Confinement {
            scope: WriteScope::whole(top),
            ..furnishing.stand_in(&unlimited, user, copy, None)
        };
        let spec = CheckSpec {
            id: "setup".to_owned(),
            command: install.command.clone(),
            prelude: None,
            cwd: top.join(&install.directory),
            timeout: self.timeout,
            network: true,
            tail_bytes: TAIL_BYTES,
        };
        let run = self
            .engine
            .checker(confinement, self.access.inherits_variables)?
            .run(&spec, self.stop)?;
        let problem = match (
            run.ending,
            run.violations
                .iter()
                .find(|violation| !violation.path.starts_with(top)),
        ) {
            (_, Some(violation)) => violation.to_string(),
            (Ending::Exited(0), None) => return Ok(()),
            (Ending::TimedOut, None) => "it ran out of time".to_owned(),
            (ending, None) => format!("exit {}", ending.exit_code()),
        };
        let denials: String = run
            .denials
            .iter()
            .map(|denial| format!("\n{denial}"))
            .collect();
        let message = format!(
            "the dependencies could not be installed by `{shown}` ({problem}):\n{}{denials}",
            printable(&redact(run.tail.trim_end()))
        );
        Err(Error::new(Code::SetupFailed, message).hint("`scope.setup`, or `taskDefaults.setup` in the settings, names the command that installs them").into())
    }
}

/// The topmost paths under `directory` that the tree does not have.
fn untracked(
    survey: &Survey,
    top: &Path,
    directory: &Path,
    found: &mut Vec<PathBuf>,
) -> Result<()> {
    for entry in fs::read_dir(top.join(directory))? {
        let entry = entry?;
        let path = directory.join(entry.file_name());
        if path.ends_with(".git") || path.ends_with("__pycache__") {
            continue;
        } else if !survey.holds(&path) {
            found.push(path);
        } else if entry.file_type()?.is_dir() {
            untracked(survey, top, &path, found)?;
        }
    }
    Ok(())
}
