//! From what the user names to tasks: files, directories, plan specs and checklists.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use alp_model::queue::{Brief, Item, MAX_TASKS};
use alp_model::run::TaskFile;
use alp_model::text::excerpt;
use alp_model::{Code, Error};
use alp_settings::task::{self, Defaults, Source, file};
use alp_settings::{Environment, checklist, files, yaml};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_ID_CHARS: usize = 32;
const MAX_CHECKLIST_BYTES: u64 = 8 << 20;

/// Gives the task that a checklist's item is, but for its id and goal.
pub type GoalTask<'a> = &'a dyn Fn() -> Result<Value>;

#[derive(Serialize, Deserialize)]
pub struct Draft {
    pub brief: Brief,
    /// As `file:line`.
    pub place: String,
    /// The draft that comes before it in a chain.
    pub after: Option<usize>,
}

/// What the sources hold. Whoever names them reads them, with their own rights.
#[derive(Default, Serialize, Deserialize)]
pub struct Backlog {
    pub(crate) drafts: Vec<Draft>,
    /// What holds criteria.
    #[serde(with = "alp_model::text::paths")]
    pub(crate) secret: Vec<PathBuf>,
    pub(crate) goal_task: Option<Value>,
    /// Its work is done already. No one can claim that across a socket.
    #[serde(skip)]
    pub(crate) is_imported: bool,
}

impl Backlog {
    /// As it would join the `known` items, whose checklists had the task `used`.
    pub fn read(
        env: &Environment,
        sources: &[PathBuf],
        goal_task: GoalTask,
        used: Option<Value>,
        known: &[Item],
    ) -> Result<Self> {
        let ids = known.iter().map(|item| item.id.clone()).collect();
        let mut reader = Reader {
            env,
            goal_task,
            found: Self {
                goal_task: used,
                ..Self::default()
            },
            by_path: HashMap::new(),
            ids,
        };
        sources.iter().try_for_each(|source| reader.read(source))?;
        Ok(reader.found)
    }
}

struct Reader<'a> {
    env: &'a Environment,
    goal_task: GoalTask<'a>,
    found: Backlog,
    by_path: HashMap<PathBuf, usize>,
    ids: HashSet<String>,
}

/// The first words of `goal`.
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

pub fn invalid(message: String, hint: impl Into<String>) -> Error {
    Error::new(Code::QueueInvalid, message).hint(hint)
}

pub fn too_many() -> Error {
    invalid(
        format!("a queue holds at most {MAX_TASKS} tasks"),
        "split the backlog",
    )
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| {
        endings
            .iter()
            .any(|ending| own.eq_ignore_ascii_case(ending))
    })
}

/// `text` without its `(key: value)`, and that value.
fn take_note(text: &str, key: &str) -> (String, Option<String>) {
    let found = text
        .split_once(&format!("({key}:"))
        .and_then(|(before, rest)| Some((before, rest.split_once(')')?)));
    found.map_or((text.to_owned(), None), |(before, (value, after))| {
        (
            format!("{}{after}", before.trim_end()),
            Some(value.trim().to_owned()),
        )
    })
}

impl Reader<'_> {
    fn push(&mut self, file: TaskFile, place: String, after: Option<usize>) -> Result<usize> {
        ensure!(self.found.drafts.len() < MAX_TASKS, too_many());
        self.found.drafts.push(Draft {
            brief: Brief {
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

    fn read(&mut self, named: &Path) -> Result<()> {
        let path: PathBuf = self.env.cwd.join(named).components().collect();
        if has_ending(&path, &["md", "markdown", "txt"]) && !path.is_dir() {
            return self.checklist(&path);
        } else if !path.is_dir() {
            return self.chain(&path);
        }
        let entries = path
            .read_dir()?
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>>>()?
            .into_iter();
        let is_task = |file: &PathBuf| {
            has_ending(file, &["yaml", "yml", "json"])
                && !file
                    .file_name()
                    .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        let mut tasks = Vec::from_iter(entries.filter(is_task));
        ensure!(
            !tasks.is_empty(),
            invalid(
                format!("{} holds no task file", path.display()),
                "a task file ends in .yaml, .yml or .json; name a checklist itself"
            )
        );
        ensure!(tasks.len() <= MAX_TASKS, too_many());
        tasks.sort();
        tasks.iter().try_for_each(|file| self.chain(file))
    }

    /// A task that another names as its `next` needs that one.
    fn chain(&mut self, first: &Path) -> Result<()> {
        let (mut next, mut after) = (Some(first.to_owned()), None);
        while let Some(path) = next {
            let file = file::read(self.env, &path);
            if let Some(known) = self.by_path.get(&file.real_path) {
                self.found.drafts[*known].after = self.found.drafts[*known].after.or(after);
                break;
            }
            let source = Source {
                file: file.path.clone(),
                root: file::tree(&file)?,
            };
            self.found.secret.push(file.real_path.clone());
            if source.has("hops") {
                return self.spec(&file, &source);
            }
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
    fn spec(&mut self, spec: &TaskFile, source: &Source) -> Result<()> {
        let mut after = None;
        for (_, hop) in alp_gate::merged_hops(source)? {
            task::read(
                &spec.path,
                &hop,
                &Defaults::from_variables(self.env)?,
                false,
            )?;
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

    /// An item needs the open items under it.
    fn checklist(&mut self, path: &Path) -> Result<()> {
        let items = checklist::open_items(&files::read_text(path, MAX_CHECKLIST_BYTES)?);
        ensure!(
            !items.is_empty(),
            invalid(
                format!("{} has no open item", path.display()),
                "write each as `- [ ] the goal`"
            )
        );
        ensure!(items.len() <= MAX_TASKS, too_many());
        let template = self
            .found
            .goal_task
            .clone()
            .map_or_else(self.goal_task, Ok)?;
        let mut tasks = Vec::<Value>::new();
        for item in &items {
            let (goal, named) = take_note(&item.text, "id");
            let (mut goal, needs) = take_note(&goal, "needs");
            let usual = id_for(&goal);
            let free = || {
                (1..)
                    .map(|number| {
                        if number == 1 {
                            usual.clone()
                        } else {
                            format!("{usual}-{number}")
                        }
                    })
                    .find(|id| !self.ids.contains(id))
            };
            let id = named.or_else(free).unwrap_or_default();
            self.ids.insert(id.clone());
            if let Some(parent) = item.parent {
                goal += &format!(
                    "\n\nThis is one part of: {}",
                    excerpt(tasks[parent]["goal"].as_str().unwrap_or_default(), 1000)
                );
                tasks[parent]["needs"]
                    .as_array_mut()
                    .into_iter()
                    .for_each(|needs| needs.push(id.clone().into()));
            }
            let mut task = template.clone();
            (task["id"], task["goal"]) = (id.into(), goal.into());
            task["needs"] = needs
                .iter()
                .flat_map(|needs| needs.split([',', ' ']))
                .filter(|id| !id.is_empty())
                .collect();
            tasks.push(task);
        }
        self.found.goal_task = Some(template);
        for (item, task) in items.iter().zip(tasks) {
            let place = format!("{}:{}", path.display(), item.line);
            let name = PathBuf::from(format!("<{place}>"));
            self.push(
                TaskFile {
                    real_path: name.clone(),
                    path: name,
                    content: Ok(serde_json::to_string_pretty(&task)?),
                    written_by: None,
                },
                place,
                None,
            )?;
        }
        Ok(())
    }
}
