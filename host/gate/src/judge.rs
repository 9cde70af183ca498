//! Building the `Judge` for a loaded task.

use std::path::Path;

use alp_engine::Confinement;
use alp_judge::{Judge, Step};
use alp_model::run::TaskFile;
use alp_model::session::WORKER;
use alp_model::text::path_to_text;
use alp_plugins::contract::Assignment;

use crate::context::Context;
use crate::event::Event;
use crate::load::LoadedTask;

const MAX_TAIL_BYTES: usize = 1 << 20;

impl Context<'_> {
    /// The judge of `loaded`'s work. `on_step` is [`Self::on_step`].
    pub fn judge<'a>(
        &'a self,
        loaded: &'a LoadedTask,
        quarantine: &Path,
        on_step: &'a dyn Fn(Step),
    ) -> Judge<'a> {
        let LoadedTask {
            directory, access, ..
        } = loaded;
        let inside = |file: &TaskFile| {
            Some((
                file.real_path.strip_prefix(directory).ok()?.to_owned(),
                file.content.clone().unwrap_or_default(),
            ))
        };
        Judge {
            engine: &loaded.engine,
            confinement: Confinement {
                hidden: self.hidden(&loaded.checkout),
                sandboxed: !self.request.no_sandbox,
                rules: loaded.rules.clone(),
                options: loaded.task.options.clone(),
                quarantine: quarantine.to_owned(),
                ..Confinement::new(directory, Default::default(), access.toolchain.clone())
            },
            access: access.clone(),
            environment: loaded.environment.clone(),
            shared: loaded.shared.clone(),
            executor: None,
            order: None,
            ignored: Vec::new(),
            queue: self
                .request
                .queued
                .as_ref()
                .map(|queued| queued.branch.clone()),
            assignment: Assignment {
                goal: loaded.task.goal.clone(),
                role: WORKER.to_owned(),
                allowed_paths: loaded.task.allowed_paths.clone(),
                forbidden_paths: loaded.task.forbidden_paths.clone(),
                branch: loaded.checkout.branch_name(),
                prefix: path_to_text(&loaded.rules.prefix),
            },
            disposition: None,
            reviewer_findings: Vec::new(),
            timeout: loaded.task.check_timeout,
            seeks_tampering: true,
            confirms_failures: self.request.is_patient(),
            task_files: self.request.chain.iter().filter_map(inside).collect(),
            known: Vec::new(),
            tail_bytes: MAX_TAIL_BYTES.min(self.request.defaults.tail_bytes as usize),
            stop: self.stop,
            on_step,
        }
    }

    pub fn on_step(&self, step: Step) {
        self.tell(match step {
            Step::Installing(command) => Event::Installing {
                command: command.to_owned(),
            },
            Step::Probing => Event::Probing,
            Step::Started(id) => Event::CriterionStarted { id: id.to_owned() },
            Step::Ended(result) => Event::CriterionEnded {
                id: result.ac_id.clone(),
                verdict: result.verdict,
                exit_code: result.exit_code,
                duration_ms: result.duration_ms,
            },
            Step::Warning(text) => Event::Warning(text),
        });
    }
}
