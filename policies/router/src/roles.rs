//! The built-in roles.

use alp_sdk::Tool::{Edit, Read, Shell, Web};
use alp_sdk::router::{Role, RouteRequest, WorkflowStep};
use alp_sdk::{Access, MemoryGrant, Tool};

use crate::custom::{Custom, private_memory};
use crate::models::{MODES, Seat};

/// Memory areas beside the role's private one, each with whether it is writable.
type Memory = &'static [(&'static str, bool)];

const READS_MEMORY: Memory = &[
    ("shared", false),
    ("projects", false),
    ("projects/{project}", false),
];

pub struct Builtin {
    pub name: &'static str,
    purpose: &'static str,
    access: Access,
    tools: &'static [Tool],
    /// The model and effort for each mode, in the order of `MODES`.
    seats: [Seat; MODES.len()],
    memory: Memory,
    workflow: &'static [(&'static str, &'static [Tool])],
    instructions: &'static str,
}

const fn except_in_puck(usual: Seat, puck: Seat) -> [Seat; MODES.len()] {
    [usual, usual, usual, usual, puck]
}

const MAIN: Builtin = Builtin {
    name: "main",
    purpose: "splits the work and judges the results",
    access: Access::Read,
    tools: &[Read, Shell, Web],
    seats: except_in_puck(Seat("opus", "high"), Seat("sol", "xhigh")),
    memory: &[
        ("shared", true),
        ("projects", true),
        ("projects/{project}", true),
    ],
    workflow: &[
        ("understand", &[Read, Shell, Web]),
        ("delegate", &[Shell]),
        ("judge", &[Read, Shell]),
        ("answer", &[]),
    ],
    instructions: include_str!("instructions/main.md"),
};

pub const WORKER: Builtin = Builtin {
    name: "worker",
    purpose: "makes every edit and every commit",
    access: Access::Write,
    tools: &[Read, Edit, Shell, Web],
    seats: [
        Seat("sonnet", "high"),
        Seat("sol", "high"),
        Seat("opus", "high"),
        Seat("opus", "high"),
        Seat("sol", "xhigh"),
    ],
    memory: READS_MEMORY,
    workflow: &[
        ("understand", &[Read, Shell, Web]),
        ("change", &[Read, Edit, Shell]),
        ("check", &[Read, Shell]),
        ("report", &[]),
    ],
    instructions: include_str!("instructions/worker.md"),
};

