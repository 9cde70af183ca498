//! The tools on offer.

use super::tool::Kind::{Count, Operand, Stdin, Switch, Text, Texts};
use super::tool::{Field, Kind, Tool};

pub struct Catalog {
    pub instructions: &'static str,
    pub tools: &'static [Tool],
}

const fn field(name: &'static str, kind: Kind, about: &'static str) -> Field {
    Field { name, kind, about }
}

const EXECUTION: Field = field("executionId", Operand, "An ID that starts with exec_");
const REQUEST: Field = field(
    "requestId",
    Operand,
    "The ID that delegate returned, which starts with req_",
);

pub const SESSION: Catalog = Catalog {
    instructions: "Hand work to other roles, and judge it on the evidence that alp collects. Only the evaluation `satisfied` is a pass.",
    tools: &[
        Tool {
            name: "delegate",
            about: "Give a task to another role and wait for its answer, usage and evidence. If the call is cut short, the child goes on: use wait.",
            command: &["delegate"],
            fields: &[
                field(
                    "role",
                    Operand,
                    "worker, search, librarian, review, oracle, read-thread, compaction, titling or a custom role",
                ),
                field(
                    "task",
                    Stdin,
                    "All that the child will know: the goal, where to work, and the form of the answer",
                ),
                field("objective", Text("--objective"), "The goal, in a line"),
                field(
                    "verification",
                    Text("--verification"),
                    "How done is checked",
                ),
                field(
                    "writeScope",
                    Texts("--write-scope"),
                    "Existing paths that a worker may write; the default is the whole workspace",
                ),
                field(
                    "excludeScope",
                    Texts("--exclude-scope"),
                    "Parts of the scope that stay read-only",
                ),
                field(
                    "requireEvidence",
                    Texts("--require-evidence"),
                    "change, verify:<id>, no-tamper, review or plugin:<name>",
                ),
                field(
                    "workspace",
                    Text("--workspace"),
                    "A directory inside your own workspace",
                ),
                field(
                    "budgetTokens",
                    Count("--budget-tokens"),
                    "Compared with the child's usage",
                ),
                field(
                    "budgetToolCalls",
                    Count("--budget-tool-calls"),
                    "Compared with the child's usage",
                ),
                field(
                    "enforceBudget",
                    Switch("--enforce-budget"),
                    "Cancel the child when it crosses a budget",
                ),
                field(
                    "background",
                    Switch("--background"),
                    "Return the IDs at once",
                ),
                field(
                    "timeoutMs",
                    Count("--timeout-ms"),
                    "Cancel a foreground child after this long",
                ),
            ],
            read_only: false,
        },
        Tool {
            name: "wait",
            about: "Block until an execution ends, then give its answer, usage and evidence.",
            command: &["delegation", "wait"],
            fields: &[
                EXECUTION,
                field(
                    "timeoutMs",
                    Count("--timeout-ms"),
                    "Give up waiting after this long",
                ),
            ],
            read_only: false,
        },
        Tool {
            name: "status",
            about: "An execution's state now. To wait for it, use wait.",
            command: &["delegation", "status"],
            fields: &[EXECUTION],
            read_only: true,
        },
        Tool {
            name: "tree",
            about: "The whole session, from any execution in it, with the remaining allowance and the deadline.",
            command: &["delegation", "tree"],
            fields: &[
                EXECUTION,
                field("json", Switch("--json"), "Every field, as JSON"),
            ],
            read_only: true,
        },
        Tool {
            name: "evidence",
            about: "What alp saw of an execution that has ended. Tries again whatever was unknown.",
            command: &["delegation", "evidence"],
            fields: &[
                EXECUTION,
                field("json", Switch("--json"), "Every field, as JSON"),
            ],
            read_only: false,
        },
        Tool {
            name: "diff",
            about: "The exact patch of an execution that has ended.",
            command: &["delegation", "diff"],
            fields: &[EXECUTION],
            read_only: true,
        },
        Tool {
            name: "cancel",
            about: "Stop one of your descendants, and its own.",
            command: &["delegation", "cancel"],
            fields: &[EXECUTION],
            read_only: false,
        },
        Tool {
            name: "accept",
            about: "Record that you accept your child's work. A request is decided once.",
            command: &["delegation", "accept", "--json"],
            fields: &[REQUEST, field("reasons", Texts("--reason"), "Why")],
            read_only: false,
        },
        Tool {
            name: "reject",
            about: "Record that you reject your child's work. It undoes no change. A request is decided once.",
            command: &["delegation", "reject", "--json"],
            fields: &[
                REQUEST,
                field(
                    "reasons",
                    Texts("--reason"),
                    "What is wrong; at least one is needed",
                ),
            ],
            read_only: false,
        },
        Tool {
            name: "queue_run",
            about: "Run a small backlog to its end. Each attempt spends one of your delegations, and each accepted task lands as a commit on a new branch.",
            command: &["queue", "run", "--json"],
            fields: &[
                field(
                    "check",
                    Texts("--check"),
                    "Commands that every task must pass; a checklist needs one",
                ),
                SOURCE,
            ],
            read_only: false,
        },
        QUEUE_STATUS,
    ],
};

