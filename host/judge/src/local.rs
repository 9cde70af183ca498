//! The executor that runs an action in sandboxes: this machine's, or those of the engine's pool.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use alp_engine::{CheckSpec, Ending, SERVICE_LOG};
use alp_fs::{RepoPath, UntrustedDir};
use alp_model::action::{
    Action, ActionResult, CheckStep, Executor, Probe, Progress, Ran, StepEnding, StepResult,
};
use alp_model::text::{path_to_text, text_to_path};
use alp_model::{Code, Error};
use alp_workspace::{GitState, NewFile, PathRules, Recorder, Snapshots};
use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use crate::artifacts::FoundArtifact;
use crate::location::{CheckLocation, Source};
use crate::remote::run_action;
use crate::{Judge, Origin, Step, artifacts};

const PROBE_OUTPUT_BYTES: usize = 64 << 10;
const PROBE_FILES_BYTES: u64 = 32 << 20;

pub struct SandboxExecutor<'a, 'r> {
    pub judge: &'a Judge<'a>,
    pub source: Option<&'a Source<'a>>,
    /// Set if the work is in the user's checkout. The first list that runs there takes it, and later lists get views.
    pub checkout: Cell<Option<Option<&'r mut Recorder>>>,
}

impl Executor for SandboxExecutor<'_, '_> {
    fn run(&self, action: &Action, watch: &mut dyn FnMut(Progress)) -> ActionResult {
        let judge = self.judge_for(action);
        let is_held_out = action
            .checks
            .steps()
            .iter()
            .any(|step| !step.held_out.is_empty());
        let ran = match (!is_held_out).then(|| self.checkout.take()).flatten() {
            Some(recorder) => CheckLocation::open(&judge, Origin::Checkout(recorder), true, None)
                .map(|location| run_steps(&judge, location, action, watch)),
            None => self.on_view(&judge, action, watch),
        };
        ran.unwrap_or_else(|error| ActionResult::refused(action, &Error::of(error.as_ref()), watch))
    }
}

impl<'a> SandboxExecutor<'a, '_> {
    pub fn on_views(judge: &'a Judge<'a>, source: Option<&'a Source<'a>>) -> Self {
        Self {
            judge,
            source,
            checkout: Cell::new(None),
        }
    }

    fn judge_for(&self, action: &Action) -> Judge<'a> {
        let (mut judge, directory) = (self.judge.clone(), &action.checks.environment().directory);
        // A queue's checks run in the directory where the queue was started, which may not be the task's.
        if let Some(source) = self
            .source
            .filter(|_| *directory != self.judge.environment.directory)
        {
            let (confinement, defaults) = (
                &mut judge.confinement,
                self.judge.engine.choices().0.task_defaults,
            );
            confinement.workspace = source.snapshots.checkout.top().join(directory);
            confinement.rules = PathRules::new(directory);
            confinement.options.setup = defaults.setup;
            confinement.options.include = defaults.include;
        }
        // A reviewer's script may add a test anywhere, and its view is thrown away.
        if action.checks.steps().iter().all(CheckStep::is_reviewers) {
            judge.confinement.rules = PathRules::new(directory);
            judge.access.scope = None;
        }
        for held_out in action.checks.steps().iter().flat_map(|step| &step.held_out) {
            let place = judge.confinement.workspace.join(&held_out.place);
            judge.confinement.hidden.retain(|hidden| *hidden != place);
            // Share no caches: the work's code runs beside the held-out files, and could copy them to a cache for a later check.
            judge.confinement.cache_layers = None;
        }
        judge
    }

    fn on_view(
        &self,
        judge: &Judge,
        action: &Action,
        watch: &mut dyn FnMut(Progress),
    ) -> Result<ActionResult> {
        let source = self
            .source
            .context("there is no snapshot to make a view from")?;
        let tree = source
            .snapshots
            .with_files(&action.tree, &held_out_files(action)?)?;
        let action = &Action {
            dependencies_of: action.dependencies_of.clone().or(Some(action.tree.clone())),
            tree,
            ..action.clone()
        };
        let state = action
            .head
            .as_deref()
            .map_or(source.state(), GitState::CleanAt);
        match &judge.engine.pool {
            Some(pool) => run_action(judge, pool, &source.snapshots, state, action, watch),
            None => on_tree(judge, &source.snapshots, state, action, watch),
        }
    }
}