pub const BUILTINS: [Builtin; 9] = [
    MAIN,
    WORKER,
    Builtin {
        name: "search",
        purpose: "finds local code, its call sites and what a change would touch",
        access: Access::Read,
        tools: &[Read, Shell],
        seats: [Seat("terra", "low"); MODES.len()],
        memory: READS_MEMORY,
        workflow: &[("find", &[Read, Shell]), ("report", &[])],
        instructions: include_str!("instructions/search.md"),
    },
    Builtin {
        name: "librarian",
        purpose: "answers from external documentation and other repositories",
        access: Access::Read,
        tools: &[Read, Shell, Web],
        seats: [Seat("sol", "high"); MODES.len()],
        memory: &[
            ("shared", false),
            ("projects", false),
            ("shared/reference", true),
            ("projects/{project}/refs", true),
        ],
        workflow: &[
            ("research", &[Read, Shell, Web]),
            ("save notes", &[Shell]),
            ("report", &[]),
        ],
        instructions: include_str!("instructions/librarian.md"),
    },
    Builtin {
        name: "read-thread",
        purpose: "looks up facts and past decisions in memory",
        access: Access::Hidden,
        tools: &[Read],
        seats: except_in_puck(Seat("haiku", "low"), Seat("luna", "low")),
        memory: READS_MEMORY,
        workflow: &[("look up", &[Read]), ("report", &[])],
        instructions: include_str!("instructions/read-thread.md"),
    },
    Builtin {
        name: "review",
        purpose: "reviews code for one concern that you name",
        access: Access::Read,
        tools: &[Read, Shell],
        seats: except_in_puck(Seat("opus", "high"), Seat("terra", "medium")),
        memory: READS_MEMORY,
        workflow: &[
            ("inspect", &[Read, Shell]),
            ("confirm", &[Read, Shell]),
            ("report", &[]),
        ],
        instructions: include_str!("instructions/review.md"),
    },
    Builtin {
        name: "oracle",
        purpose: "gives a second opinion on a hard decision or bug",
        access: Access::Read,
        tools: &[Read, Shell, Web],
        seats: [
            Seat("sol", "high"),
            Seat("opus", "high"),
            Seat("sol", "xhigh"),
            Seat("astra", "high"),
            Seat("sol", "xhigh"),
        ],
        memory: READS_MEMORY,
        workflow: &[("investigate", &[Read, Shell, Web]), ("recommend", &[])],
        instructions: include_str!("instructions/oracle.md"),
    },
    Builtin {
        name: "compaction",
        purpose: "turns the text that you give it into a handoff summary",
        access: Access::Hidden,
        tools: &[Read],
        seats: except_in_puck(Seat("opus", "medium"), Seat("sol", "medium")),
        memory: READS_MEMORY,
        workflow: &[("read", &[Read]), ("summarise", &[])],
        instructions: include_str!("instructions/compaction.md"),
    },
    Builtin {
        name: "titling",
        purpose: "writes a title",
        access: Access::Hidden,
        tools: &[],
        seats: except_in_puck(Seat("haiku", "low"), Seat("luna", "low")),
        memory: &[],
        workflow: &[("write the title", &[])],
        instructions: include_str!("instructions/titling.md"),
    },
];

pub fn callable_by(caller: &str, request: &RouteRequest) -> Vec<String> {
    match caller {
        "main" => {
            let builtin = BUILTINS[1..].iter().map(|role| role.name.to_owned());
            builtin
                .chain(request.custom_roles.iter().map(|role| role.id.clone()))
                .collect()
        }
        "worker" => vec!["search".to_owned()],
        _ => Vec::new(),
    }
}

/// One line for each role that main may call.
fn roster(request: &RouteRequest) -> String {
    let builtin = BUILTINS[1..]
        .iter()
        .map(|role| format!("- `{}` {}.", role.name, role.purpose));
    // Skip a broken definition, so that the session still opens. It is refused when it is called.
    let custom = request.custom_roles.iter().flat_map(Custom::parse);
    let custom =
        custom.map(|role| format!("- `{}` (this project's own): {}", role.id, role.purpose()));
    builtin.chain(custom).collect::<Vec<_>>().join("\n")
}

impl Builtin {
    pub fn named(name: &str) -> Option<&'static Self> {
        BUILTINS.iter().find(|role| role.name == name)
    }

    pub fn seat(&self, mode: &str) -> Seat {
        self.seats[MODES
            .iter()
            .position(|known| *known == mode)
            .unwrap_or_default()]
    }

    pub fn role(&self, request: &RouteRequest) -> Role {
        let memory = self.memory.iter().map(|&(path, writable)| MemoryGrant {
            path: path.to_owned(),
            writable,
        });
        let steps = self.workflow.iter().map(|&(name, tools)| WorkflowStep {
            name: name.to_owned(),
            tools: tools.to_vec(),
        });
        let instructions = match self.instructions.split_once("{roles}") {
            Some((before, after)) => [before, &roster(request), after].concat(),
            None => self.instructions.to_owned(),
        };
        Role {
            name: self.name.to_owned(),
            purpose: self.purpose.to_owned(),
            access: self.access,
            tools: self.tools.to_vec(),
            instructions,
            may_call: callable_by(self.name, request),
            memory: memory.chain([private_memory(self.name)]).collect(),
            workflow: steps.collect(),
        }
    }
}
