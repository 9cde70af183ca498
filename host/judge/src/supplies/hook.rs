//! Runs the repository's pre-commit hook on the work, as a commit by the user would.

use std::path::{Path, PathBuf};

use alp_engine::Scratch;
use alp_fs::UntrustedDir;
use alp_model::criterion::{CriterionResult, CriterionVerdict};
use alp_model::evaluation::{Finding, Note, NoteKind};
use alp_model::ids::TreeId;
use alp_model::text::listed;
use alp_model::{Code, Error};
use alp_settings::trust::{HOOK, Trust, TrustState};
use alp_workspace::{Checkout, GitState, Hook, PathRules, Snapshots, View};
use anyhow::{Context, Result};

use super::tool::ToolFailure;
use crate::{Judge, Report, TargetView};

const ID: &str = "alp-hook";

/// Stages the listed paths and no others. HEAD is detached, since a hook may refuse commits to `main`.
const SCRIPT: &str = r#"git update-ref --no-deref HEAD HEAD && git reset -q && git update-index --add --remove --replace -z --stdin <"$ALP_HOOK/paths" && GIT_INDEX_FILE=.git/index GIT_EDITOR=: "./$(cat "$ALP_HOOK/name")""#;

/// The result of running the hook. The default value means that there is nothing to report.
#[derive(Default)]
pub struct HookOutcome {
    pub note: Option<Note>,
    /// Set if the hook blocks the work.
    result: Option<CriterionResult>,
    error: Option<Error>,
}

impl HookOutcome {
    fn noted(kind: NoteKind, message: String) -> Self {
        let finding = Finding::new(message);
        Self {
            note: Some(Note { kind, finding }),
            ..Self::default()
        }
    }

    fn not_run(why: impl std::fmt::Display) -> Self {
        let message = format!("the pre-commit hook did not run: {why}");
        Self::noted(NoteKind::HooksNotRun, message)
    }

    fn unmet(self, verdict: CriterionVerdict, why: String) -> Self {
        let result = CriterionResult::unmet(ID, "The pre-commit hook accepts the work", why);
        Self {
            result: Some(CriterionResult { verdict, ..result }),
            ..self
        }
    }

    fn of_error(error: Error) -> Self {
        // A failed install is the work's fault, as it is for any criterion.
        let verdict = match error.code {
            Code::SetupFailed => CriterionVerdict::Fail,
            _ => CriterionVerdict::Error,
        };
        let outcome = Self::not_run(&error.code).unmet(verdict, error.to_string());
        Self {
            error: Some(error),
            ..outcome
        }
    }

    pub fn add_to(self, report: &mut Report) {
        report.results.extend(self.result);
        report
            .runs
            .extend(self.error.map(|error| (ID.to_owned(), Err(error))));
    }
}

/// The commit that the hook is asked about.
struct HookCommit<'a> {
    snapshots: &'a Snapshots,
    workspace: &'a Checkout,
    /// The commit that the workspace started from.
    parent: &'a str,
    hook: &'a Hook,
}

