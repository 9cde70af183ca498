//! Checklists as people type them.

use alp_backlog_markdown::Markdown;
use alp_sdk::backlog::{Backlog, Listing, SourceFile, State, Task};
use serde::de::IgnoredAny;

fn try_read(name: &str, text: &str) -> Result<Listing, String> {
    let listing = Markdown::list_tasks(&SourceFile::new(name, text).into(), IgnoredAny);
    listing
        .map(Option::unwrap)
        .map_err(|error| error.to_string())
}

fn read(text: &str) -> Listing {
    try_read("TODO.md", text).unwrap()
}

fn open(listing: &Listing) -> Vec<&Task> {
    listing
        .tasks
        .iter()
        .filter(|task| task.state == State::Open)
        .collect()
}

/// As `id id:need,need`.
fn order(listing: &Listing) -> String {
    let task = |task: &Task| {
        format!("{}:{}", task.id, task.needs.join(","))
            .trim_end_matches(':')
            .to_owned()
    };
    Vec::from_iter(open(listing).into_iter().map(task)).join(" ")
}

fn warned(listing: &Listing) -> Vec<u32> {
    listing
        .warnings
        .iter()
        .map(|warning| warning.line)
        .collect()
}

fn ticked(text: &str, task: &Task) -> String {
    Markdown::mark_done(&SourceFile::new("TODO.md", text), &task.key, "", IgnoredAny)
        .unwrap()
        .unwrap()
}

const OPEN_BOXES: [&str; 15] = [
    "- [ ] ",
    "* [ ] ",
    "+ [] ",
    "-[ ] ",
    "[ ] ",
    "• [ ] ",
    "- \\[ \\] ",
    "\\- \\[ \\] ",
    "- [/] ",
    "1. [ ] ",
    "2) [ ] ",
    "☐ ",
    "-\u{a0}[\u{a0}]\u{a0}",
    "> - [ ] ",
    "### [ ] ",
];

#[test]
fn whatever_looks_like_an_item_is_one() {
    let others = [
        "- **[ ] b**",
        "\n---\n## Later\n- [ ] b\n\n---",
        "\n## Web\n\t- [ ] b",
        "\n<details><summary>More</summary>\n- [ ] b\n</details>",
        "\n```\nnpm test\n\n- [ ] b",
        " - [ ] b",
    ];
    for second in OPEN_BOXES
        .map(|start| format!("{start}b"))
        .into_iter()
        .chain(others.map(str::to_owned))
    {
        assert_eq!(
            order(&read(&format!("- [ ] a\n{second}\n"))),
            "a b",
            "{second}"
        );
    }
}

#[test]
fn what_is_no_item_gets_a_warning_with_its_line() {
    for (second, line) in [
        ("- b", 2),
        ("- [ ] ~~b~~", 2),
        ("- [ ]", 2),
        ("\n```\n- [ ] b\n```", 4),
        ("<!--\n- [ ] b\n-->", 3),
        ("\n| [ ] | b |", 3),
        ("## Task 2: b\nIt has no box.", 2),
    ] {
        let listing = read(&format!("- [ ] a\n{second}\n"));
        assert_eq!(
            (order(&listing), warned(&listing)),
            ("a".into(), vec![line]),
            "{second}"
        );
    }
    assert_eq!(
        warned(&read(
            "# Plan\n\n- [ ] a `x[ ]`\n  - a detail\n- [x] b\n\n## Notes\n- Use tabs\n"
        )),
        [0; 0]
    );
}