/// Runs the action on a view on this machine. `action.tree` must already include the held-out files.
pub fn on_tree(
    judge: &Judge,
    snapshots: &Snapshots,
    state: GitState,
    action: &Action,
    watch: &mut dyn FnMut(Progress),
) -> Result<ActionResult> {
    let mut run = |warm| {
        let origin = Origin::Tree(snapshots, action.tree.clone(), state);
        CheckLocation::open(judge, origin, warm, action.dependencies_of.as_ref())
            .map(|location| run_steps(judge, location, action, watch))
    };
    let result = run(true)?;
    if !result.disturbed {
        return Ok(result);
    }
    let warning =
        "you built in the checkout meanwhile, so the criteria run again without your build output";
    (judge.on_step)(Step::Warning(warning.to_owned()));
    run(false)
}

#[expect(
    clippy::disallowed_methods,
    reason = "no sandbox can reach the sources of held-out tests"
)]
fn held_out_files(action: &Action) -> Result<Vec<NewFile>> {
    let mut files = Vec::new();
    for held_out in action.checks.steps().iter().flat_map(|step| &step.held_out) {
        let gone = format!(
            "the held-out tests at {} are gone",
            held_out.source.display()
        );
        ensure!(
            held_out.source.exists(),
            Error::new(Code::TaskNotFound, gone)
        );
        let place = action.checks.environment().directory.join(&held_out.place);
        for entry in WalkDir::new(&held_out.source) {
            let entry = entry?;
            if entry.file_type().is_file() {
                files.push(NewFile {
                    path: place
                        .join(entry.path().strip_prefix(&held_out.source)?)
                        .components()
                        .collect(),
                    content: Some(fs::read(entry.path())?),
                    is_executable: entry.path().metadata()?.mode() & 0o100 != 0,
                });
            }
        }
    }
    Ok(files)
}

fn run_steps(
    judge: &Judge,
    mut location: CheckLocation,
    action: &Action,
    watch: &mut dyn FnMut(Progress),
) -> ActionResult {
    let run = |step| {
        watch(Progress::Started(step));
        let ran: Ran = match judge.stop.is_triggered() {
            true => Ok(StepResult::quiet(StepEnding::Stopped)),
            false => {
                run_step(judge, &mut location, step).map_err(|error| Error::of(error.as_ref()))
            }
        };
        watch(Progress::Ended(step, &ran));
        ran
    };
    let steps = action.checks.steps().iter().map(run).collect();
    match location.close(judge) {
        Ok(span) => ActionResult {
            steps,
            written: span.written,
            rewritten: span.rewritten,
            disturbed: !span.foreign.is_empty(),
            trouble: None,
        },
        Err(error) => ActionResult {
            steps,
            trouble: Some(Error::of(error.as_ref())),
            ..ActionResult::default()
        },
    }
}

