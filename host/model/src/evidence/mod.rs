//! A delegation's evidence, its budget and its trailer.