impl Judge<'_> {
    /// Returns the user's hook if it exists and is trusted, or else the outcome to report.
    fn trusted_hook(&self, user: &Checkout) -> Result<Hook, Box<HookOutcome>> {
        let hook = user.pre_commit_hook().ok_or_else(Box::default)?;
        let trust = Trust::open(&self.engine.home, &self.engine.project);
        match trust.state(HOOK, &hook.digest()) {
            TrustState::Trusted => Ok(hook),
            state => Err(HookOutcome::not_run(format!(
                "it is {state}; `alp trust verify` lets it run"
            ))
            .into()),
        }
    }

    /// For work in the user's checkout itself, where the hook must not rewrite anything.
    pub fn skip_hook(&self, user: &Checkout) -> HookOutcome {
        match user.pre_commit_hook() {
            Some(_) => {
                HookOutcome::not_run("the work is in your checkout, so it runs when you commit")
            }
            None => HookOutcome::default(),
        }
    }

    /// Runs the hook on a view of the work. Changed files that the hook rewrites are copied back to `workspace`. `trees` returns
    /// the base and the work, and is called only if there is a hook.
    pub fn run_hook(
        &self,
        snapshots: &Snapshots,
        workspace: &Checkout,
        parent: Option<&str>,
        trees: impl FnOnce() -> Result<(TreeId, TreeId)>,
    ) -> HookOutcome {
        let hook = match self.trusted_hook(&snapshots.checkout) {
            Ok(hook) => hook,
            Err(outcome) => return *outcome,
        };
        let Some(parent) = parent else {
            return HookOutcome::not_run("the repository has no commit yet");
        };
        let commit = HookCommit {
            snapshots,
            workspace,
            parent,
            hook: &hook,
        };
        trees()
            .and_then(|(base, work)| self.hook_outcome(&commit, &base, &work))
            .unwrap_or_else(|error| HookOutcome::of_error(Error::of(error.as_ref())))
    }

    fn hook_outcome(
        &self,
        commit: &HookCommit,
        base: &TreeId,
        work: &TreeId,
    ) -> Result<HookOutcome> {
        let changed = commit.snapshots.differences(base, work)?;
        if changed.is_empty() {
            return Ok(HookOutcome::default());
        }
        let (ran, rewritten) = self.run_on_view(commit, work, &changed)?;
        let outcome = match rewritten.is_empty() {
            true => HookOutcome::default(),
            false => HookOutcome::noted(
                NoteKind::Note,
                format!("the pre-commit hook rewrote {}", listed(&rewritten, 10)),
            ),
        };
        let Err(failure) = ran else {
            return Ok(outcome);
        };
        let said = format!("({}):\n{}", failure.ending, failure.output);
        Ok(match self.run_on_view(commit, base, &[])?.0 {
            Ok(()) => outcome.unmet(
                CriterionVerdict::Fail,
                format!("the pre-commit hook refuses the work {said}"),
            ),
            Err(_) => HookOutcome::not_run("it fails in the sandbox even without the work").unmet(
                CriterionVerdict::Error,
                format!("the pre-commit hook fails even without the work {said}"),
            ),
        })
    }

    /// Runs the hook on a view of `tree`. Also returns the files among `changed` that the hook rewrote.
    fn run_on_view(
        &self,
        commit: &HookCommit,
        tree: &TreeId,
        changed: &[PathBuf],
    ) -> Result<(Result<(), ToolFailure>, Vec<PathBuf>)> {
        let snapshots = commit.snapshots;
        let scratch = Scratch::create(&self.engine.home)?;
        let directory = scratch.path().join("view");
        let state = GitState::CleanAt(commit.parent);
        let view = View::create(snapshots, tree, &directory, state)?;
        let view_dependencies = self.add_dependencies(TargetView {
            snapshots,
            tree,
            checkout: &view.checkout,
            layers: &scratch.path().join("layers"),
            workers: Some(commit.workspace.top()),
            warm: true,
        })?;
        let name = commit.hook.install_in(&view.checkout)?;
        let mut confinement =
            self.tool_confinement(&snapshots.checkout, &view.checkout, &view_dependencies);
        confinement.options.services = self.confinement.options.services.clone();
        let mut checker = self
            .engine
            .checker(confinement, self.access.inherits_variables)?;

        let top = view.checkout.top();
        let files = view.checkout.files()?;
        let is_in_submodule = |path: &Path| {
            let mut above = path.ancestors().skip(1).filter(|above| *above != "");
            above.any(|above| files.kind(above.join(".git")).is_some())
        };
        let staged = changed.iter().filter(|path| !is_in_submodule(path));
        let staged = staged.flat_map(|path| [path.as_os_str().as_encoded_bytes(), b"\0"].concat());
        let given = UntrustedDir::open(checker.open_directory("ALP_HOOK")?)?;
        given.write("paths", Vec::from_iter(staged))?;
        given.write("name", name.as_os_str().as_encoded_bytes())?;

        let rewritten = || {
            let mut all = view.rewritten(snapshots, &PathRules::default())?;
            all.retain(|path| changed.contains(path) && files.is_file(path) && *path != name);
            anyhow::Ok(all)
        };
        let mut ran = self.run_tool(&mut checker, SCRIPT, top, Path::new(""))?;
        // A formatter often fails in order to say that it has changed something.
        if ran.is_err() && !rewritten()?.is_empty() {
            ran = self.run_tool(&mut checker, SCRIPT, top, Path::new(""))?;
        }
        // A hook that was cut off may have left half a file.
        let is_whole = ran.as_ref().err().is_none_or(|failure| failure.has_exited);
        let rewritten = rewritten()?;
        let workspace = commit.workspace.files()?;
        let rewritten = if is_whole { rewritten } else { Vec::new() };
        for path in &rewritten {
            let copied = files.copy_tree(path, &workspace, path);
            copied.with_context(|| format!("cannot take over {}", path.display()))?;
        }
        Ok((ran, rewritten))
    }
}
