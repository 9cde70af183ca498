//! Files in the form that each tool writes.

use alp_backlog_json::{Config, Json};
use alp_sdk::backlog::{Backlog, Listing, Source, SourceFile, Task};
use serde_json::json;

const TIME: &str = "2030-01-02T03:04:05Z";

fn try_read(text: &str) -> Result<Option<Listing>, String> {
    Json::list_tasks(&SourceFile::new("a.json", text).into(), Config::default())
        .map_err(|error| error.to_string())
}

fn read(text: &str) -> Listing {
    try_read(text).unwrap().unwrap()
}

/// As `id state needs parts`.
fn summary(listing: &Listing) -> Vec<String> {
    let line = |task: &Task| {
        format!(
            "{} {:?} {} {}",
            task.id,
            task.state,
            task.needs.join(","),
            task.parts.join(",")
        )
    };
    listing
        .tasks
        .iter()
        .map(|task| line(task).replace("State::", "").trim().to_owned())
        .collect()
}

fn marked(text: &str, id: &str) -> String {
    let task = read(text)
        .tasks
        .into_iter()
        .find(|task| task.id == id)
        .unwrap();
    Json::mark_done(
        &SourceFile::new("a.json", text),
        &task.key,
        TIME,
        Config::default(),
    )
    .unwrap()
    .unwrap()
}

fn task_master() -> String {
    let tasks = json!({
        "master": {
            "tasks": [
                {"id": 1, "title": "Store", "description": "", "status": "done", "dependencies": [], "subtasks": []},
                {"id": "2", "title": "Lend", "description": "Books", "details": "By shelf", "testStrategy": "Lend one", "status": "pending", "priority": "high", "dependencies": ["1"], "subtasks": [
                    {"id": 1, "title": "Model", "status": "pending", "dependencies": [], "acceptanceCriteria": "- It saves\n- It loads"},
                    {"id": 2, "title": "Service", "dependencies": [1, "3.1", 3], "status":"pending"},
                ]},
                {"id": 3, "title": "Later", "status": "deferred", "dependencies": [], "subtasks": [{"id": 1, "title": "Part", "status": "pending"}]},
                {"id": 4, "title": "Orphan", "status": "pending", "dependencies": [9]},
            ],
            "metadata": {"created": "2026-06-13T23:52:56.848Z"},
        },
        "web": {"tasks": [{"id": 1, "title": "Page", "status": "pending", "dependencies": []}]},
    });
    serde_json::to_string_pretty(&tasks).unwrap()
}

#[test]
fn task_master_keeps_status_dependencies_and_subtasks() {
    let listing = read(&task_master());
    assert_eq!(
        summary(&listing),
        [
            "task-2.1 Open",
            "task-2.2 Open task-2.1,task-3.1,task-3",
            "task-2 Open task-1 task-2.1,task-2.2",
            "task-1 Done",
            "task-3.1 Held",
            "task-3 Held  task-3.1",
            "task-4 Held task-9"
        ]
    );
    assert_eq!(listing.tasks[0].criteria, ["It saves", "It loads"]);
    assert!(
        listing.tasks[0].context.contains("By shelf") && listing.tasks[2].goal.contains("Lend one")
    );
    assert!(listing.warnings[0].message.contains("`web` has open tasks"));
    assert_eq!(
        marked(&task_master(), "task-2.1"),
        task_master().replacen(
            "\"Model\",\n            \"status\": \"pending\"",
            "\"Model\",\n            \"status\": \"done\"",
            1
        )
    );
    assert_eq!(
        summary(&read(
            r#"{"tasks": [{"id": 1, "title": "Old", "dependencies": []}]}"#
        )),
        ["task-1 Open"]
    );
}

