//! Another name for `alp dispatch`.

#[path = "../alias.rs"]
mod alias;

fn main() -> std::process::ExitCode {
    alias::become_alp("ccs-dispatch")
}
