//! A builder for presets.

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

    /// Adds a cache at each of its possible `places`. The `guarded` programs and settings inside it stay read-only.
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

    /// Adds a build directory whose output `variable` sends elsewhere.
    pub fn redirects(mut self, path: &str, variable: &str, value: &str) -> Self {
        self.0.build_directories.push(BuildDirectory {
            path: path.to_owned(),
            redirect: vec![Variable::new(variable, value)],
        });
        self
    }

    /// Adds build directories that no variable can move. The sandbox covers each with an empty temporary directory.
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