#[test]
fn a_worker_is_told_all_the_text_about_its_item_and_no_other_item() {
    for list in [
        "- [ ] Add `getUser(id: DETAIL)`",
        "## In packages/DETAIL\n- [ ] Fix it",
        "DETAIL\n---\n- [ ] Fix it",
        "For all: DETAIL\n\n## Web\n- [ ] Fix it",
        "DETAIL:\n- [ ] Fix it",
        "- DETAIL page\n  - [ ] Fix it",
        "- [ ] Fix it\n\nDETAIL",
        "1. [ ] Fix it\n  - DETAIL",
        "- [ ] Fix it\n - DETAIL",
        "- [ ] Fix this:\n```\n# DETAIL\n```",
        "- [ ] See [the spec][1]\n\n[1]: DETAIL.md",
        "## Web\n- [ ] Fix it\n## Rules\n- DETAIL",
        "---\ntags:\n - DETAIL\n---\n- [ ] Fix it",
    ] {
        let listing = read(&format!("{list}\n\n## Elsewhere\nUNRELATED\n- [ ] OTHER\n"));
        let told = format!("{}{}", listing.tasks[0].goal, listing.tasks[0].context);
        assert!(
            told.contains("DETAIL") && !told.contains("OTHER") && !told.contains("UNRELATED"),
            "{list}\n{told}"
        );
    }
}

#[test]
fn criteria_are_no_tasks() {
    for list in [
        "- [ ] Login\n  - Acceptance criteria:\n    - [ ] one\n    - [ ] two\n- [ ] Other",
        "- [ ] Login\n\n  **Acceptance criteria**\n  - [ ] one\n  - [ ] two\n- [ ] Other",
        "- [ ] Login\nAC:\n- [ ] one\n- [ ] two\n\n- [ ] Other",
        "## Login\nText.\n### Acceptance Criteria\n- [ ] one\n- [ ] two\n## More\n- [ ] Other",
        "## Login\nDone when:\n\n- [ ] one\n\n- [ ] two\n## More\n- [ ] Other",
    ] {
        let listing = read(list);
        assert_eq!(order(&listing), "login other", "{list}");
        assert_eq!(listing.tasks[0].criteria, ["one", "two"], "{list}");
        assert_eq!(
            order(&read(&ticked(list, &listing.tasks[0]))),
            "other",
            "{list}"
        );
    }
}

#[test]
fn a_list_with_no_boxes_stays_one_when_it_is_ticked() {
    let list = "# Tonight\n- a\n  - a detail\n- b\n\n## Notes\n- Use tabs\n";
    let listing = read(list);
    assert_eq!(
        (order(&listing), &*listing.tasks[0].goal),
        ("a b".into(), "a\n- a detail")
    );
    let list = ticked(list, &listing.tasks[0]);
    assert!(list.contains("- a (done)\n"));
    assert_eq!(order(&read(&list)), "b");
}

#[test]
fn order_in_words_is_kept() {
    for (list, expected) in [
        ("- [ ] a\n  - [ ] b\n  - [x] c", "a:b b"),
        (
            "## Phase 1\n- [ ] a\n- [ ] b\n## PHASE 2: x\n- [x] c\n## **Phase 3**\n- [ ] d",
            "a b d:a,b",
        ),
        ("- [ ] a (ID: x)\n- [ ] b (Needs: x, far)", "x b:x,far"),
        (
            "- [ ] Add the model\n- [ ] b (id: b)\n  Depends on \"Add the model\".",
            "add-the-model b:add-the-model",
        ),
        (
            "1. [ ] a\n2. [ ] b\n3. [ ] c (id: c), AFTER 1 and 2",
            "a b c:a,b",
        ),
        (
            "- [ ] K1 (id: a)\n- [ ] K2 (id: b)\n- [ ] K3 (id: c)\n- [ ] x (id: x) blocked by K1-K3",
            "a b c x:a,b,c",
        ),
        (
            "- [ ] a\n- [ ] Then b\n- [ ] c\n- [ ] Finally d",
            "a then-b:a c finally-d:a,then-b,c",
        ),
        ("Do these in order.\n\n- [ ] a\n- [ ] b", "a b:a"),
        ("## Api\n- [ ] a\n## Web\nDepends on Api.\n- [ ] b", "a b:a"),
        (
            "- [ ] **Step 1: x** (id: a)\n- [ ] **Step 2: y** (id: b)",
            "a b:a",
        ),
    ] {
        let listing = read(list);
        assert_eq!(
            (order(&listing), warned(&listing)),
            (expected.into(), vec![]),
            "{list}"
        );
    }
}

