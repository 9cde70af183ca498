//! The real agent CLIs, cut off from everything but the mock.
