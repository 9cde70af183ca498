//! From what the user names to tasks: files, directories, plan specs, and whatever a backlog plugin reads.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use alp_engine::Engine;
use alp_model::backlog::Source;
use alp_model::queue::{Item, ItemTask, MAX_TASKS};
use alp_model::run::TaskFile;
use alp_plugins::contract::TaskState;
use alp_settings::task::{self, Defaults, file};
use alp_settings::{Environment, files, yaml};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fetch::{Answer, FetchedSource};
use crate::github;
use crate::items::Items;
use crate::refusals::too_many;

const MAX_ID_CHARS: usize = 32;

/// Returns the template for a backlog item's task: everything except its id and goal.
pub type GoalTask<'a> = &'a dyn Fn() -> Result<Value>;

#[derive(Serialize, Deserialize)]
pub struct Draft {
    pub item_task: ItemTask,
    /// Where the task is written, as `file:line`.
    pub place: String,
    /// The draft that comes before it in a chain.
    pub after: Option<usize>,
}

/// The tasks read from the sources. The process that names the sources reads them, with its own permissions.
#[derive(Default, Serialize, Deserialize)]
pub struct Backlog {
    pub(crate) drafts: Vec<Draft>,
    /// The files that contain criteria, and so must be hidden from workers.
    #[serde(with = "alp_model::text::paths")]
    pub(crate) secret: Vec<PathBuf>,
    pub(crate) goal_task: Option<Value>,
    /// True for bundles, whose work is already done. A client cannot set this over a socket.
    #[serde(skip)]
    pub(crate) is_imported: bool,
    /// True if this process read the backlog, which means that the user named its sources.
    #[serde(skip)]
    pub(crate) is_own: bool,
    pub(crate) warnings: Vec<String>,
    /// Items that get no draft: the ids of those that are done, and the (id, digest) of those on hold.
    pub(crate) done: Vec<String>,
    pub(crate) held: Vec<(String, String)>,
}

impl Backlog {
    /// Reads `sources` for a queue that already has the `known` items and the `checks`. `used` is the queue's
    /// `goal_task`, if it has one.
    pub fn read(
        env: &Environment,
        sources: &[Source],
        goal_task: GoalTask,
        checks: &[String],
        used: Option<Value>,
        known: &[Item],
    ) -> Result<Self> {
        let ids = known.iter().map(|item| item.id.clone()).collect();
        let mut reader = BacklogReader {
            env,
            goal_task,
            checks,
            found: Self {
                goal_task: used,
                is_own: true,
                ..Self::default()
            },
            by_path: HashMap::new(),
            ids,
        };
        sources.iter().try_for_each(|source| reader.read(source))?;
        Ok(reader.found)
    }
}

struct BacklogReader<'a> {
    env: &'a Environment,
    goal_task: GoalTask<'a>,
    checks: &'a [String],
    found: Backlog,
    by_path: HashMap<PathBuf, usize>,
    ids: HashSet<String>,
}

/// Makes an id from the first words of `goal`.
pub fn id_for(goal: &str) -> String {
    let mut id = String::new();
    for word in goal
        .lines()
        .next()
        .unwrap_or_default()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
    {
        if id.chars().count() + word.chars().count() >= MAX_ID_CHARS {
            break;
        }
        id += &format!(
            "{}{}",
            if id.is_empty() { "" } else { "-" },
            word.to_lowercase()
        );
    }
    if id.is_empty() { "task".to_owned() } else { id }
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| {
        endings
            .iter()
            .any(|ending| own.eq_ignore_ascii_case(ending))
    })
}

pub fn source_named(named: &Path, trusted: &[String]) -> Source {
    match named
        .to_str()
        .and_then(|text| text.strip_prefix(github::PREFIX))
    {
        Some(which) => Source::Github {
            which: which.to_owned(),
            trusted: trusted.to_vec(),
        },
        None => Source::Path(named.to_owned()),
    }
}

/// Tells whether git tracks a path, in the repository around `cwd`.
pub fn is_tracked_in(engine: &Engine, cwd: &Path) -> Result<impl Fn(&Path) -> bool + use<>> {
    let checkout = engine.checkout(cwd, false)?;
    Ok(move |path: &Path| {
        checkout
            .as_ref()
            .is_some_and(|checkout| checkout.tracks(path))
    })
}

fn tree_of(file: &Path) -> Option<yaml::Node> {
    let text = files::read_text(file, yaml::MAX_BYTES as u64).ok()?;
    yaml::parse(file, text.as_bytes()).ok()
}

/// Decides by the file's keys, since other tools also keep YAML and JSON files.
fn is_task_file(file: &Path) -> bool {
    tree_of(file).is_some_and(|root| {
        let has = |key| root.get(key).is_some();
        has("hops")
            || has("id") && (has("goal") || has("acceptance_criteria") && !has("issue_type"))
    })
}

/// The file at `path`, or those in that directory that may be task files.
fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = path.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut files = entries.collect::<Result<Vec<_>>>()?;
    files.retain(|file| {
        let is_hidden = file
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        has_ending(file, &["yaml", "yml", "json"]) && !is_hidden
    });
    ensure!(files.len() <= MAX_TASKS, too_many());
    files.sort();
    Ok(files)
}

