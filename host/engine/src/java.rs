//! Telling Java of the proxy, since it reads no proxy variable.

use std::collections::BTreeSet;

use alp_fs::own;
use alp_proxy::{ADDRESS, PROXY_PORT};
use anyhow::Result;

use crate::Engine;
use crate::setup::SandboxSetup;

/// Maven, Gradle and sbt read these. `JAVA_TOOL_OPTIONS` would have every JVM print a line of its own.
pub const JAVA_OPTIONS: [&str; 2] = ["MAVEN_OPTS", "JAVA_OPTS"];

impl SandboxSetup {
    /// Sets Java's proxy properties. Needed in a sandbox that has no name server.
    pub fn send_java_to_proxy(&mut self, engine: &Engine) -> Result<()> {
        let properties = [
            format!("http.proxyHost={ADDRESS}"),
            format!("http.proxyPort={PROXY_PORT}"),
            format!("https.proxyHost={ADDRESS}"),
            format!("https.proxyPort={PROXY_PORT}"),
            // Since 3.9, Maven ignores the properties above unless this one is set.
            "aether.connector.http.useSystemProperties=true".to_owned(),
        ];
        for name in JAVA_OPTIONS {
            let options = self.variables.entry(name.into()).or_default();
            for property in &properties {
                options.push(format!(" -D{property}"));
            }
        }
        // Any other JVM takes its defaults from a file in its installation.
        let program = engine.tools.find("java", &self.plan);
        let on_path = program.and_then(|program| Some(program.ancestors().nth(2)?.to_owned()));
        let homes = on_path.into_iter().chain(engine.env.path("JAVA_HOME"));
        let files = homes.flat_map(|home| {
            ["conf", "lib", "jre/lib"].map(|place| home.join(place).join("net.properties"))
        });
        for file in BTreeSet::from_iter(files.flat_map(|file| file.canonicalize())) {
            if let Some(own) = own::read(&file)
                .ok()
                .filter(|_| self.plan.is_visible(&file))
            {
                self.cover(&file, &[own, properties.join("\n").into()].join(&b'\n'))?;
            }
        }
        Ok(())
    }
}
