//! Verdict rules, as pure functions of samples.
