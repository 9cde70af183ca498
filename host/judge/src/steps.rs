//! Running an action's steps on this machine, one after another.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use alp_engine::{CheckSpec, Ending, SERVICE_LOG};
use alp_fs::{RepoPath, UntrustedDir};
use alp_model::action::{
    Action, ActionResult, CheckStep, Probe, Progress, Ran, StepEnding, StepResult,
};
use alp_model::text::{path_to_text, text_to_path};
use alp_model::{Code, Error};
use alp_workspace::{GitState, Snapshots};
use anyhow::{Result, ensure};

use crate::artifacts::FoundArtifact;
use crate::location::CheckLocation;
use crate::{Judge, Origin, Step, artifacts};

const PROBE_OUTPUT_BYTES: usize = 64 << 10;
const PROBE_FILES_BYTES: u64 = 32 << 20;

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

pub fn run_steps(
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
