//! The engines that one process has opened.
