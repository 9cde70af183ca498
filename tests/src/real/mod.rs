//! The real agent CLIs, cut off from everything but the mock.

mod cli;
mod https;
mod offline;
mod tmux;

use std::ops::{Deref, DerefMut};

pub use cli::{Cli, KEY};
pub use https::HttpsProxy;
pub use offline::{go_offline, offline};
pub use tmux::Tmux;

use crate::World;
use crate::mock::Mock;

/// A [`World`] with real CLIs, each set up to use the mock as its user would set up a gateway.
pub struct RealWorld {
    pub mock: Mock,
    world: World,
}

impl RealWorld {
    /// Only inside [`offline`].
    pub fn new(clis: &[Cli]) -> Self {
        let mut real = Self::logged_out(clis);
        for cli in clis {
            cli.use_key(&mut real.world, &real.mock.url);
        }
        real
    }

    /// The CLIs are installed, and have never been set up.
    pub fn logged_out(clis: &[Cli]) -> Self {
        offline::assert_offline();
        let mock = Mock::start();
        let mut world = World::empty();
        // What a CLI sends to its vendor by default also ends at the mock, which refuses it.
        world.set("HTTP_PROXY", &mock.url);
        world.set("HTTPS_PROXY", &mock.url);
        world.set("NO_PROXY", "127.0.0.1,localhost");
        world.lend("node");
        for cli in clis {
            cli.install(&world);
        }
        world.write("README.md", "example\n");
        world
            .sh("git init -q -b main && git add -A && git commit -q -m start")
            .ok();
        Self { mock, world }
    }
}

impl Deref for RealWorld {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for RealWorld {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}
