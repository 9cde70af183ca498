//! Files in the form that Backlog.md writes.

use alp_backlog_markdown::Markdown;
use alp_sdk::backlog::{Backlog, Listing, Source, SourceFile, State};
use serde::de::IgnoredAny;

fn file(directory: &str, number: &str, status: &str, more: &str) -> SourceFile {
    let text = format!(
        "---\nid: TASK-{number}\ntitle: >-\n  Lend: books\n  and shelves\nstatus: {status}\nassignee: @ann\ncreated_date: '2026-07-11 17:10'\nlabels: []\n{more}---\n\n\
        ## Description\n\n<!-- SECTION:DESCRIPTION:BEGIN -->\nstatus: To Do is not this line.\n<!-- SECTION:DESCRIPTION:END -->\n\n\
        ## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [ ] #1 It lends\n- [x] #2 It takes back\n<!-- AC:END -->\n\n## Implementation Plan\n\n- A step\n"
    );
    SourceFile::new(
        &format!("backlog/{directory}/task-{number} - Lend.md"),
        text,
    )
}

fn read(files: Vec<SourceFile>) -> Result<Listing, String> {
    let source = Source {
        path: "backlog".into(),
        is_directory: true,
        files,
    };
    Markdown::list_tasks(&source, IgnoredAny)
        .map(Option::unwrap)
        .map_err(|error| error.to_string())
}

#[test]
fn status_dependencies_subtasks_and_criteria_are_kept() {
    let listing = read(vec![
        SourceFile::new("backlog/config.yml", "project_name: x"),
        file("completed", "1", "Done", "dependencies: []\n"),
        file("drafts", "7", "Draft", ""),
        file(
            "tasks",
            "10",
            "To Do",
            "dependencies:\n  - task-01\n  - TASK-3\n",
        ),
        file(
            "tasks",
            "10.1",
            "To Do",
            "parent_task_id: TASK-10\npriority: high\n",
        ),
        file("tasks", "3", "In Progress", ""),
        file("tasks", "4", "To Do", "dependencies: [task-99]\n"),
    ])
    .unwrap();
    let states = Vec::from_iter(listing.tasks.iter().map(|task| (&task.id[5..], task.state)));
    assert_eq!(
        states,
        [
            ("10.1", State::Open),
            ("1", State::Done),
            ("3", State::Held),
            ("4", State::Held),
            ("10", State::Open)
        ]
    );
    let task = &listing.tasks[4];
    assert_eq!(task.title, "Lend: books and shelves");
    assert_eq!(task.needs, ["TASK-1", "TASK-3"]);
    assert_eq!(task.parts, ["TASK-10.1"]);
    assert_eq!(task.criteria, ["It lends", "It takes back"]);
    assert!(task.goal.contains("A step") && !task.goal.contains("<!--"));
    assert_eq!(
        Vec::from_iter(listing.warnings.iter().map(|warning| warning.line)),
        [10]
    );
}

#[test]
fn broken_front_matter_is_refused_with_its_line() {
    let error = read(vec![file("tasks", "1", "To Do", "dependencies: [a\n")]).unwrap_err();
    assert!(
        error.starts_with("backlog/tasks/task-1 - Lend.md:10: dependencies"),
        "{error}"
    );
}

#[test]
fn only_the_status_is_marked() {
    let open = file("tasks", "1", "To Do", "");
    let key = &read(vec![open.clone()]).unwrap().tasks[0].key;
    let marked = Markdown::mark_done(&open, key, "", IgnoredAny).unwrap();
    assert_eq!(
        marked.unwrap().as_bytes(),
        file("tasks", "1", "Done", "").content
    );
    assert_eq!(
        Markdown::mark_done(&file("tasks", "2", "To Do", ""), key, "", IgnoredAny).unwrap(),
        None
    );
}

#[test]
fn line_ends_make_no_difference() {
    let clean = file("tasks", "1", "To Do", "");
    let goal = |file| read(vec![file]).unwrap().tasks.remove(0).goal;
    for ending in ["\r\n", "\r"] {
        let saved = SourceFile::new(&clean.path, clean.text().unwrap().replace('\n', ending));
        assert_eq!(goal(saved), goal(clean.clone()));
    }
}
