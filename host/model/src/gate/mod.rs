//! The gate's verdicts and the rules that give them.
