//! The only way out of a closed network.
