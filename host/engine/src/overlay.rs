//! Whether this machine gives a sandbox overlays.

use alp_fs::own;
use alp_sandbox::{Overlay, can_stage, try_stage};
use anyhow::{Result, ensure};

use crate::{Engine, Scratch};

impl Engine {
    pub fn can_stage(&self) -> bool {
        !self.settings.avoids_namespaces && can_stage()
    }

    pub fn try_any_overlay(&self) -> Result<()> {
        let scratch = Scratch::create(&self.home)?;
        let [at, lower, layer] = ["at", "lower", "layer"].map(|name| scratch.path().join(name));
        [&at, &lower].into_iter().try_for_each(own::create_dir)?;
        self.try_overlays(&[Overlay { at, lower, layer }])
    }

    /// Tests whether these overlays can be mounted, which may depend on their file systems. An error says why not.
    pub fn try_overlays(&self, overlays: &[Overlay]) -> Result<()> {
        ensure!(!self.settings.avoids_overlays, "sandbox.overlay is false");
        ensure!(
            !self.settings.avoids_namespaces,
            "sandbox.namespaces is false"
        );
        try_stage(overlays)
    }
}
