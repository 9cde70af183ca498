//! Reading GitHub issues through `gh`. What strangers wrote is left out here, so that no plugin sees it.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use alp_model::queue::MAX_TASKS;
use alp_model::text::excerpt;
use alp_settings::Environment;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::program::output_of;
use crate::refusals::{failed, invalid, too_many};

pub const PREFIX: &str = "github:";
pub const PAGE: usize = 100;
/// With their comments, more issues than this can take longer than GitHub allows one query.
const ISSUES_PER_PAGE: usize = 25;
const MOST_PAGES: usize = 1000;
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const TRIES: usize = 3;

pub const PERSON: &str = "{__typename login}";
const OTHER_ISSUE: &str = "number state url repository{nameWithOwner}";
pub const MORE: &str = "pageInfo{hasNextPage endCursor}";
const LISTS: [&str; 5] = [
    "comments",
    "labels",
    "blockedBy",
    "subIssues",
    "timelineItems",
];

pub struct Github<'a> {
    env: &'a Environment,
    gh: PathBuf,
    /// The trusted logins, in lower case.
    writers: HashSet<String>,
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn nodes(list: &Value) -> impl Iterator<Item = &Value> {
    list["nodes"].as_array().into_iter().flatten()
}

/// The query for one page of one of an issue's `LISTS`.
fn page_of(list: &str, after: &str) -> String {
    let (filter, fields) = match list {
        "comments" => ("", format!("author{PERSON} body")),
        "labels" => ("", "name".to_owned()),
        "timelineItems" => (
            ",itemTypes:[LABELED_EVENT,RENAMED_TITLE_EVENT]",
            format!(
                "__typename ...on LabeledEvent{{createdAt actor{PERSON} label{{name}}}} ...on RenamedTitleEvent{{createdAt actor{PERSON}}}"
            ),
        ),
        _ => ("", OTHER_ISSUE.to_owned()),
    };
    format!("{list}(first:{PAGE}{after}{filter}){{{MORE} nodes{{{fields}}}}}")
}

fn issue_fields() -> String {
    let lists = LISTS.map(|list| page_of(list, "")).join(" ");
    format!("{OTHER_ISSUE} title body author{PERSON} editor{PERSON} lastEditedAt {lists}")
}

/// How long GitHub says to wait, if it has refused because of a rate limit.
fn wait_in(headers: &str, failure: &str) -> Option<Duration> {
    let header = |name: &str| {
        let mut pairs = headers.lines().filter_map(|line| line.split_once(':'));
        pairs
            .find(|(own, _)| own.eq_ignore_ascii_case(name))?
            .1
            .trim()
            .parse::<u64>()
            .ok()
    };
    let now = alp_store::now().milliseconds().unsigned_abs() / 1000;
    let reset = header("x-ratelimit-reset").filter(|_| header("x-ratelimit-remaining") == Some(0));
    let seconds = header("retry-after").or(reset.map(|reset| reset.saturating_sub(now) + 1));
    seconds
        .or(failure.contains("rate limit").then_some(60))
        .map(Duration::from_secs)
}

/// Removes HTML comments. GitHub's page hides them, so whoever labelled the issue never saw them.
fn without_hidden_text(body: &str) -> String {
    let mut parts = body.split("<!--");
    let first = parts.next().unwrap_or_default().to_owned();
    first + &String::from_iter(parts.filter_map(|part| Some(part.split_once("-->")?.1)))
}

impl<'a> Github<'a> {
    /// Those who are `trusted` count as if they had write access.
    pub fn new(env: &'a Environment, trusted: &[String]) -> Result<Self> {
        let gh = which::which_in("gh", env.get_os("PATH"), &env.cwd).map_err(|_| {
            failed(
                "`gh` is not on PATH".to_owned(),
                "install GitHub's CLI, and run `gh auth login`",
            )
        })?;
        let writers = trusted.iter().map(|login| login.to_lowercase()).collect();
        Ok(Self { env, gh, writers })
    }

