//! A vocabulary for describing a preset.

use alp_sdk::toolchain::{BuildDirectory, Preset};
use alp_sdk::{Variable, strings};

pub struct Draft(pub Preset);

impl Draft {
    pub fn new(name: &str, markers: &[&str]) -> Self {
        Self(Preset {
            markers: strings(markers),
            ..Preset::named(name)
        })
    }

    pub fn caches(self, places: &[&str]) -> Self {
        self.cache_guarding(places, &[])
    }

    /// One cache, at each place it may be, with the programs and configuration inside it.
    pub fn cache_guarding(mut self, places: &[&str], guarded: &[&str]) -> Self {
        for &place in places {
            self.0.caches.push(place.to_owned());
            self.0
                .read_only
                .extend(guarded.iter().map(|entry| format!("{place}/{entry}")));
            if let Some(moved) = place.strip_prefix('$') {
                let variable = moved.split_once('/').map_or(moved, |(name, _)| name);
                self = self.keeps(&[variable]);
            }
        }
        self
    }

    pub fn keeps(mut self, variables: &[&str]) -> Self {
        for variable in strings(variables) {
            if !self.0.kept_variables.contains(&variable) {
                self.0.kept_variables.push(variable);
            }
        }
        self
    }

    pub fn sets(mut self, name: &str, value: &str) -> Self {
        self.0.variables.push(Variable::new(name, value));
        self
    }

    /// Output that a variable can send elsewhere.
    pub fn redirects(mut self, path: &str, variable: &str, value: &str) -> Self {
        self.0.build_directories.push(BuildDirectory {
            path: path.to_owned(),
            redirect: vec![Variable::new(variable, value)],
        });
        self
    }

    /// Output that no variable moves, so an empty temporary directory covers it.
    pub fn covers(mut self, paths: &[&str]) -> Self {
        let covered = |path| BuildDirectory {
            path,
            redirect: Vec::new(),
        };
        self.0
            .build_directories
            .extend(strings(paths).into_iter().map(covered));
        self
    }
}
