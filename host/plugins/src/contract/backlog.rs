//! The types of `wit/backlog.wit`, which documents them.

record! {
    pub struct SourceFile {
        pub path: String,
        pub content: Vec<u8>,
    }
}

record! {
    pub struct BacklogSource {
        pub path: String,
        #[component(name = "is-directory")]
        pub is_directory: bool,
        pub files: Vec<SourceFile>,
    }
}

enumeration! {
    pub enum TaskState {
        #[component(name = "open")]
        Open,
        #[component(name = "done")]
        Done,
        #[component(name = "held")]
        Held,
    }
}

record! {
    pub struct BacklogTask {
        pub id: String,
        pub key: String,
        pub title: String,
        pub goal: String,
        pub context: String,
        pub needs: Vec<String>,
        pub parts: Vec<String>,
        pub criteria: Vec<String>,
        pub checks: Vec<String>,
        pub paths: Vec<String>,
        pub closes: Option<String>,
        pub state: TaskState,
        pub path: String,
        pub line: u32,
    }
}

record! {
    pub struct SourceWarning {
        pub path: String,
        pub line: u32,
        pub message: String,
    }
}

record! {
    pub struct Listing {
        pub tasks: Vec<BacklogTask>,
        pub warnings: Vec<SourceWarning>,
        pub references: Vec<String>,
    }
}