    pub fn api(&self, arguments: &[String]) -> Result<Value> {
        let mut tries = 1..=TRIES;
        loop {
            let mut command = Command::new(&self.gh);
            let (printed, failure) = output_of(
                self.env,
                command.args(["api", "--include"]).args(arguments),
                "gh",
            )?;
            let printed = String::from_utf8_lossy(&printed);
            let (headers, body) = printed.split_once("\r\n\r\n").unwrap_or_default();
            let Some(failure) = failure else {
                return serde_json::from_str(body).context("gh printed no JSON");
            };
            let hint = match wait_in(headers, &failure) {
                Some(wait) if wait <= LONGEST_WAIT && tries.next() < Some(TRIES) => {
                    std::thread::sleep(wait);
                    continue;
                }
                Some(wait) => format!("GitHub's rate limit ends at {}; run this again then", alp_store::now().after(wait)),
                None => "run this in a clone of the repository, after `gh auth login` as someone with write access".to_owned(),
            };
            return Err(failed(format!("gh failed, {failure}"), &hint).into());
        }
    }

    /// Queries `fields` of the current directory's repository with GraphQL. `texts` are the query's string variables.
    pub fn query(&self, fields: &str, texts: &[(&str, &str)]) -> Result<Value> {
        let declared = String::from_iter(texts.iter().map(|(name, _)| format!(",${name}:String!")));
        let query = format!(
            "query($owner:String!,$repo:String!{declared}){{repository(owner:$owner,name:$repo){{{fields}}}}}"
        );
        let mut arguments = Vec::from(
            ["graphql", "--field=owner={owner}", "--field=repo={repo}"].map(str::to_owned),
        );
        let raw = texts.iter().copied().chain([("query", &*query)]);
        arguments.extend(raw.map(|(name, text)| format!("--raw-field={name}={text}")));
        Ok(self.api(&arguments)?["data"]["repository"].take())
    }

    /// Fetches the collaborators who may push. An author's association is not enough: a member of the organisation may
    /// be read-only.
    pub fn learn_writers(&mut self) -> Result<()> {
        for page in 1..=MOST_PAGES {
            let people = self.api(&[format!(
                "repos/{{owner}}/{{repo}}/collaborators?per_page={PAGE}&page={page}"
            )])?;
            let people = people
                .as_array()
                .context("GitHub gave no list of collaborators")?;
            let writers = people
                .iter()
                .filter(|person| person["permissions"]["push"] == true);
            self.writers
                .extend(writers.map(|person| text(&person["login"]).to_lowercase()));
            if people.len() < PAGE {
                break;
            }
        }
        Ok(())
    }

    pub fn trusts(&self, person: &Value) -> bool {
        // An app can have the same login as a person, so it is looked up with a `[bot]` suffix.
        let suffix = if person["__typename"] == "User" {
            ""
        } else {
            "[bot]"
        };
        self.writers
            .contains(&(text(&person["login"]).to_lowercase() + suffix))
    }

    /// Adds to `list` the pages that follow it.
    pub fn finish(list: &mut Value, next: impl Fn(&str) -> Result<Value>) -> Result<()> {
        while list["pageInfo"]["hasNextPage"] == true {
            let mut page = next(text(&list["pageInfo"]["endCursor"]))?;
            let more = Vec::from_iter(nodes(&page).cloned());
            let all = list["nodes"].as_array_mut().filter(|_| !more.is_empty());
            let all = all.context("GitHub promised a page that it did not give")?;
            all.extend(more);
            ensure!(all.len() <= MAX_TASKS, too_many());
            list["pageInfo"] = page["pageInfo"].take();
        }
        Ok(())
    }

    fn labelled(&self, label: &str) -> Result<Vec<Value>> {
        let page = |after: &str, texts: &[(&str, &str)]| {
            let filter = format!(
                "first:{ISSUES_PER_PAGE}{after},labels:[$label],states:OPEN,orderBy:{{field:CREATED_AT,direction:ASC}}"
            );
            let fields = format!("issues({filter}){{{MORE} nodes{{{}}}}}", issue_fields());
            Ok(self.query(&fields, texts)?["issues"].take())
        };
        let mut issues = page("", &[("label", label)])?;
        Self::finish(&mut issues, |after| {
            page(",after:$after", &[("label", label), ("after", after)])
        })?;
        Ok(nodes(&issues).cloned().collect())
    }

    fn part_of(&self, number: u64, fields: &str, texts: &[(&str, &str)]) -> Result<Value> {
        Ok(self.query(&format!("issue(number:{number}){{{fields}}}"), texts)?["issue"].take())
    }

