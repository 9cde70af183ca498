//! A tree as people read it.

use std::fmt;

use alp_model::evidence::Disposition;
use alp_model::session::Status;
use alp_model::text::excerpt;

use super::{NodeView, TreeView};

const DOT: &str = "  ·  ";

impl TreeView {
    /// Every node from top to bottom, each with the branches that are drawn before it.
    pub fn rows(&self) -> Vec<(String, &NodeView)> {
        fn descend<'a>(node: &'a NodeView, indent: &str, rows: &mut Vec<(String, &'a NodeView)>) {
            for (index, child) in node.children.iter().enumerate() {
                let last = index + 1 == node.children.len();
                let (branch, below) = if last {
                    ("└─ ", "   ")
                } else {
                    ("├─ ", "│  ")
                };
                rows.push((format!("{indent}{branch}"), child));
                descend(child, &format!("{indent}{below}"), rows);
            }
        }
        let mut rows = vec![(String::new(), &self.root)];
        descend(&self.root, "", &mut rows);
        rows
    }
}

impl fmt::Display for TreeView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            delegation,
            summary,
            limits,
            ..
        } = self;
        writeln!(
            f,
            "graph {}{DOT}revision {}{DOT}updated {}",
            self.graph_id, self.revision, self.updated_at
        )?;
        match self.deadline_at {
            Some(deadline) => writeln!(f, "deadline {deadline}")?,
            None => writeln!(f, "deadline none")?,
        }
        writeln!(
            f,
            "delegation {}/{} used{DOT}{} remaining",
            delegation.used, delegation.limit, delegation.remaining
        )?;
        writeln!(
            f,
            "nodes {}{DOT}{} active{DOT}{} slot(s) held",
            summary.total, summary.active, summary.pending
        )?;
        writeln!(
            f,
            "limits: depth ≤ {}{DOT}{} children/execution{DOT}{} concurrent children{DOT}{} concurrent executions",
            limits.max_depth,
            limits.max_children_per_execution,
            limits.max_concurrent_children_per_execution,
            limits.max_concurrent_executions,
        )?;
        for (branches, node) in self.rows() {
            let mark = if node.execution_id == self.execution_id {
                "  ←"
            } else {
                ""
            };
            write!(f, "\n{branches}{}{mark}", segments(node).join(DOT))?;
        }
        Ok(())
    }
}

fn segments(node: &NodeView) -> Vec<String> {
    let completed_child = node.status == Status::Completed && node.parent_execution_id.is_some();
    let cancellation =
        node.cancellation
            .as_ref()
            .map(|cancellation| match &node.termination_reason {
                Some(cause) => format!("{} ({cause})", cancellation.reason),
                None => format!(
                    "{} · requested by {}",
                    cancellation.reason, cancellation.requested_by
                ),
            });
    let disposition = node.outcome.clone().unwrap_or_default().disposition;
    let evidence = match &node.evidence {
        Some(mark) => Some(mark.evaluation.to_string()),
        None => (!node.required_evidence.is_empty()).then(|| "pending".to_owned()),
    };
    let decision = match &node.acceptance {
        Some(acceptance) => Some(acceptance.decision.to_string()),
        None => completed_child.then(|| "undecided".to_owned()),
    };
    let budget = node
        .budget
        .map(|budget| budget.status(&node.usage.unwrap_or_default()));
    [
        Some(excerpt(&node.agent_id, 80)),
        Some(node.execution_id.to_string()),
        Some(node.status.to_string()),
        node.request_id.as_ref().map(|id| format!("req {id}")),
        cancellation,
        node.error
            .as_ref()
            .map(|error| excerpt(&error.to_string(), 200)),
        (completed_child || disposition != Disposition::Unknown)
            .then(|| format!("disposition {disposition}")),
        evidence.map(|evaluation| format!("evidence {evaluation}")),
        decision.map(|decision| format!("decision {decision}")),
        node.usage.map(|usage| format!("usage {usage}")),
        budget.map(|status| format!("budget {status}")),
    ]
    .into_iter()
    .flatten()
    .collect()
}
