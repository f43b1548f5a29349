//! Joins.

use perf_runtime::prelude::*;

use crate::fixtures::{events, users};

/// Fixtures combine, and ordinary Rust declares queries in a loop.
#[perf_test(tags("joins"), settings(max_threads = 1, join_algorithm = "hash"))]
fn hash_join(t: &mut Test) {
    events(t, 1_200_000, "id");
    users(t);
    for kind in ["INNER", "LEFT ANY"] {
        t.query(sql!("SELECT sum(country) FROM events {kind} JOIN users USING user"))
            .name(kind.to_lowercase())
            .expect_same_result();
    }
}