#[test]
fn order_that_is_not_kept_gets_a_warning() {
    for list in [
        "- [ ] a\n- [ ] b (id: b), after the release",
        "- [ ] a\n- [ ] b (id: b) depends on the new schema",
        "\n1. [ ] a\n2. [ ] b",
    ] {
        let listing = read(list);
        assert_eq!(
            (order(&listing), warned(&listing)),
            ("a b".into(), vec![2]),
            "{list}"
        );
    }
}

#[test]
fn an_item_has_its_own_checks_and_paths() {
    let task = &read("## Web (check: lint)\n- [ ] Fix f(check: 1) (check: test $(cat a) = 1) (Paths: `my dir`, src/{a,b})").tasks[0];
    assert_eq!(task.goal, "Fix f(check: 1)");
    assert_eq!(task.checks, ["test $(cat a) = 1", "lint"]);
    assert_eq!(task.paths, ["my dir", "src/{a,b}"]);
}

#[test]
fn a_broken_file_is_refused_with_its_line() {
    let deep = String::from_iter((0..70).map(|depth| format!("{}- [ ] a\n", "  ".repeat(depth))));
    for (list, start) in [
        ("- [ ] a\n- [ ] b (check: true", "TODO.md:2: a note"),
        (&"- [ ] a\n".repeat(10_001), "TODO.md:10001: a queue holds"),
        (&deep, "TODO.md:64: a list is nested"),
        ("-\0 \0[\0", "TODO.md:1: this is not UTF-8"),
    ] {
        let error = try_read("TODO.md", list).unwrap_err();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn equal_words_in_other_places_are_other_tasks() {
    let keys = |list| Vec::from_iter(read(list).tasks.into_iter().map(|task| task.key));
    let all = keys("## A\n- [ ] Test it\n- [ ] Test it\n## B\n- [ ] Test it\n");
    assert!(all[0] != all[1] && all[0] != all[2]);
    assert_eq!(keys("## B\n- [ ] New\n- [x] Test it\n")[1], all[2]);
}

#[test]
fn spec_kit_keeps_its_phases_and_its_parallel_tasks() {
    let list = "# Tasks: Lending\n\n## Format: `[ID] [P?] [Story] Description`\n\n- **[P]**: Can run in parallel\n\n\
        ## Phase 1: Setup\n\n**Purpose**: A start\n\n- [X] T001 Make the project\n- [ ] T002 Add the database\n\n---\n\n\
        ## Phase 2: User Story 1 - Lend (Priority: P1) 🎯 MVP\n\n### Tests for User Story 1\n\n- [ ] T003 [P] [US1] Test lending\n\n\
        ### Implementation for User Story 1\n\n- [ ] T004 [P] [US1] Add Shelf\n- [ ] T005 [P] [US1] Add Book\n\
        - [ ] T006 [US1] Lend (depends on T002, T004)\n\n**Checkpoint**: It lends\n\n## Dependencies & Execution Order\n\n- Models first\n";
    let listing = try_read("specs/001-lend/tasks.md", list).unwrap();
    assert_eq!(
        order(&listing),
        "T002 T003:T002 T004:T003 T005:T003 T006:T002,T004,T005"
    );
    assert_eq!(
        (&*listing.tasks[3].title, warned(&listing)),
        ("Add Shelf", vec![])
    );
    assert!(listing.tasks[3].context.contains("User Story 1 - Lend"));
    assert_eq!(listing.references[0], "specs/001-lend/spec.md");
}

/// Lines in any order, and the numbers of those that have an open box.
fn random_list(random: &mut fastrand::Rng) -> (String, Vec<u32>) {
    const OTHERS: [&str; 22] = [
        "",
        "",
        "",
        "Some text é",
        "Backend:",
        "# Top",
        "## Phase 1",
        "## Phase 2",
        "### Deep",
        "- plain",
        "- [x] old",
        "---",
        "===",
        "```",
        "~~~sh",
        "<details>",
        "<!--",
        "-->",
        "Acceptance criteria:",
        "## Acceptance criteria",
        "[1]: a.md",
        "Then, after that",
    ];
    let ending = random.choice(["\n", "\r\n", "\r"]).unwrap();
    let mut text = random.choice(["", "\u{feff}"]).unwrap().to_owned();
    let mut boxes = Vec::new();
    for line in 1..random.u32(2..25) {
        text += random
            .choice(["", "", "", " ", "  ", "    ", "\t"])
            .unwrap();
        if random.u8(..5) < 2 {
            text = text.trim_end_matches([' ', '\t']).to_owned()
                + random.choice(["", "", "  "]).unwrap();
            text += &format!("{}box{line}x", random.choice(OPEN_BOXES).unwrap());
            boxes.push(line);
        } else {
            text += random.choice(OTHERS).unwrap();
        }
        text += ending;
    }
    (text, boxes)
}

#[test]
fn no_open_box_is_lost() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let (list, boxes) = random_list(&mut random);
        let listing = read(&list);
        let counted = listing
            .warnings
            .iter()
            .filter_map(|warning| warning.message.split_once(" open box"));
        let in_code: usize = counted
            .map(|(count, _)| count.parse::<usize>().unwrap())
            .sum();
        let is_taken = |line: &&u32| {
            let word = format!("box{line}x");
            let is_criterion = |task: &Task| {
                task.criteria
                    .iter()
                    .any(|criterion| criterion.starts_with(&word))
            };
            listing
                .tasks
                .iter()
                .any(|task| task.state == State::Open && task.line == **line || is_criterion(task))
        };
        assert_eq!(
            boxes.iter().filter(is_taken).count() + in_code,
            boxes.len(),
            "{list}"
        );
    }
}

