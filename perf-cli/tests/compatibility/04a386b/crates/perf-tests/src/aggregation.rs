//! Filtering, grouping and sorting.

use perf_runtime::prelude::*;

use crate::fixtures::events;

/// A statement is repeated over the substitutions that it uses, and no others.
#[perf_test(settings(max_threads = 1))]
fn range_filter(t: &mut Test, #[values(10, 50)] x: Subst<u32>, #[values(60, 80)] y: Subst<u32>) {
    t.create(sql!("CREATE TABLE tab (col UInt64) ENGINE = MergeTree ORDER BY tuple()"));
    t.fill(sql!("INSERT INTO tab SELECT number % 100 FROM numbers(18000000)"));
    t.fill(sql!("OPTIMIZE TABLE tab FINAL"));
    t.query(sql!("SELECT sum(col) FROM tab WHERE col BETWEEN {x} AND {y}")); // 4 queries
    t.query(sql!("SELECT sum(col % {x}) FROM tab")).name("modulo"); // 2 queries
    t.drop(sql!("DROP TABLE IF EXISTS tab"));
}

/// A value can be any piece of SQL. Settings that tests share can stand in a file.
#[perf_test(tags("aggregation"), settings_file = "one_thread.json")]
fn group_by(t: &mut Test, #[values("user", "page, toQuarter(day)")] key: Subst) {
    events(t, 1_000_000, "id");
    t.query(sql!("SELECT {key}, count(), sum(amount) FROM events GROUP BY {key}")).name("totals");
}

/// A query file may create what its queries read.
#[perf_test(tags("aggregation"), settings_file = "one_thread.json")]
fn top_spenders(t: &mut Test) {
    events(t, 1_000_000, "id");
    t.query_file(sql_file!("queries/top_spenders.sql", limit = 10)).expect_same_result();
}

/// A disabled query keeps its index, so the history of those after it is kept.
#[perf_test(settings(max_threads = 1))]
fn sorting(t: &mut Test) {
    t.query(sql!("SELECT number FROM numbers(400000) ORDER BY intHash64(number)")).name("whole");
    t.query(sql!("SELECT number FROM numbers(400000) ORDER BY rand()")).disabled();
    t.query(sql!("SELECT number FROM numbers(18000000) ORDER BY intHash64(number) LIMIT 10"))
        .name("top ten")
        .expect_max_peak_memory(64 << 20);
}
