//! A session's states, its ceilings, and admission under them.
