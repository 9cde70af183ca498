//! Files that a test runner, a linter or a CI service reads by itself.

use std::collections::BTreeSet;

use alp_sdk::evaluator::Finding;

use crate::lines::{Line, difference, significant};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The whole file configures the test runner.
    Runner,
    /// The file configures a linter, and counts only when a criterion runs that linter.
    Linter,
    /// Only a part of the file configures the test runner.
    Shared,
    /// Like `Shared`, but a newly added file is ignored, since it cannot weaken the other packages' tests.
    Manifest,
    Ci,
}

pub struct Settings {
    /// The possible endings of the file's path. A name that ends in `*` is a prefix of the file's name.
    pub names: &'static [&'static str],
    /// The programs that read the file.
    pub read_by: &'static [&'static str],
    pub purpose: Purpose,
    pub compare: fn(&Edit) -> Option<Finding>,
}

pub struct Edit<'a> {
    pub path: &'a str,
    pub before: &'a str,
    pub after: &'a str,
    /// Every word of the commands that judge the work.
    pub tools: &'a BTreeSet<String>,
}

impl<'a> Edit<'a> {
    /// A finding if the lines that are `relevant` differ.
    pub fn differs_in(&self, relevant: impl Fn(Vec<Line<'a>>) -> Vec<Line<'a>>) -> Option<Finding> {
        let [old, new] = [self.before, self.after].map(|text| relevant(significant(text)));
        difference(self.path, "the runner's configuration", &old, &new)
    }
}

impl Settings {
    /// A runner's settings file in which a change to any line counts.
    pub const fn runner(read_by: &'static [&'static str], names: &'static [&'static str]) -> Self {
        Self {
            names,
            read_by,
            purpose: Purpose::Runner,
            compare: |edit| edit.differs_in(|all| all),
        }
    }

    pub const fn linter(read_by: &'static [&'static str], names: &'static [&'static str]) -> Self {
        Self {
            purpose: Purpose::Linter,
            ..Self::runner(read_by, names)
        }
    }

    pub fn is_read_by(&self, tools: &BTreeSet<String>) -> bool {
        self.read_by.iter().any(|program| tools.contains(*program))
    }

    pub fn judge(
        &self,
        path: &str,
        [old, new]: &[Option<String>; 2],
        tools: &BTreeSet<String>,
    ) -> Option<Finding> {
        if old.is_none() && matches!(self.purpose, Purpose::Manifest | Purpose::Ci) {
            return None;
        }
        let [before, after] = [old, new].map(|text| text.as_deref().unwrap_or_default());
        (self.compare)(&Edit {
            path,
            before,
            after,
            tools,
        })
    }
}
