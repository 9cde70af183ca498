//! Reading, validating and planning a queue's tasks before any money is spent.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use alp_gate::{BranchContents, Gate, Request, TaskOutline};
use alp_model::backlog::Source;
use alp_model::commit_message::Finished;
use alp_model::queue::{Item, ItemTask, MAX_TASKS, Needs, OrderError, Queue};
use alp_model::text::excerpt;
use alp_settings::nearest;
use alp_settings::task::{self, Defaults, file};
use alp_store::Store;
use alp_workspace::Checkout;
use anyhow::{Result, ensure};

use crate::finished::OtherTasks;
use crate::items::{checks_in, shape_of};
use crate::queues::{checkout_at, directory};
use crate::refusals::{invalid, too_many};
use crate::sources::{Backlog, Draft, GoalTask, id_for};
use crate::work::request;

/// If a directory has more files to hide than this, the whole directory is hidden instead.
const MOST_HIDDEN_FILES: usize = 16;

pub struct Intake<'a> {
    pub gate: Gate<'a>,
    pub sources: &'a [Source],
    /// True if the sources are bundles.
    pub are_bundles: bool,
    pub goal_task: GoalTask<'a>,
}

/// A queue that has not been stored.
pub struct PlannedQueue {
    pub queue: Queue,
    pub tasks: Vec<(Item, ItemTask)>,
    /// One for each task.
    pub previews: Vec<Preview>,
    pub warnings: BTreeSet<String>,
}

pub struct Preview {
    /// What its worker will be told.
    pub prompt: String,
    /// A key that is equal for tasks whose commands give the same results.
    pub checks: String,
    pub has_reviewer: bool,
    digest: String,
}

impl Preview {
    fn of(outline: &TaskOutline, item_task: &ItemTask) -> Self {
        let criteria = outline.task.criteria.iter();
        let commands = Vec::from_iter(criteria.filter(|criterion| criterion.command().is_some()));
        Self {
            prompt: outline.prompt(),
            checks: format!("{:?}", (&outline.prefix, &outline.task.options, commands)),
            has_reviewer: outline.task.reviewer.is_some(),
            digest: item_task
                .origin
                .as_ref()
                .map_or(&outline.digest, |origin| &origin.digest)
                .clone(),
        }
    }
}

pub fn needs(items: &[Item]) -> Result<Needs> {
    ensure!(items.len() <= MAX_TASKS, too_many());
    Ok(Needs::new(items).map_err(|disorder| match disorder {
        OrderError::Twice(second, first) => invalid(
            format!(
                "{}: the id `{}` is also that of {}",
                items[second].place, items[second].id, items[first].place
            ),
            "give each task its own",
        ),
        OrderError::Unknown(index, id) => {
            let hint = nearest(&id, items.iter().map(|item| &item.id))
                .map_or("`alp queue check` lists the ids".to_owned(), |near| {
                    format!("did you mean `{near}`?")
                });
            invalid(
                format!(
                    "{}: needs: no task has the id `{}`",
                    items[index].place,
                    excerpt(&id, 80)
                ),
                hint,
            )
        }
        OrderError::Cycle(cycle) => {
            let ids = Vec::from_iter(
                cycle
                    .iter()
                    .chain(&cycle[..1])
                    .map(|index| &*items[*index].id),
            );
            invalid(
                format!(
                    "{}: needs: a cycle, {}",
                    items[cycle[0]].place,
                    excerpt(&ids.join(" → "), 400)
                ),
                "take one of those needs out",
            )
        }
    })?)
}

/// The paths to hide from workers. Paths inside `top` are skipped: the workspace is mounted over the checkout, which
/// already hides its untracked files.
fn to_hide(paths: impl Iterator<Item = PathBuf>, top: &Path, home: &Path) -> Vec<PathBuf> {
    let mut by_directory = BTreeMap::<_, BTreeSet<_>>::new();
    for path in paths.filter(|path| !path.starts_with(top)) {
        by_directory
            .entry(path.with_file_name(""))
            .or_default()
            .insert(path);
    }
    let shortest = |(directory, files): (PathBuf, BTreeSet<_>)| match files.len()
        > MOST_HIDDEN_FILES
        && !top.starts_with(&directory)
        && !home.starts_with(&directory)
    {
        true => BTreeSet::from([directory]),
        false => files,
    };
    by_directory.into_iter().flat_map(shortest).collect()
}

