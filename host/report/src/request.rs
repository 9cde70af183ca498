//! The title and body of a pull request, in Markdown.

use alp_model::queue::State;
use alp_model::redact;
use alp_model::run::Run;
use alp_model::text::{excerpt, head};

use crate::queue::{Status, short};
use crate::{notes, summaries};

/// GitHub takes 65,536 characters.
const MOST_BYTES: usize = 60_000;

/// Formats `text` as inline code, so that nothing in it becomes a link, a mention or the end of a table cell.
fn literal(text: &str) -> String {
    format!(
        "` {} `",
        excerpt(&redact(text), 300)
            .replace('`', "'")
            .replace('|', "\\|")
    )
}

fn evidence(run: &Run) -> String {
    let mut text = "| Criterion | Verdict | Check |\n|---|---|---|\n".to_owned();
    for result in run
        .hops
        .iter()
        .filter_map(|hop| hop.attempts.last())
        .flat_map(|attempt| &attempt.criteria)
    {
        let what = result
            .cmd
            .as_ref()
            .or(result.plugin.as_ref())
            .or(result.guidance.as_ref());
        text += &format!(
            "| {} | {} | {} |\n",
            literal(&result.ac_id),
            result.verdict,
            literal(what.map_or("", |what| what))
        );
    }
    text.extend(
        [run.proof().to_string()]
            .into_iter()
            .chain(summaries(run))
            .chain(notes(run))
            .map(|note| format!("\n- {}", literal(&note))),
    );
    let by_person = if run.hops.iter().any(|hop| hop.decision.is_some()) {
        " A person overruled the gate."
    } else {
        ""
    };
    let workers = Vec::from_iter(run.workers()).join(", ");
    let tree = run.tree().map(ToString::to_string).unwrap_or_default();
    text + &format!(
        "\n\nRun {} by {}: {} attempt(s), cost {}, tree `{tree}`.{by_person}\n",
        literal(&run.chain_id),
        literal(&workers),
        run.attempts().count(),
        run.cost()
    )
}

/// The `Closes` lines. They go before the evidence, since the end of a long body is cut off.
fn closes(runs: &[Run]) -> String {
    let origins = runs
        .iter()
        .filter_map(|run| run.setup.as_ref()?.queued.as_ref()?.origin.as_ref());
    let issues = origins.filter_map(|origin| origin.closes.as_ref());
    issues.map(|issue| format!("Closes {issue}\n\n")).collect()
}

fn bounded(body: String) -> String {
    if body.len() > MOST_BYTES {
        format!("{}\n\nThe rest is left out.\n", head(&body, MOST_BYTES))
    } else {
        body
    }
}

/// A commit that alp has verified to keep every promise, except those listed in `caveats`.
pub struct VouchedTip {
    pub commit: String,
    pub caveats: Vec<String>,
}

impl VouchedTip {
    fn statement(&self) -> String {
        let caveats = self
            .caveats
            .iter()
            .map(|caveat| format!("\n- {}", literal(caveat)));
        let statement = format!(
            "The last commit of the branch, {}, passed the kept checks of every task on it.\n",
            short(&self.commit)
        );
        statement + &String::from_iter(caveats)
    }
}

pub fn run_request(run: &Run, tip: &VouchedTip) -> (String, String) {
    let goal = run.hops.first().map_or("", |hop| &hop.goal);
    (
        excerpt(&redact(goal.lines().next().unwrap_or_default()), 72),
        bounded(format!(
            "{}alp ran these checks itself. {}\n\n{}",
            closes(std::slice::from_ref(run)),
            tip.statement(),
            evidence(run)
        )),
    )
}

/// `runs` are those of the tasks that landed, in the queue's order.
pub fn queue_request(status: &Status, runs: &[Run], tip: &VouchedTip) -> (String, String) {
    let mut body = format!("{}. {}", literal(&status.summary()), tip.statement());
    for item in status
        .items
        .iter()
        .filter(|item| item.state != State::Landed)
    {
        body += &format!("\n- Not landed: {}, {}", literal(&item.id), item.state);
    }
    for (item, run) in status
        .items
        .iter()
        .filter(|item| item.state == State::Landed)
        .zip(runs)
    {
        body += &format!(
            "\n\n### {} in {}\n\n{}\n\n{}",
            literal(&item.id),
            short(item.commit.as_deref().unwrap_or_default()),
            literal(&item.title),
            evidence(run)
        );
    }
    (
        format!("{} tasks from the queue {}", runs.len(), status.queue.name),
        bounded(closes(runs) + &body),
    )
}
