//! What several commands need.

pub mod confirm;
pub mod goal;
pub mod presets;
pub mod project;
pub mod routing;
pub mod table;