    /// Why the issue is not trusted, if it is not. If `label` is given, only that label can mark a stranger's issue as trusted.
    fn doubt(&self, issue: &Value, label: Option<&str>) -> Option<&'static str> {
        if self.trusts(&issue["author"]) {
            return None;
        }
        let events = || nodes(&issue["timelineItems"]);
        let vouches = |event: &&Value| {
            let name = text(&event["label"]["name"]);
            self.trusts(&event["actor"])
                && label.is_none_or(|label| label.to_lowercase() == name.to_lowercase())
                && nodes(&issue["labels"]).any(|own| own["name"] == name)
        };
        // These times are all in UTC, and so compare as text.
        let Some(labelled) = events()
            .filter(vouches)
            .map(|event| text(&event["createdAt"]))
            .max()
        else {
            return Some("no one with write access wrote or labelled it");
        };
        let renames = events().filter(|event| event["__typename"] == "RenamedTitleEvent");
        let mut edits = renames
            .map(|event| (&event["createdAt"], &event["actor"]))
            .chain([(&issue["lastEditedAt"], &issue["editor"])]);
        edits
            .any(|(time, person)| text(time) >= labelled && !self.trusts(person))
            .then_some("it was edited after it was labelled; read it, and label it again")
    }

    fn trusted_part(&self, issue: &Value) -> Value {
        let others = |list: &str| {
            Vec::from_iter(nodes(&issue[list]).map(|other| {
                let repository = Some(&other["repository"]).filter(|own| **own != issue["repository"]);
                json!({"number": other["number"], "state": other["state"], "url": other["url"], "other_repository": repository.map(|own| &own["nameWithOwner"])})
            }))
        };
        let comments = nodes(&issue["comments"]).filter(|comment| self.trusts(&comment["author"]));
        let body = text(&issue["body"]);
        json!({
            "number": issue["number"],
            "state": issue["state"],
            "url": issue["url"],
            "title": issue["title"],
            "body": if self.trusts(&issue["author"]) { body.to_owned() } else { without_hidden_text(body) },
            "comments": Vec::from_iter(comments.map(|comment| json!({"author": comment["author"]["login"], "body": comment["body"]}))),
            "blocked_by": others("blockedBy"),
            "sub_issues": others("subIssues"),
        })
    }
}

/// The issues that `which` names, with their open sub-issues, as JSON for a plugin.
pub fn issues(
    env: &Environment,
    which: &str,
    trusted: &[String],
    warnings: &mut Vec<String>,
) -> Result<Vec<u8>> {
    let label = which
        .strip_prefix("label=")
        .filter(|label| !label.is_empty());
    let typed = which.split(',').filter(|_| label.is_none());
    let numbers = typed.map(|number| {
        number
            .trim()
            .trim_start_matches('#')
            .parse::<u32>()
            .map(u64::from)
    });
    let numbers = numbers.collect::<Result<Vec<_>, _>>().map_err(|_| {
        invalid(
            format!("`{PREFIX}{}` names no issues", excerpt(which, 80)),
            "write github:12,15 or github:label=NAME",
        )
    })?;
    let mut github = Github::new(env, trusted)?;
    github.learn_writers()?;

    let listed = label
        .map(|label| github.labelled(label))
        .transpose()?
        .unwrap_or_default();
    let mut waiting = VecDeque::from_iter(
        numbers
            .into_iter()
            .map(|number| json!({"number": number}))
            .chain(listed),
    );
    let mut seen = HashSet::new();
    let mut taken = Vec::new();
    while let Some(mut issue) = waiting.pop_front() {
        let number = issue["number"]
            .as_u64()
            .context("GitHub gave an issue with no number")?;
        if !seen.insert(number) {
            continue;
        }
        ensure!(seen.len() <= MAX_TASKS, too_many());
        if issue["title"].is_null() {
            issue = github.part_of(number, &issue_fields(), &[])?;
        }
        for list in LISTS {
            Github::finish(&mut issue[list], |after| {
                Ok(
                    github.part_of(number, &page_of(list, ",after:$after"), &[("after", after)])?
                        [list]
                        .take(),
                )
            })?;
        }
        if let Some(doubt) = github.doubt(&issue, label) {
            warnings.push(format!("issue #{number} is left out: {doubt}"));
            continue;
        }
        let is_work =
            |other: &&Value| other["state"] == "OPEN" && other["repository"] == issue["repository"];
        waiting.extend(nodes(&issue["subIssues"]).filter(is_work).cloned());
        let strangers = nodes(&issue["comments"])
            .filter(|comment| !github.trusts(&comment["author"]))
            .count();
        warnings.extend((strangers > 0).then(|| format!("issue #{number}: {strangers} comment(s) of people without write access are left out")));
        taken.push(github.trusted_part(&issue));
    }
    Ok(serde_json::to_vec(&json!({"github_issues": taken}))?)
}
