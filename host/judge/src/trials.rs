//! Running a check again for an evaluator, on a view with other files.

use std::fs;
use std::path::{Component, Path};

use alp_engine::CheckSpec;
use alp_model::criterion::{Command, Criterion};
use alp_model::ids::TreeId;
use alp_model::text::{path_to_text, sha256, text_to_path};
use alp_plugins::contract::{CheckOutcome, File, Side, Trial, TrialResult};
use alp_settings::files::write_atomically;
use alp_workspace::NewFile;
use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::ground::{Ground, Source};
use crate::{Judge, Step};

const OUTPUT_BYTES: usize = 64 << 10;
const FILES_BYTES: u64 = 32 << 20;
/// The user's dependencies can change under the same tree.
const KEPT_FOR: std::time::Duration = std::time::Duration::from_hours(24);

pub struct Trials<'a> {
    pub judge: &'a Judge<'a>,
    pub source: Option<&'a Source<'a>>,
    pub base: Option<&'a TreeId>,
    pub criteria: &'a [Criterion],
    pub budget: usize,
}

/// A regular file that lies under `root`, however the check has linked it.
pub fn read_inside(root: &Path, path: &Path, room: &mut u64) -> Option<Vec<u8>> {
    let file = root
        .join(path)
        .canonicalize()
        .ok()
        .filter(|real| real.starts_with(root))?;
    *room = room.checked_sub(file.metadata().ok().filter(fs::Metadata::is_file)?.len())?;
    fs::read(file).ok()
}

impl Trials<'_> {
    pub fn into_function(mut self) -> impl FnMut(Trial) -> Result<TrialResult> {
        move |trial| self.run(&trial)
    }

    fn run(&mut self, trial: &Trial) -> Result<TrialResult> {
        self.budget = self
            .budget
            .checked_sub(1)
            .context("the budget of trials is spent")?;
        let command = self
            .criteria
            .iter()
            .find(|criterion| criterion.id == trial.check)
            .and_then(Criterion::command);
        let command = command
            .filter(|command| command.may_repeat())
            .with_context(|| format!("`{}` is no check that may be run again", trial.check))?;
        let (judge, source) = (self.judge, self.source.context("there is no snapshot")?);
        let start = match trial.side {
            Side::Before => self.base.context("there is no snapshot of the base")?,
            Side::After => &source.tree,
        };
        let surroundings = (
            path_to_text(&judge.confinement.workspace),
            &judge.confinement.options,
            judge.confinement.sandboxed,
            judge.engine.env.get("PATH"),
        );
        let key = json!([
            surroundings,
            start,
            command.run,
            path_to_text(&command.cwd),
            trial.prelude,
            trial.helpers,
            trial.collect
        ]);
        let kept = (trial.side == Side::Before && trial.edits.is_empty()).then(|| {
            judge
                .engine
                .home
                .executions()
                .join(format!("trial-{}", &sha256(key.to_string())[..32]))
        });
        let recall = |file: &Path| {
            file.metadata()
                .ok()?
                .modified()
                .ok()?
                .elapsed()
                .ok()
                .filter(|age| *age < KEPT_FOR && !trial.fresh)?;
            serde_json::from_slice(&fs::read(file).ok()?).ok()
        };
        if let Some(result) = kept.as_deref().and_then(recall) {
            return Ok(result);
        }
        (judge.on_step)(Step::Probing);
        let in_tree = |path: &str| judge.confinement.rules.in_repository(&text_to_path(path));
        let edits = trial
            .edits
            .iter()
            .map(|file| (&file.path, file.content.clone()))
            .chain(trial.collect.iter().map(|path| (path, None)));
        let edits: Vec<_> = edits
            .map(|(path, content)| NewFile {
                path: in_tree(path),
                content,
                is_executable: false,
            })
            .collect();
        let tree = source.snapshots.with_files(start, &edits)?;
        let run = |warm| {
            self.on_view(
                Ground::open(judge, source.view_of(&tree), warm, Some(start))?,
                trial,
                command,
                &tree,
            )
        };
        let result =
            run(true)?.map_or_else(|| run(false)?.context("its files changed while it ran"), Ok)?;
        if let (Some(file), CheckOutcome::Exited(_)) = (kept, &result.outcome) {
            let _ = write_atomically(&file, serde_json::to_vec(&result)?);
        }
        Ok(result)
    }

    /// None if the user's build output changed meanwhile.
    fn on_view(
        &self,
        mut ground: Ground,
        trial: &Trial,
        command: &Command,
        tree: &TreeId,
    ) -> Result<Option<TrialResult>> {
        let directory = ground.checker.open_directory("ALP_TRIAL")?;
        fs::create_dir(directory.join("out"))?;
        for File { path, content } in &trial.helpers {
            ensure!(
                matches!(
                    Vec::from_iter(Path::new(path).components())[..],
                    [Component::Normal(_)]
                ),
                "a helper needs a plain name, not `{path}`"
            );
            fs::write(directory.join(path), content.as_deref().unwrap_or_default())?;
        }
        let spec = CheckSpec {
            prelude: Some(trial.prelude.clone()),
            tail_bytes: OUTPUT_BYTES,
            ..self.judge.spec(&ground, &trial.check, command)?
        };
        let (run, mut room) = (ground.checker.run(&spec, self.judge.stop)?, FILES_BYTES);
        let mut left: Vec<_> = fs::read_dir(directory.join("out"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| path_to_text(entry.file_name().as_ref()))
            .collect();
        left.sort();
        let places = left
            .into_iter()
            .map(|name| (&directory, Path::new("out").join(&name), name))
            .chain(
                trial
                    .collect
                    .iter()
                    .map(|path| (&ground.workspace, text_to_path(path), path.clone())),
            );
        let files = places
            .filter_map(|(root, place, path)| {
                Some(File {
                    path,
                    content: Some(read_inside(root, &place, &mut room)?),
                })
            })
            .collect();
        let result = TrialResult {
            outcome: run.check.outcome,
            tree: tree.to_string(),
            output: run.tail,
            files,
        };
        Ok(ground
            .close(self.judge)?
            .foreign
            .is_empty()
            .then_some(result))
    }
}