fn run_step(judge: &Judge, location: &mut CheckLocation, step: &CheckStep) -> Result<StepResult> {
    let spec = CheckSpec {
        id: step.id.clone(),
        prelude: step.probe.as_ref().map(|probe| probe.prelude.clone()),
        command: step.run.clone(),
        cwd: directory_of(judge, location, step)?,
        timeout: step.timeout,
        network: step.network,
        tail_bytes: if step.probe.is_some() {
            PROBE_OUTPUT_BYTES
        } else {
            judge.tail_bytes
        },
    };
    let probe = step
        .probe
        .as_ref()
        .map(|probe| anyhow::Ok((probe, lay_out(location, probe)?)))
        .transpose()?;
    if let Some((probe, _)) = &probe {
        reports(judge, location, probe)
            .values()
            .try_for_each(FoundArtifact::remove)?;
    }
    artifacts::remove(location, &step.artifacts)?;
    let run = location.checker.run(&spec, judge.stop)?;
    Ok(StepResult {
        ending: match run.ending {
            Ending::Exited(code) => StepEnding::Exited(code),
            Ending::TimedOut => StepEnding::TimedOut,
            Ending::Stopped => StepEnding::Stopped,
        },
        duration: run.duration,
        stdout_tail: run.check.stdout_tail,
        stderr_tail: run.check.stderr_tail,
        tail: run.tail,
        is_cut: run.is_cut,
        denials: run.denials,
        planted: run
            .violations
            .iter()
            .map(|violation| violation.finding(&location.workspace))
            .collect(),
        stopped_by: run.stopped_by,
        hosts: run.hosts,
        dropped_variables: run.dropped_variables,
        files: match probe {
            Some((probe, directory)) => collect(judge, location, probe, &directory),
            None => artifacts::collect(location, &step.artifacts)?
                .into_iter()
                // Drop the services' log for a held-out test, because the log would reveal the test's queries.
                .chain(
                    run.service_log
                        .filter(|_| step.held_out.is_empty())
                        .map(|log| (format!("alp-{SERVICE_LOG}"), log.into())),
                )
                .collect(),
        },
    })
}

fn directory_of(
    judge: &Judge,
    location: &CheckLocation,
    step: &CheckStep,
) -> Result<PathBuf, Error> {
    let real = location.workspace.join(&step.cwd).canonicalize().ok();
    real.filter(|real| real.starts_with(&location.workspace))
        .ok_or_else(|| {
            let named = judge.confinement.workspace.join(&step.cwd);
            let message = format!(
                "{} is missing, or leads out of the workspace",
                named.display()
            );
            Error::new(Code::WorkspaceNotFound, message)
        })
}

/// Creates the probe's own directory, and writes its helper files there.
fn lay_out(location: &mut CheckLocation, probe: &Probe) -> Result<UntrustedDir> {
    let directory = UntrustedDir::open(location.checker.open_directory("ALP_TRIAL")?)?;
    directory.create_dir("out")?;
    for (name, content) in &probe.helpers {
        let is_plain = RepoPath::new(name).is_ok_and(|path| path.iter().count() == 1);
        ensure!(is_plain, "a helper needs a plain name, not `{name}`");
        directory.write(name, content)?;
    }
    Ok(directory)
}

/// Finds the files that a probe collects. Leaves out the project's own files, which a glob may also match.
fn reports(
    judge: &Judge,
    location: &CheckLocation,
    probe: &Probe,
) -> BTreeMap<PathBuf, FoundArtifact> {
    let mut found = artifacts::matches(location, &probe.collect).unwrap_or_default();
    found.retain(|path, _| !location.holds(&judge.confinement.rules.in_repository(path)));
    found
}

/// Reads the files that the probe wrote to `out`, and the files of the view that it asked for.
fn collect(
    judge: &Judge,
    location: &CheckLocation,
    probe: &Probe,
    directory: &UntrustedDir,
) -> Vec<(String, Vec<u8>)> {
    let mut room = PROBE_FILES_BYTES;
    let mut read = |directory: &UntrustedDir, path: &Path, name: String| {
        let content =
            alp_fs::read_bounded(directory.open_file_through_links(path).ok()?, room).ok()?;
        room -= content.len() as u64;
        Some((name, content))
    };
    let left = directory.entries("out").unwrap_or_default().into_iter();
    let mut files = Vec::from_iter(left.filter_map(|entry| {
        read(
            directory,
            &entry.path,
            path_to_text(entry.path.file_name()?.as_ref()),
        )
    }));
    let found = reports(judge, location, probe);
    for (path, file) in &found {
        files.extend(read(&file.directory, &file.path, path_to_text(path)));
    }
    // The walk above follows no links, so also read each name directly, in case its path goes through a link.
    if let Ok(view) = UntrustedDir::open_resolved(&location.workspace) {
        let plain = probe.collect.iter().map(|name| (text_to_path(name), name));
        let plain = plain.filter(|(path, _)| !found.contains_key(path));
        files.extend(plain.filter_map(|(path, name)| read(&view, &path, name.clone())));
    }
    files
}
