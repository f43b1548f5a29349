//! A mutation, timed from outside until it has finished.

use perf_runtime::prelude::*;

use super::{sales, scaled};

/// Each run rewrites one column of every row, and leaves as much to do for the next.
#[perf_test(long, max_ignored_relative_change = 0.3, max_query_seconds = 300)]
fn mutation(t: &mut Test) {
    let sales = sales(t, scaled(20_000_000));
    t.shell(format!(
        r#"$CLICKHOUSE_CLIENT --mutations_sync 2 --query "ALTER TABLE {sales} UPDATE cents = cents + 1 WHERE 1""#
    ))
    .name("update");
}
