//! Evidence reports and decisions. Each is stored in one transaction with its summary in the execution's record.

use alp_model::Code;
use alp_model::evidence::{DelegationDecision, EvidenceMark, Report};
use alp_model::ids::ExecutionId;
use anyhow::Result;

use crate::{Store, documents};

const REPORT: &str = "evidence";
const RULING: &str = "verdict";

impl Store {
    pub fn report(&self, id: &ExecutionId) -> Result<Option<Report>> {
        self.document(id, REPORT)
    }

    pub fn put_report(&self, report: &Report) -> Result<()> {
        let id = &report.execution_id;
        self.update_with(id, |tree, transaction| {
            let mark = EvidenceMark {
                digest: report.digest.clone(),
                evaluation: report.evaluation,
            };
            tree.get_mut(id)?.evidence = Some(mark);
            documents::put(transaction, id, REPORT, report)
        })
    }

    pub fn ruling(&self, id: &ExecutionId) -> Result<Option<DelegationDecision>> {
        self.document(id, RULING)
    }

    /// Stores the decision, and syncs it to disk before returning.
    pub fn put_ruling(&self, ruling: &DelegationDecision) -> Result<()> {
        let id = &ruling.execution_id;
        self.update_with(id, |tree, transaction| {
            let node = tree.get_mut(id)?;
            if let Some(earlier) = &node.acceptance {
                return Err(earlier.stands(Code::AcceptanceAlreadyDecided, id).into());
            }
            node.acceptance = Some(ruling.acceptance.clone());
            documents::put(transaction, id, RULING, ruling)
        })?;
        self.flush()
    }
}
