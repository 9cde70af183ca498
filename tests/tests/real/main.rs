//! The real agent CLIs against the mock API, with no network but loopback.

/// One test for each CLI, named `check::cli`, that calls `check(cli)` offline.
macro_rules! with_each {
    ($check:ident: $($name:ident = $cli:ident),+) => {
        mod $check {
            $(#[test]
            fn $name() {
                alp_tests::real::offline(|| super::$check(alp_tests::real::Cli::$cli));
            })+
        }
    };
    ($check:ident) => {
        with_each!($check: claude = Claude, codex = Codex, gemini = Gemini, opencode = Opencode, grok = Grok);
    };
}

mod failures;
mod gate;
mod interactive;
mod logins;
mod own_setup;
mod project_config;
mod roles;
mod sessions;
mod story;
mod support;
mod talking;
mod usage;