const TASK_FILE: Field = field("task", Operand, "The path of a task file");

const TASK: Field = field("run", Operand, "A chain_id, or a task's id");
const QUEUE: Field = field("queue", Operand, "The name that queue_run gave");

const QUEUE_STATUS: Tool = Tool {
    name: "queue_status",
    about: "Each task of a queue: its state, commit and cost, and why it has not landed.",
    command: &["queue", "status", "--json"],
    fields: &[QUEUE],
    read_only: true,
};

const SOURCE: Field = field(
    "source",
    Operand,
    "A task file, a directory of them, a plan spec, or a backlog such as a Markdown checklist",
);

pub const GATE: Catalog = Catalog {
    instructions: "Run a coding task in a sandbox until its acceptance criteria pass. Write a task file first: `alp skill print` says how, and `alp gate new` makes a starter. Only the outcome `accepted` is a pass.",
    tools: &[
        Tool {
            name: "gate_check",
            about: "Validate a task file and run its criteria before any work. One that passes already proves nothing.",
            command: &["gate", "check", "--json"],
            fields: &[TASK_FILE],
            read_only: false,
        },
        Tool {
            name: "gate_run",
            about: "Run a task file's worker, then its criteria, with retries. The outcome is accepted, escalated or hard_stop.",
            command: &["gate", "run", "--json", "--progress"],
            fields: &[
                field(
                    "strict",
                    Switch("--strict"),
                    "Escalate a chain that stops before its last task",
                ),
                field(
                    "background",
                    Switch("--background"),
                    "Return at once; gate_show gives the state",
                ),
                TASK_FILE,
            ],
            read_only: false,
        },
        Tool {
            name: "gate_show",
            about: "A gate run's state and outcome, with each criterion by attempt.",
            command: &["gate", "show", "--json"],
            fields: &[field("run", Operand, "The chain_id that gate_run gave")],
            read_only: true,
        },
        Tool {
            name: "queue_run",
            about: "Start a backlog in the background. Each accepted task lands as a commit on a new branch; the checkout stays as it is.",
            command: &["queue", "run", "--json", "--background"],
            fields: &[
                field("jobs", Count("--jobs"), "How many workers at once"),
                field(
                    "maxUsd",
                    Count("--max-usd"),
                    "Start nothing new once it has cost this many dollars",
                ),
                SOURCE,
            ],
            read_only: false,
        },
        QUEUE_STATUS,
        Tool {
            name: "gate_resume",
            about: "Have a run's worker go on, with what the user wants changed. A queue's task then lands again.",
            command: &["gate", "resume", "--json", "--progress"],
            fields: &[
                field(
                    "hint",
                    Text("--hint"),
                    "What to change, or the answer to its question",
                ),
                field(
                    "background",
                    Switch("--background"),
                    "Return at once; gate_show gives the state",
                ),
                TASK,
            ],
            read_only: false,
        },
        Tool {
            name: "gate_decide",
            about: "Record the user's own decision on a run. Accepting overrules failed checks, so do it only when they ask. A queue's task then lands, or is taken off its branch.",
            command: &["gate", "decide"],
            fields: &[
                field("reason", Text("--reason"), "Why; needed to reject"),
                TASK,
                field("decision", Operand, "accept or reject"),
            ],
            read_only: false,
        },
        Tool {
            name: "queue_list",
            about: "This repository's queues, newest first.",
            command: &["queue", "list"],
            fields: &[],
            read_only: true,
        },
        Tool {
            name: "queue_merge",
            about: "Judge what a queue has landed on the user's branch as it is now, and merge what still passes.",
            command: &["queue", "merge"],
            fields: &[
                field("undo", Switch("--undo"), "Take the last merge back"),
                QUEUE,
            ],
            read_only: false,
        },
        Tool {
            name: "queue_discard",
            about: "Give a queue up, with its workspaces and the branch that alp made for it.",
            command: &["queue", "discard"],
            fields: &[QUEUE],
            read_only: false,
        },
    ],
};
