//! Another name for `alp gate plan`.

#[path = "../alias.rs"]
mod alias;

fn main() -> std::process::ExitCode {
    alias::become_alp("ccs-dispatch-plan")
}
