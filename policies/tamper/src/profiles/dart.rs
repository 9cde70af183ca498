//! `dart test` and `flutter test`, which list their tests only through a criterion's `junit` file.

use super::{MARK, Profile, in_braces, stem};
use crate::language::assertions::is_call;
use crate::language::code::{Code, Span};
use crate::language::functions::{Function, is_helper, method, scan, test_call};
use crate::language::grammar::Grammar;
use crate::language::inventory::Unit;
use crate::language::lexer::{Quote, Token};
use crate::language::marks::Effect;
use crate::settings::Settings;

const SETTINGS: &[Settings] = &[
    Settings::runner(
        &["dart", "flutter"],
        &["dart_test.yaml", "flutter_test_config.dart"],
    ),
    Settings::linter(&["analyze"], &["analysis_options.yaml"]),
];

pub struct Dart;

impl Profile for Dart {
    fn collects(&self, path: &str) -> bool {
        stem(path).ends_with("_test")
    }

    fn canary(&self, test: &Unit, text: &str, at_start: bool) -> Option<(usize, String)> {
        in_braces(test, text, at_start, &format!("expect('{MARK}', '');"))
    }

    fn settings(&self) -> &'static [Settings] {
        SETTINGS
    }
}

impl Grammar for Dart {
    fn extensions(&self) -> &'static [&'static str] {
        &["dart"]
    }

    fn quote(&self, rest: &str, _: Option<&Token>) -> Option<Quote> {
        let raw = usize::from(rest.starts_with('r'));
        let quote = Quote::among(&rest[raw..], &["\"\"\"", "'''"], &["\"", "'"])?;
        Some(Quote {
            opening: raw + quote.opening,
            escapes: raw == 0,
            ..quote
        })
    }

    fn functions<'a>(&self, code: &Code<'a>) -> Vec<Function<'a>> {
        scan(code, |at| {
            test_call(code, at).or_else(|| method(code, at).filter(|found| is_helper(code, found)))
        })
    }

    fn mark(&self, code: &Code, at: usize) -> Option<Effect> {
        let callee = code.parent(at).map_or("", |open| code.back(open, 1));
        let is_option = code.at(at + 1) == ":"
            && code.at(at + 2) != "false"
            && matches!(callee, "test" | "testWidgets" | "group" | "expect");
        Some(match code.at(at) {
            "skip" if is_option => Effect::Skips,
            "solo" if is_option => Effect::Focuses,
            "Skip" if code.back(at, 1) == "@" => Effect::Skips,
            _ => return None,
        })
    }

    fn reach(&self, code: &Code, at: usize) -> Option<Span> {
        code.around(at, 0)
    }

    fn asserts(&self, code: &Code, at: usize) -> bool {
        is_call(code, at) && code.at(at) == "fail"
    }
}
