//! The runners that list their tests only through a criterion's `junit` file.

use super::{MARK, Profile, in_braces, stem};
use crate::language::is_test_path;
use crate::suite::Unit;

pub struct Java;
pub struct Kotlin;
pub struct Dart;

impl Profile for Java {
    fn collects(&self, path: &str) -> bool {
        let endings = ["Test", "Tests", "TestCase", "IT"];
        stem(path).starts_with("Test") || endings.iter().any(|ending| stem(path).ends_with(ending))
    }

    fn canary(&self, test: &Unit, text: &str, at_start: bool) -> Option<(usize, String)> {
        let statement = format!("if (true) throw new AssertionError(\"{MARK}\");");
        in_braces(test, text, at_start, &statement)
    }
}

impl Profile for Kotlin {
    fn collects(&self, path: &str) -> bool {
        is_test_path(path)
    }

    fn canary(&self, test: &Unit, text: &str, at_start: bool) -> Option<(usize, String)> {
        let statement = format!("if (true) throw AssertionError(\"{MARK}\")");
        in_braces(test, text, at_start, &statement)
    }
}

impl Profile for Dart {
    fn collects(&self, path: &str) -> bool {
        stem(path).ends_with("_test")
    }

    fn canary(&self, test: &Unit, text: &str, at_start: bool) -> Option<(usize, String)> {
        in_braces(test, text, at_start, &format!("expect('{MARK}', '');"))
    }
}