impl Intake<'_> {
    /// A queue with nothing in it, named after the first source. `into` is a branch.
    pub fn blank(&self, into: Option<&str>, no_sandbox: bool) -> Result<Queue> {
        let checkout = checkout_at(self.gate, &self.gate.env.cwd, no_sandbox)?;
        let stem = self.sources.first().and_then(|source| match source {
            Source::Path(named) => {
                let path = self.gate.env.cwd.join(named).canonicalize().ok()?;
                Some(id_for(&path.file_stem()?.to_string_lossy()))
            }
            Source::Github { .. } => Some("issues".to_owned()),
            Source::Command(_) => None,
        });
        let stem = stem
            .filter(|_| !self.are_bundles)
            .unwrap_or("queue".to_owned());
        let known = HashSet::<_>::from_iter(
            self.gate
                .runs
                .store
                .queues()?
                .into_iter()
                .map(|queue| queue.name),
        );
        let is_free = |name: &String| {
            !known.contains(name)
                && !directory(self.gate.runs, name).exists()
                && checkout.tip(&format!("refs/heads/alp/{name}")).is_none()
        };
        let name = (1..)
            .map(|number| format!("{stem}-{number:02}"))
            .find(is_free)
            .unwrap_or_default();
        let typed = into.map_or(format!("alp/{name}"), str::to_owned);
        let branch = checkout.branch_named(&typed).ok_or_else(|| {
            invalid(
                format!("`{}` cannot name a branch", excerpt(&typed, 100)),
                "choose another with --into",
            )
        })?;
        refuse_checked_out(&checkout, &branch)?;
        let start = checkout
            .tip(&branch)
            .or(checkout.repository.head())
            .ok_or_else(|| {
                invalid(
                    "the repository has no commit to start from".to_owned(),
                    "make a first commit",
                )
            })?;
        Ok(Queue {
            dir: directory(self.gate.runs, &name),
            top: checkout.top().to_owned(),
            base_branch: checkout.branch_name(),
            name,
            branch,
            start,
            jobs: 1,
            checks: Vec::new(),
            checks_in: Some(checks_in(&self.gate.env.cwd, checkout.top())),
            has_promises: true,
            require_proof: None,
            common: Vec::new(),
            pool: None,
            goal_task: None,
            max_usd: None,
            until: None,
            no_sandbox,
            hidden: Vec::new(),
            started_at: alp_store::now(),
            ended_at: None,
            stopped: None,
            is_cancelled: false,
            follows_base: false,
            revised: Vec::new(),
            merges: Vec::new(),
            heard_comments: Vec::new(),
            is_discarded: false,
            behind: 0,
            is_merged: false,
        })
    }

    /// Loads every task, as it would join the `known` ones.
    pub fn plan(&self, queue: Queue, known: &[Item]) -> Result<PlannedQueue> {
        let env = self.gate.env;
        let backlog = if self.are_bundles {
            let checkout = checkout_at(self.gate, &queue.top, queue.no_sandbox)?;
            let import = |source: &Source| {
                let Source::Path(source) = source else {
                    anyhow::bail!("a bundle is a file");
                };
                Ok(Draft {
                    item_task: alp_gate::import(&checkout, &env.cwd.join(source))?,
                    place: source.display().to_string(),
                    after: None,
                })
            };
            let all = self.sources.iter().map(import);
            let store = &self.gate.runs.store;
            let all = all.collect::<Result<Vec<_>>>()?;
            let landed = BranchContents::of(store, &checkout, &queue.start, None)?.landed;
            // Compare only bundles that change something: all the others have their start tree, and would match each other.
            let has_landed = |draft: &Draft| {
                let changes = draft.item_task.imported.as_ref().filter(|it| it.0 != it.1);
                let tree = changes.and_then(|(_, work)| checkout.tree_of(work));
                tree.is_some() && landed.values().any(|(promise, _)| promise.tree == tree)
            };
            let (old, drafts): (Vec<_>, Vec<_>) = all.into_iter().partition(has_landed);
            let skipped =
                |draft: Draft| format!("{} is skipped, since the branch has its work", draft.place);
            Backlog {
                drafts,
                warnings: old.into_iter().map(skipped).collect(),
                is_imported: true,
                ..Backlog::default()
            }
        } else {
            Backlog::read(
                env,
                self.sources,
                self.goal_task,
                &queue.checks,
                queue.goal_task.clone(),
                known,
            )?
        };
        self.load(queue, known, backlog)
    }

    /// Loading a task runs git and plugins, so items that differ only in their words are loaded once.
    fn outline<'o>(
        &self,
        queue: &Queue,
        item_task: &ItemTask,
        loaded: &'o mut HashMap<Option<String>, TaskOutline>,
    ) -> Result<&'o TaskOutline> {
        let shape = item_task
            .origin
            .as_ref()
            .and_then(|_| shape_of(&item_task.file));
        if let Some(TaskOutline { task, .. }) = loaded.get_mut(&shape).filter(|_| shape.is_some()) {
            let own = task::read(
                &item_task.file.path,
                &file::tree(&item_task.file)?,
                &Defaults::default(),
                false,
            )?;
            task.id = own.id;
            task.goal = own.goal;
            task.needs = own.needs;
        } else {
            let request = request(self.gate, queue, item_task.clone(), &queue.start, None)?;
            loaded.insert(shape.clone(), self.gate.outline(request, true)?);
        }
        Ok(&loaded[&shape])
    }

    fn others(&self, queue: &Queue, known: &[Item], backlog: &mut Backlog) -> Result<OtherTasks> {
        let checkout = checkout_at(self.gate, &queue.top, queue.no_sandbox)?;
        let mut bases = [&queue.branch, &queue.start, &queue.base_ref()]
            .map(|name| checkout.tip(name))
            .into_iter()
            .flatten();
        let history = match bases.next().filter(|_| !backlog.is_imported) {
            Some(base) => checkout.messages_with(&base, &Finished::MARKS)?,
            None => Vec::new(),
        };
        let mut queued = HashMap::new();
        for (index, item) in known.iter().enumerate() {
            let origin = self.gate.runs.store.item_task(&queue.name, index)?.origin;
            queued.extend(origin.map(|origin| (origin.digest, item.id.clone())));
        }
        Ok(OtherTasks {
            landed: Finished::in_history(&history),
            known: known.iter().map(|item| item.id.clone()).collect(),
            queued,
            done: backlog.done.drain(..).collect(),
            held: std::mem::take(&mut backlog.held),
        })
    }

    /// Like [`Self::plan`], for a backlog that has already been read.
    pub fn load(
        &self,
        mut queue: Queue,
        known: &[Item],
        mut backlog: Backlog,
    ) -> Result<PlannedQueue> {
        let mut tasks = Vec::<(Item, ItemTask)>::new();
        let mut warnings = BTreeSet::new();
        let mut afters = Vec::new();
        let mut previews = Vec::new();
        let mut loaded = HashMap::new();
        let others = self.others(&queue, known, &mut backlog)?;
        warnings.extend(backlog.warnings);
        for Draft {
            mut item_task,
            place,
            after,
        } in backlog.drafts
        {
            item_task.imported = item_task.imported.filter(|_| backlog.is_imported);
            for origin in item_task.origin.iter_mut().filter(|_| !backlog.is_own) {
                origin.source = None;
            }
            let outline = self.outline(&queue, &item_task, &mut loaded)?;
            previews.push(Preview::of(outline, &item_task));
            ensure!(
                outline.top == queue.top,
                invalid(
                    format!("{place}: the task works in {}", outline.top.display()),
                    "a queue stays in one repository"
                )
            );
            let task = &outline.task;
            let areas = task
                .allowed_paths
                .iter()
                .map(|path| {
                    outline
                        .prefix
                        .join(alp_globs::Pattern::new(path.trim_start_matches("./")).base)
                })
                .collect();
            let title = excerpt(
                &alp_model::redact(task.goal.lines().next().unwrap_or_default()),
                100,
            );
            tasks.push((
                Item {
                    id: task.id.clone(),
                    title,
                    place,
                    needs: task.needs.clone(),
                    areas,
                    runtime: task.worker.executor.clone(),
                    rivals: task.rivals.len(),
                    ..Item::default()
                },
                item_task,
            ));
            warnings.extend(task.warnings.iter().cloned());
            backlog.secret.extend_from_slice(&outline.held_out);
            afters.push(after);
        }
        let ids = Vec::from_iter(tasks.iter().map(|(item, _)| item.id.clone()));
        for ((item, _), after) in tasks.iter_mut().zip(afters) {
            item.needs.extend(after.map(|after| ids[after].clone()));
            // Drop a bundle's needs that are not in this queue: they may have landed long ago.
            item.needs
                .retain(|id| !backlog.is_imported || ids.contains(id));
        }
        let new = tasks.iter_mut().zip(&previews);
        let mut new = Vec::from_iter(new.map(|((item, _), preview)| (item, &*preview.digest)));
        let stays = others.sift(&mut new, &mut warnings);
        let staying = tasks.into_iter().zip(previews).zip(stays);
        let (tasks, previews): (Vec<_>, Vec<_>) = staying
            .filter_map(|(task, stays)| stays.then_some(task))
            .unzip();
        needs(&Vec::from_iter(
            known
                .iter()
                .chain(tasks.iter().map(|(item, _)| item))
                .cloned(),
        ))?;
        queue.hidden = to_hide(
            queue.hidden.into_iter().chain(backlog.secret),
            &queue.top,
            &self.gate.env.home()?,
        );
        queue.goal_task = backlog.goal_task;
        Ok(PlannedQueue {
            queue,
            tasks,
            previews,
            warnings,
        })
    }
}

