//! What a `#[perf_test]` body records with.
