//! The `main` of a test crate, and what it shares with `chperf run`.
