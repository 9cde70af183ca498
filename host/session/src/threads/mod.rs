//! Threads, and the memory that outlives a session.
