//! Turning the items that a backlog plugin lists into tasks. An item can only add to the queue's `goal_task`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use alp_globs::Pattern;
use alp_model::backlog::{Origin, digest};
use alp_model::commit_message::from_worker;
use alp_model::run::TaskFile;
use alp_model::text::{excerpt, path_to_text, printable};
use alp_model::{Code, Error};
use alp_plugins::contract::{BacklogTask, TaskState};
use alp_workspace::from_workspace;
use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::fetch::{Answer, FetchedSource};
use crate::refusals::invalid;

/// The prefix of the ids of criteria that are written in prose.
const IN_WORDS: &str = "criterion-";

/// One source's items.
pub struct Items<'a> {
    fetched: &'a FetchedSource,
    plugin: String,
    pub tasks: Vec<BacklogTask>,
    /// The directory in which the tasks work, relative to the top of the repository.
    prefix: PathBuf,
    /// `references` are files for each worker to read, and `own_paths` the paths that it may not change. Both are
    /// relative to `prefix`.
    references: Vec<String>,
    own_paths: BTreeSet<String>,
    pub warnings: Vec<String>,
}

fn list_in<'v>(task: &'v mut Value, pointer: &[&str]) -> &'v mut Vec<Value> {
    let place = pointer.iter().fold(task, |value, key| &mut value[*key]);
    if !place.is_array() {
        *place = json!([]);
    }
    place.as_array_mut().expect("it is a list")
}

