//! `--require-evidence review`: the gate's reviewer, for a delegation.

use alp_engine::Launcher;
use alp_judge::{Case, ComparedTrees, Comparison, Report, ReviewNews, Reviewer};
use alp_model::evaluation::{Finding, Judgement, NoteKind, Verdict};
use alp_model::review::{Review, ReviewVerdict};
use alp_settings::task::Agent;
use anyhow::Result;

use super::judging::DelegationCheck;
use super::record;
use crate::Event;

const DOCUMENT: &str = "review";

impl DelegationCheck<'_, '_> {
    /// Runs the reviewer as another child of the caller. `report` has the results of the other requirements.
    pub fn review(&self, launcher: &dyn Launcher, report: &Report) -> Result<Judgement> {
        let engine = self.engine;
        let execution = self.execution;
        let changes = self.changes.and_then(|it| Some((it, it.base()?)));
        let (Some((changes, base)), Some((snapshots, rules))) =
            (changes, record::snapshots(engine, execution)?)
        else {
            return Ok(Judgement::unknown(
                "there is no snapshot of the work to review",
            ));
        };
        // If the child committed, start from the commit before its work, so that the reviewer cannot read its commit messages.
        let head = snapshots.checkout.repository.head();
        let start = changes.commit().map_or(head, |own| {
            let ancestors = (1..=100).map(|back| snapshots.checkout.tip(&format!("{own}~{back}")));
            let mut ancestors = ancestors.map_while(|commit| commit);
            ancestors.find(|commit| {
                snapshots
                    .tree_of_commit(commit)
                    .is_ok_and(|tree| tree == *base)
            })
        });
        let results = report.results.iter().filter(|it| it.guidance.is_none());
        let results = Vec::from_iter(results.cloned());
        let notes = report.tamper.iter().flat_map(|tamper| &tamper.notes);
        let changed = notes.filter(|note| note.kind == NoteKind::ChangedExpectation);
        let expectations = Vec::from_iter(changed.map(|note| note.finding.clone()));
        let review = self.peer.until_gone(|stop| {
            let mut judge = self.judge(stop, &|_| {}, &[]);
            judge.confinement.toolchain = engine.toolchain(&execution.workspace)?;
            judge.confinement.rules = rules.clone();
            let case = Case {
                goal: &judge.assignment.goal,
                results: &results,
                patch: &changes.patch()?,
                weakenings: Vec::new(),
                expectations: expectations.clone(),
                mended: Vec::new(),
                attempt: 1,
                may_skip_file: false,
            };
            let reviewer = Reviewer {
                launcher,
                agent: &Agent::default(),
                timeout: None,
                max_usd: judge.confinement.options.max_usd.as_ref().map(|it| it.0),
                directory: engine.home.execution(&execution.id).join(DOCUMENT),
                on_news: &|news| {
                    if let ReviewNews::Started(name) = news {
                        self.peer
                            .send(Event::Note(format!("review: {name} examines the work")));
                    }
                },
            };
            let sides = ComparedTrees {
                snapshots: &snapshots,
                base: base.clone(),
                work: changes.tree().clone(),
                start: start.as_deref(),
                workers: Some(&snapshots.checkout.repository),
            };
            Ok(Comparison::new(&judge, sides).review(&reviewer, &case))
        })?;
        self.store.put_document(&execution.id, DOCUMENT, &review)?;
        Ok(judgement_of(&review))
    }
}

fn judgement_of(review: &Review) -> Judgement {
    let shown = review.counted_faults().flat_map(|fault| {
        let scripts = fault.reproducer.iter();
        let scripts =
            scripts.map(|script| Finding::new(format!("this script shows it: {}", script.run)));
        [fault.finding()].into_iter().chain(scripts)
    });
    let findings = shown.chain(review.unshown()).collect();
    match review.verdict {
        ReviewVerdict::Approved => Judgement::new(Verdict::Pass, findings),
        ReviewVerdict::Rejected => Judgement::new(Verdict::Fail, findings),
        ReviewVerdict::Unreadable => Judgement::unknown(review.detail.clone().unwrap_or_default()),
    }
}
