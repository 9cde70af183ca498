//! Every key of a task file. Validation, suggestions and the JSON Schema all come from this table.

pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub about: &'static str,
}

#[derive(Clone, Copy)]
pub enum Shape {
    /// Not blank.
    Text,
    /// Blank counts as absent.
    OptionalText,
    /// A whole number from 0, quoted or not.
    Count,
    /// A number from 0, quoted or not.
    Seconds,
    /// An unquoted whole number from 1.
    Positive,
    Flag,
    Choice(&'static [&'static str]),
    /// One text, or a list of them.
    Texts,
    Map(&'static Table),
    List(&'static Table),
    Anything,
}

pub struct Table {
    pub required: &'static [&'static str],
    pub keys: &'static [Key],
}

const fn key(name: &'static str, shape: Shape, about: &'static str) -> Key {
    Key { name, shape, about }
}

use Shape::{
    Anything, Choice, Count, Flag, List, Map, OptionalText, Positive, Seconds, Text, Texts,
};

const EXECUTOR: Key = key(
    "executor",
    Text,
    "claude, codex, gemini, opencode, grok, command, or an installed adapter",
);
const MODEL: Key = key("model", Text, "The model; by default the CLI's own");
const COMMAND: Key = key(
    "command",
    Text,
    "For `executor: command`: a shell command that gets the prompt on stdin",
);
const STAGE2: Key = key(
    "stage2",
    Choice(&["manual", "auto"]),
    "`auto` has a reviewer judge the guidance criteria",
);
const BEFORE: Key = key(
    "before",
    Choice(&["fail"]),
    "Refuse to start if this criterion passes already",
);
const NETWORK: Key = key(
    "network",
    Flag,
    "`false` leaves the command only its own loopback",
);

const AGENT: Table = Table {
    required: &[],
    keys: &[EXECUTOR, MODEL, COMMAND],
};

const SCOPE: Table = Table {
    required: &[],
    keys: &[
        key(
            "cwd",
            Text,
            "Where the worker and the criteria run, inside a git repository",
        ),
        key(
            "allowed_paths",
            Texts,
            "The only paths or globs that may change",
        ),
        key(
            "forbidden_paths",
            Texts,
            "Paths or globs that must not change",
        ),
        key(
            "isolation",
            Choice(&["none", "worktree"]),
            "`worktree` runs the chain in a git worktree of its own",
        ),
    ],
};

const POLICY: Table = Table {
    required: &[],
    keys: &[
        key("loop_budget", Count, "Retries after the first attempt"),
        key(
            "timeout_sec",
            Seconds,
            "For the worker and for each criterion; 0 is no limit",
        ),
        key(
            "worker_timeout_sec",
            Positive,
            "For the worker, in place of timeout_sec",
        ),
        key(
            "ac_timeout_sec",
            Positive,
            "For each criterion, in place of timeout_sec",
        ),
        key(
            "on_tamper",
            Choice(&["warn", "retry", "stop"]),
            "What happens when the worker weakens the checks",
        ),
        key(
            "ladder",
            List(&AGENT),
            "The executor and model of each retry in turn",
        ),
        STAGE2,
    ],
};

const VERIFY: Table = Table {
    required: &[],
    keys: &[
        key("cmd", OptionalText, "Run with bash -c; exit 0 passes"),
        key(
            "guidance",
            OptionalText,
            "For a reviewer; never decides an attempt",
        ),
        key(
            "plugin",
            OptionalText,
            "An evaluator: secrets, diff, tamper, change, or an installed one",
        ),
        key("with", Anything, "The evaluator's configuration"),
        BEFORE,
        NETWORK,
    ],
};

const CRITERION: Table = Table {
    required: &["id", "verify"],
    keys: &[
        key(
            "id",
            Text,
            "Unique in the task: letters, digits, `_`, `.` and `-`",
        ),
        key("text", Anything, "For people"),
        key(
            "verify",
            Map(&VERIFY),
            "Exactly one of cmd, guidance and plugin",
        ),
        BEFORE,
        NETWORK,
    ],
};

pub const TASK: Table = Table {
    required: &["id", "goal", "acceptance_criteria"],
    keys: &[
        key("id", Text, "Names the run's directory"),
        key("goal", Text, "What the worker is told to do"),
        key(
            "scope",
            Map(&SCOPE),
            "Where the work happens, and what may change",
        ),
        EXECUTOR,
        MODEL,
        COMMAND,
        key("backend", Choice(&["headless"]), "Always headless"),
        key(
            "next",
            Text,
            "The task that follows when this one is accepted, relative to this file",
        ),
        key("execution_policy", Map(&POLICY), "Retries and time limits"),
        STAGE2,
        key(
            "reviewer",
            Map(&AGENT),
            "Who reviews under `stage2: auto`; by default the task's executor",
        ),
        key(
            "acceptance_criteria",
            List(&CRITERION),
            "What decides; the worker is not shown them",
        ),
    ],
};

const PART_OF_TASK: Table = Table {
    required: &[],
    keys: TASK.keys,
};
const HOP: Table = Table {
    required: &["id"],
    keys: TASK.keys,
};

pub const CHAIN_SPEC: Table = Table {
    required: &["hops"],
    keys: &[
        key(
            "defaults",
            Map(&PART_OF_TASK),
            "Task keys for every hop; a hop's own key replaces one whole",
        ),
        key("hops", List(&HOP), "The tasks, in order"),
    ],
};