fn words(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// An item's task without its id, goal, needs and guidance. Tasks with equal shapes load alike, and have the same checks.
pub fn shape_of(file: &TaskFile) -> Option<String> {
    let mut task: Value = serde_json::from_str(file.content.as_ref().ok()?).ok()?;
    task.as_object_mut()?
        .retain(|key, _| !["id", "goal", "needs"].contains(&&**key));
    list_in(&mut task, &["acceptance_criteria"])
        .retain(|criterion| criterion["verify"]["guidance"].is_null());
    Some(task.to_string())
}

/// The directory in which a queue's checks were typed, relative to the top of the repository.
pub fn checks_in(cwd: &Path, top: &Path) -> String {
    let real = cwd.canonicalize().unwrap_or(cwd.to_owned());
    path_to_text(real.strip_prefix(top).unwrap_or(Path::new("")))
}

impl<'a> Items<'a> {
    /// `is_tracked` says whether a worker's workspace has a file.
    pub fn new(
        fetched: &'a FetchedSource,
        answer: Answer,
        cwd: &Path,
        is_tracked: impl Fn(&Path) -> bool,
    ) -> Self {
        let mut items = Self {
            prefix: checks_in(cwd, &fetched.top).into(),
            plugin: answer.plugin,
            tasks: answer.listing.tasks,
            references: Vec::new(),
            own_paths: BTreeSet::new(),
            warnings: fetched.warnings.clone(),
            fetched,
        };
        if fetched.source.is_tracker() {
            items.disarm();
        } else {
            items.find_paths(&answer.listing.references, is_tracked);
        }
        items.order_parts();
        items
    }

    fn disarm(&mut self) {
        for task in &mut self.tasks {
            if !(std::mem::take(&mut task.checks).is_empty()
                & std::mem::take(&mut task.paths).is_empty())
            {
                let id = excerpt(&task.id, 60);
                self.warnings.push(format!(
                    "{id}: a tracker names no command and no path, so those are ignored"
                ));
            }
        }
    }

    fn find_paths(&mut self, references: &[String], is_tracked: impl Fn(&Path) -> bool) {
        let from_here = |path: &Path| path_to_text(&from_workspace(&self.prefix, path));
        for path in references.iter().take(100) {
            let whole = self.fetched.top.join(path);
            if is_tracked(&whole) {
                self.references.push(from_here(Path::new(path)));
            } else if whole.exists() {
                self.warnings.push(format!(
                    "git does not track {}, so no worker can read it; commit it",
                    whole.display()
                ));
            }
        }
        let files = BTreeSet::from_iter(
            self.tasks
                .iter()
                .filter_map(|task| self.file_of(task))
                .map(Path::new),
        );
        let places = files.iter().map(|file| {
            // If the source has several files, use their directory, to keep the list short.
            let directory = file
                .parent()
                .filter(|directory| files.len() > 1 && !self.prefix.starts_with(directory));
            directory.unwrap_or(file)
        });
        self.own_paths = places
            .filter(|path| path.starts_with(&self.prefix))
            .map(from_here)
            .collect();
    }

    /// The task's file relative to the top of the repository. None for a tracker, or a file outside the repository.
    fn file_of<'t>(&self, task: &'t BacklogTask) -> Option<&'t str> {
        Some(&*task.path)
            .filter(|path| !self.fetched.source.is_tracker() && Path::new(path).is_relative())
    }

    /// Makes each task need its subtasks, and makes the subtasks inherit that task's other needs.
    fn order_parts(&mut self) {
        let places = HashMap::<_, _>::from_iter(
            self.tasks
                .iter()
                .enumerate()
                .map(|(place, task)| (task.id.clone(), place)),
        );
        let mut wholes = HashMap::new();
        for (place, task) in self.tasks.iter().enumerate() {
            wholes.extend(
                task.parts
                    .iter()
                    .filter_map(|part| Some((*places.get(part)?, place))),
            );
        }
        // Limit the depth, since a source may have a cycle of subtasks.
        let above = |place| {
            Vec::from_iter(
                std::iter::successors(Some(place), |place| wholes.get(place).copied()).take(64),
            )
        };
        let is_under = |id: &String, whole| {
            places
                .get(id)
                .is_some_and(|place| above(*place).contains(&whole))
        };
        let needs_of = |place: usize| {
            let task = &self.tasks[place];
            let mut seen = HashSet::new();
            let inherited = above(place).into_iter().skip(1).flat_map(|whole| {
                self.tasks[whole]
                    .needs
                    .iter()
                    .filter(move |need| !is_under(need, whole))
            });
            let own = task.needs.iter().filter(|need| {
                places
                    .get(*need)
                    .is_none_or(|other| *other == place || !is_under(&task.id, *other))
            });
            Vec::from_iter(
                own.chain(inherited)
                    .chain(&task.parts)
                    .filter(|id| seen.insert(*id))
                    .cloned(),
            )
        };
        let all = Vec::from_iter((0..self.tasks.len()).map(needs_of));
        self.tasks
            .iter_mut()
            .zip(all)
            .for_each(|(task, needs)| task.needs = needs);
    }

    /// Renames each item whose id is already `taken` by another source, and adds the ids of unfinished items to `taken`.
    pub fn avoid(&mut self, taken: &mut HashSet<String>) {
        let own = HashSet::<String>::from_iter(self.tasks.iter().map(|task| task.id.clone()));
        let free = |id: &String| {
            (2..)
                .map(|number| format!("{id}.{number}"))
                .find(|id| !taken.contains(id) && !own.contains(id))
        };
        let renamed = HashMap::<_, _>::from_iter(
            own.intersection(taken)
                .filter_map(|id| Some((id.clone(), free(id)?))),
        );
        for task in &mut self.tasks {
            for id in task.needs.iter_mut().chain([&mut task.id]) {
                renamed
                    .get(id)
                    .into_iter()
                    .for_each(|new| id.clone_from(new));
            }
            taken.extend((task.state != TaskState::Done).then(|| task.id.clone()));
        }
    }

    pub fn place(&self, index: usize) -> String {
        self.fetched
            .place(&self.tasks[index].path, self.tasks[index].line)
    }

    pub fn origin(&self, index: usize) -> Origin {
        let task = &self.tasks[index];
        let key_at = |index| {
            self.tasks
                .get(index)
                .map_or("", |task: &BacklogTask| &task.key)
        };
        Origin {
            source: Some(self.fetched.source.clone()),
            plugin: self.plugin.clone(),
            file: self.file_of(task).map(str::to_owned),
            key: task.key.clone(),
            digest: digest(&[&task.path, &task.key]),
            neighbours: digest(&[key_at(index.wrapping_sub(1)), key_at(index + 1)]),
            message: self.message(task),
            closes: task.closes.clone(),
            has_parts: !task.parts.is_empty(),
        }
    }

    fn message(&self, task: &BacklogTask) -> String {
        let title = words(&task.title);
        let goal = task.goal.trim();
        // The title may be the goal's first lines, without their labels and emphasis.
        let letters = |text: &str| String::from_iter(text.chars().filter(|c| c.is_alphanumeric()));
        let ends = goal
            .match_indices('\n')
            .map(|(at, _)| at)
            .chain([goal.len()]);
        let title_end = ends
            .take(20)
            .find(|end| letters(&goal[..*end]).ends_with(&letters(&title)));
        let mut body = goal[title_end.filter(|end| *end < title.len() + 80).unwrap_or(0)..]
            .trim()
            .to_owned();
        if body.is_empty() {
            let source = match self.fetched.source.is_tracker() {
                true => "the tracker",
                false => self
                    .file_of(task)
                    .or(task.path.rsplit('/').next())
                    .unwrap_or_default(),
            };
            body = format!("This is the task {} from {source}.", task.id);
        }
        let message = format!("{title}\n\n{body}");
        if self.fetched.source.is_tracker() {
            from_worker(&message)
        } else {
            message
        }
    }

    fn goal(&self, task: &BacklogTask) -> String {
        let mut parts = vec![
            Some(task.goal.trim())
                .filter(|goal| !goal.is_empty())
                .unwrap_or(&task.title)
                .to_owned(),
        ];
        let told = words(&parts[0]);
        if task
            .criteria
            .iter()
            .any(|criterion| !told.contains(&words(criterion)))
        {
            parts.push(format!(
                "Acceptance criteria:\n- {}",
                task.criteria.join("\n- ")
            ));
        }
        if !task.parts.is_empty() {
            parts.push(format!(
                "Its subtasks are done ({}). Do only what is still missing, which may be nothing.",
                excerpt(&task.parts.join(", "), 1000)
            ));
        }
        parts.push(task.context.trim().to_owned());
        if !self.references.is_empty() {
            parts.push(format!(
                "Read these first: `{}`",
                self.references.join("`, `")
            ));
        }
        parts.retain(|part| !part.is_empty());
        printable(&parts.join("\n\n")).into_owned()
    }

    /// The item's task. `shared` are the queue's checks.
    pub fn file(&self, index: usize, goal_task: &Value, shared: &[String]) -> Result<TaskFile> {
        let item = &self.tasks[index];
        let place = self.place(index);
        let mut task = goal_task.clone();
        task["id"] = json!(item.id);
        task["goal"] = self.goal(item).into();
        task["needs"] = json!(item.needs);

        let criteria = list_in(&mut task, &["acceptance_criteria"]);
        // The queue adds its checks as a list of their own, which then runs once for all the tasks.
        criteria.retain(|criterion| {
            item.checks.is_empty()
                || shared
                    .iter()
                    .all(|check| criterion["verify"]["cmd"] != **check)
        });
        criteria.extend(item.checks.iter().zip(1..).map(|(check, number)| json!({"id": format!("item-check-{number}"), "verify": {"cmd": check}})));
        ensure!(
            criteria
                .iter()
                .any(|criterion| criterion["verify"]["cmd"].is_string()),
            Error::new(
                Code::CheckMissing,
                format!("{place}: nothing could check the work: the project has no verify command")
            )
            .hint("give one with --check CMD, or run `alp init` and then `alp trust verify`")
        );
        let in_words = item.criteria.iter().filter(|text| !text.trim().is_empty());
        criteria.extend(in_words.zip(1..).map(|(text, number)| json!({"id": format!("{IN_WORDS}{number}"), "verify": {"guidance": printable(text)}})));

        if !item.paths.is_empty() {
            let allowed = list_in(&mut task, &["scope", "allowed_paths"]);
            let covers = |path: &String, own: &str| {
                own == path || Pattern::new(own).covers(Pattern::new(path).base)
            };
            let is_outside = |path: &&String| {
                !allowed
                    .iter()
                    .filter_map(Value::as_str)
                    .any(|own| covers(path, own))
            };
            if let Some(path) = item
                .paths
                .iter()
                .find(is_outside)
                .filter(|_| !allowed.is_empty())
            {
                let message = format!(
                    "{place}: paths: `{}` is not inside what --allow names",
                    excerpt(path, 100)
                );
                return Err(
                    invalid(message, "add it to --allow, or take it out of the item").into(),
                );
            }
            *allowed = item.paths.iter().map(|path| json!(path)).collect();
        }
        if !self.own_paths.is_empty() {
            list_in(&mut task, &["scope", "forbidden_paths"])
                .extend(self.own_paths.iter().map(|path| json!(path)));
        }
        let name = PathBuf::from(format!("<{place}>"));
        Ok(TaskFile {
            real_path: name.clone(),
            path: name,
            content: Ok(serde_json::to_string_pretty(&task)?),
            written_by: None,
        })
    }
}