#[test]
fn a_tick_finishes_one_item_and_changes_nothing_else() {
    let mut random = fastrand::Rng::with_seed(2);
    let blank = |text: &str| {
        let signs = [" (done)", "x", "/", " ", "\u{a0}", "☐", "☑"];
        signs
            .iter()
            .fold(text.to_owned(), |text, sign| text.replace(sign, ""))
    };
    for _ in 0..1500 {
        let (list, _) = random_list(&mut random);
        let listing = read(&list);
        let Some(task) = random.choice(open(&listing)) else {
            continue;
        };
        let after = ticked(&list, task);
        let pairs = list.split(['\r', '\n']).zip(after.split(['\r', '\n']));
        let changed = pairs.filter(|(old, new)| old != new).count();
        assert!(
            (1..=task.criteria.len().max(1)).contains(&changed) && blank(&list) == blank(&after),
            "{list}\n{after}"
        );
        let others =
            |listing: &Listing| Vec::from_iter(open(listing).iter().map(|other| other.line));
        let mut expected = others(&listing);
        expected.retain(|line| *line != task.line);
        assert_eq!(others(&read(&after)), expected, "{list}\n{after}");
    }
}

#[test]
fn a_check_is_taken_whole_or_warned_of() {
    let listing = read(
        "- [ ] A (check: python -c \"print(':)')\")\n- [ ] B (checks: b)\n- [ ] C (id: c, check: c)\n- [ ] D\n  check: d\n- [ ] Spell check: the manual\n",
    );
    let checks = Vec::from_iter(listing.tasks.iter().flat_map(|task| &task.checks));
    assert_eq!(checks, ["python -c \"print(':)')\"", "b"]);
    assert_eq!(warned(&listing), [3, 4]);
}

#[test]
fn a_phase_may_be_a_plain_line_and_shelved_items_are_left_out() {
    let phases = "Phase 1: prepare\n- [ ] Bump\n\nPhase 2: ship\n- [ ] Tag\n";
    assert_eq!(order(&read(phases)), "bump tag:bump");
    let shelved = read(
        "- [ ] Keep\n- [ ] ~~Old~~ (not needed)\n- [?] Maybe\n  - [ ] Part\n\n## Won't do\n- [ ] Rewrite\n",
    );
    assert_eq!(order(&shelved), "keep");
    assert!([2, 4, 7].iter().all(|line| warned(&shelved).contains(line)));
}