impl BacklogReader<'_> {
    fn push(&mut self, file: TaskFile, place: String, after: Option<usize>) -> Result<usize> {
        ensure!(self.found.drafts.len() < MAX_TASKS, too_many());
        self.found.drafts.push(Draft {
            item_task: ItemTask {
                file,
                cwd: self.env.cwd.clone(),
                imported: None,
                origin: None,
            },
            place,
            after,
        });
        Ok(self.found.drafts.len() - 1)
    }

    fn read(&mut self, source: &Source) -> Result<()> {
        let files = match source {
            Source::Path(named) => {
                files_at(&PathBuf::from_iter(self.env.cwd.join(named).components()))?
            }
            _ => Vec::new(),
        };
        if !files
            .iter()
            .any(|file| !file.is_file() && !file.is_dir() || is_task_file(file))
        {
            let engine = Engine::open(self.env, &self.env.cwd)?;
            let mut fetched = FetchedSource::new(self.env, source)?;
            if let Some(answer) = fetched.ask(&engine.plugins)? {
                return self.items(&fetched, answer, &engine);
            }
            // If a file looks like a broken task file, go on to parse it: that error helps more than the list of formats.
            let may_be_task = |file: &PathBuf| {
                let root = tree_of(file);
                root.map_or(has_ending(file, &["yaml", "yml", "json"]), |root| {
                    root.get("id").or(root.get("acceptance_criteria")).is_some()
                })
            };
            ensure!(
                files.iter().any(may_be_task),
                fetched.refusal(&engine.plugins)?
            );
        }
        files.iter().try_for_each(|file| self.chain(file))
    }

    /// Reads a task file and those linked by `next`. Each task needs the one before it.
    fn chain(&mut self, first: &Path) -> Result<()> {
        let mut next = Some(first.to_owned());
        let mut after = None;
        while let Some(path) = next {
            let file = file::read(self.env, &path);
            if let Some(known) = self.by_path.get(&file.real_path) {
                self.found.drafts[*known].after = self.found.drafts[*known].after.or(after);
                break;
            }
            let source = task::TaskSource {
                file: file.path.clone(),
                root: file::tree(&file)?,
            };
            self.found.secret.push(file.real_path.clone());
            if source.has("hops") {
                return self.spec(&file, &source);
            }
            self.ids.extend(
                source
                    .root
                    .get("id")
                    .and_then(yaml::Node::as_text)
                    .map(str::to_owned),
            );
            next = file::next(self.env, &file);
            self.by_path
                .insert(file.real_path.clone(), self.found.drafts.len());
            let place = format!(
                "{}:{}",
                file.path.display(),
                source
                    .root
                    .line_of(if source.has("needs") { "needs" } else { "id" })
            );
            after = Some(self.push(file, place, after)?);
        }
        Ok(())
    }

    /// Each hop needs the one before, unless it says itself what it needs.
    fn spec(&mut self, spec: &TaskFile, source: &task::TaskSource) -> Result<()> {
        let mut after = None;
        for (_, hop) in alp_gate::merged_hops(source)? {
            task::read(
                &spec.path,
                &alp_gate::with_criteria(hop.clone(), self.checks),
                &Defaults::from_variables(self.env)?,
                false,
            )?;
            self.ids.extend(
                hop.get("id")
                    .and_then(yaml::Node::as_text)
                    .map(str::to_owned),
            );
            let file = TaskFile {
                content: Ok(yaml::to_text(&hop)),
                ..spec.clone()
            };
            after = Some(self.push(
                file,
                format!("{}:{}", spec.path.display(), hop.line),
                after.filter(|_| hop.get("needs").is_none()),
            )?);
        }
        Ok(())
    }

    fn items(&mut self, fetched: &FetchedSource, answer: Answer, engine: &Engine) -> Result<()> {
        let cwd = &self.env.cwd;
        let mut items = Items::new(fetched, answer, cwd, is_tracked_in(engine, cwd)?);
        items.avoid(&mut self.ids);
        for (index, item) in items.tasks.iter().enumerate() {
            match item.state {
                TaskState::Done => self.found.done.push(item.id.clone()),
                TaskState::Held => self
                    .found
                    .held
                    .push((item.id.clone(), items.origin(index).digest)),
                TaskState::Open => {
                    let goal_task = self
                        .found
                        .goal_task
                        .take()
                        .map_or_else(self.goal_task, Ok)?;
                    let file =
                        items.file(index, self.found.goal_task.insert(goal_task), self.checks)?;
                    let draft = self.push(file, items.place(index), None)?;
                    self.found.drafts[draft].item_task.origin = Some(items.origin(index));
                }
            }
        }
        if items.tasks.iter().all(|item| item.state != TaskState::Open) {
            items
                .warnings
                .push(format!("{} has no open item", fetched.name()));
        }
        self.found.warnings.extend(items.warnings);
        Ok(())
    }
}