#[test]
fn task_masters_directory_gives_its_current_tag() {
    let files = vec![
        SourceFile::new(".taskmaster/state.json", r#"{"currentTag": "web"}"#),
        SourceFile::new(".taskmaster/tasks/tasks.json", task_master()),
    ];
    let source = Source {
        path: ".taskmaster".into(),
        is_directory: true,
        files,
    };
    assert_eq!(
        Json::list_tasks(&source, Config::default())
            .unwrap()
            .unwrap()
            .tasks[0]
            .title,
        "Page"
    );
}

#[test]
fn beads_keeps_status_dependencies_and_children() {
    let link = |other, kind| json!({"issue_id": "bd-a.1", "depends_on_id": other, "type": kind, "metadata": "{}"});
    let lines = [
        json!({"id": "bd-a", "title": "Epic", "status": "open", "priority": 2, "issue_type": "epic", "updated_at": "2026-01-01T00:00:00Z"}),
        json!({"_type": "issue", "id": "bd-a.1", "title": "Child", "design": "Use a map", "acceptance_criteria": "It works", "status": "open", "priority": 0, "issue_type": "task",
            "dependencies": [link("bd-a", "parent-child"), link("bd-b", "blocks"), link("bd-c", "related")], "comments": [{"author": "ann", "text": "Mind the cache"}]}),
        json!({"id": "bd-b", "title": "Old", "status": "closed", "priority": 2, "issue_type": "bug"}),
        json!({"id": "bd-c", "title": "Busy", "status": "in_progress", "priority": 2, "issue_type": "bug"}),
        json!({"_type": "memory", "key": "a", "value": "b"}),
    ];
    let text = String::from_iter(lines.iter().map(|line| format!("{line}\n")));
    let listing = read(&text);
    assert_eq!(
        summary(&listing),
        [
            "bd-a.1 Open bd-b",
            "bd-a Open  bd-a.1",
            "bd-b Done",
            "bd-c Held"
        ]
    );
    assert_eq!(summary(&read(&json!(lines).to_string())), summary(&listing));
    let child = &listing.tasks[0];
    assert!(
        child.line == 2
            && child.criteria == ["It works"]
            && child.goal.contains("Use a map")
            && child.context.contains("cache")
    );
    let closed = text.replacen("open", "closed", 1).replace(
        "2026-01-01T00:00:00Z",
        &format!("{TIME}\",\"closed_at\":\"{TIME}"),
    );
    assert_eq!(marked(&text, "bd-a"), closed);
}

#[test]
fn a_scripts_tasks_come_as_a_list_or_in_lines_and_name_no_command() {
    let one = r#"{"id": 1, "title": "One", "check": "rm x"}"#;
    let two = r#"{"id": "b", "title": "Two", "needs": [1], "closes": "ENG-2"}"#;
    for text in [
        format!("[{one}, {two}]"),
        format!("\u{feff}{one}\r\n{two}\r\n"),
        format!("{{\"tasks\": [{one}, {two}]}}"),
    ] {
        let listing = read(&text);
        assert_eq!(summary(&listing), ["1 Open", "b Open 1"]);
        assert!(
            listing.tasks[0].checks.is_empty()
                && listing.warnings[0]
                    .message
                    .starts_with("`check` is ignored")
        );
        assert_eq!(summary(&read(&marked(&text, "1"))), ["1 Done", "b Open 1"]);
    }
    assert_eq!(try_read(r#"{"name": "a package"}"#), Ok(None));
}

#[test]
fn a_broken_file_is_refused_with_its_line() {
    for (text, start) in [
        ("[\n{\"id\": 1,\n", "a.json:3: this is not JSON"),
        (
            "[{\"id\": 1, \"title\": \"a\"},\n{\"title\": \"b\"}]",
            "a.json:2: id: this key is required",
        ),
        (
            "[{\"id\": 1, \"title\": \"a\",\n\"state\": \"later\"}]",
            "a.json:2: state: must be",
        ),
        (
            "{\"id\": \"a\", \"title\": \"a\", \"issue_type\": \"bug\"}\n<<<<<<< HEAD\n",
            "a.json:2: this is not JSON",
        ),
    ] {
        let error = try_read(text).unwrap_err();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn an_issue_waits_for_its_blockers_and_its_sub_issues() {
    let issue = |number: u32, state: &str| json!({"number": number, "state": state, "url": format!("u/{number}"), "title": "T"});
    let mut first = issue(1, "OPEN");
    let mut foreign = issue(2, "OPEN");
    foreign["other_repository"] = "a/b".into();
    first["body"] =
        "Blocked by #2 and #8.\n\n## Acceptance criteria\n- [ ] It lends\n\n## More\n- no".into();
    first["blocked_by"] = json!([issue(3, "CLOSED"), foreign]);
    first["sub_issues"] = json!([issue(4, "OPEN")]);
    let listing = read(&json!({"github_issues": [first, issue(2, "OPEN")]}).to_string());
    assert_eq!(
        summary(&listing),
        [
            "issue-1 Open issue-3,a-b-2,issue-2 issue-4",
            "issue-2 Open",
            "issue-3 Done",
            "a-b-2 Held",
            "issue-4 Held"
        ]
    );
    assert_eq!(listing.tasks[0].criteria, ["It lends"]);
    assert!(listing.warnings[0].message.contains("#8"));
}