pub fn refuse_checked_out(checkout: &Checkout, branch: &str) -> Result<()> {
    let name = branch.trim_start_matches("refs/heads/");
    ensure!(
        !checkout.is_checked_out(branch)?,
        invalid(
            format!(
                "the branch {name} is checked out, or is being rebased, and a queue touches no checkout"
            ),
            "switch to another branch there, or choose another with --into"
        )
    );
    Ok(())
}

impl PlannedQueue {
    /// Fails if no task is left. Print the warnings first, since they explain why.
    pub fn refuse_empty(&self) -> Result<(), alp_model::Error> {
        match self.tasks.is_empty() {
            true => Err(invalid(
                "no task is left to do".to_owned(),
                "add an item such as `- [ ] the goal`; to do a landed task again, revert its commit",
            )),
            false => Ok(()),
        }
    }

    pub fn items(&self) -> Vec<Item> {
        self.tasks.iter().map(|(item, _)| item.clone()).collect()
    }

    /// The tasks' indices, ordered so that each task comes after the tasks that it needs.
    pub fn order(&self) -> Result<Vec<usize>> {
        Ok(needs(&self.items())?.order)
    }

    pub fn request(&self, gate: Gate, index: usize) -> Result<Request> {
        request(
            gate,
            &self.queue,
            self.tasks[index].1.clone(),
            &self.queue.start,
            None,
        )
    }

    pub fn create(&self, store: &Store) -> Result<()> {
        std::fs::create_dir_all(self.queue.dir.with_file_name(""))?;
        // If two processes chose the same name at once, the second fails here.
        std::fs::create_dir(&self.queue.dir)?;
        store.create_queue(&self.queue, &self.tasks)
    }

    /// Adds the tasks to the stored queue. Returns whether a process is running the queue, and so will pick them up.
    pub fn add(&self, store: &Store) -> Result<bool> {
        let queue = store.add_to_queue(&self.queue.name, &self.tasks, |queue, known| {
            queue.hidden = self.queue.hidden.clone();
            queue.goal_task = self.queue.goal_task.clone();
            needs(&[known, self.items()].concat()).map(drop)
        })?;
        store.nudge(Store::run_lifeline(&queue.dir))?;
        Ok(queue.ended_at.is_none() && store.run_is_live(&queue.dir)?)
    }
}
