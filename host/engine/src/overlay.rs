//! Whether this machine gives a sandbox overlays.

use std::path::Path;
use std::time::Duration;

use alp_sandbox::Overlay;
use anyhow::{Result, ensure};

use crate::utility::Utility;
use crate::{Engine, Scratch};

impl Engine {
    pub fn try_any_overlay(&self) -> Result<()> {
        let scratch = Scratch::create(&self.home)?;
        let [at, lower, layer] = ["at", "lower", "layer"].map(|name| scratch.path().join(name));
        [&at, &lower]
            .into_iter()
            .try_for_each(std::fs::create_dir)?;
        self.try_overlays(&[Overlay { at, lower, layer }])
    }

    /// An error says why these cannot be mounted. It may depend on the file systems that they lie on.
    pub fn try_overlays(&self, overlays: &[Overlay]) -> Result<()> {
        ensure!(!self.settings.avoids_overlays, "sandbox.overlay is false");
        ensure!(
            !self.settings.avoids_namespaces,
            "sandbox.namespaces is false"
        );
        let mut probe = Utility::new(
            self,
            vec!["true".into()],
            Path::new("/"),
            Duration::from_secs(60),
        );
        overlays
            .iter()
            .for_each(|overlay| probe.plan.overlay(overlay.clone()));
        probe.run(&self.tools, true).map(drop)
    }
}
