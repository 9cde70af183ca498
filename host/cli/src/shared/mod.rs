//! What several commands need.

pub mod background;
pub mod confirm;
pub mod goal;
pub mod interrupt;
pub mod pool;
pub mod presets;
pub mod project;
pub mod pull_request;
pub mod routing;
pub mod table;
pub mod time_limits;
