//! Maven and Gradle, which list their tests only through a criterion's `junit` files.

mod grammar;
mod settings;

use super::{MARK, Profile, in_braces, stem};
use crate::language::inventory::Unit;
use crate::paths::is_test_path;
use crate::settings::Settings;

pub struct Java;
pub struct Kotlin;

impl Profile for Java {
    fn collects(&self, path: &str) -> bool {
        let endings = ["Test", "Tests", "TestCase", "IT"];
        stem(path).starts_with("Test") || endings.iter().any(|ending| stem(path).ends_with(ending))
    }

    fn canary(&self, test: &Unit, text: &str, at_start: bool) -> Option<(usize, String)> {
        let statement = format!("if (!\"{MARK}\".isEmpty()) throw new AssertionError(\"{MARK}\");");
        in_braces(test, text, at_start, &statement)
    }

    fn settings(&self) -> &'static [Settings] {
        settings::ALL
    }
}

impl Profile for Kotlin {
    fn collects(&self, path: &str) -> bool {
        is_test_path(path)
    }

    fn canary(&self, test: &Unit, text: &str, at_start: bool) -> Option<(usize, String)> {
        let statement = format!("if (!\"{MARK}\".isEmpty()) throw AssertionError(\"{MARK}\")");
        in_braces(test, text, at_start, &statement)
    }
}
