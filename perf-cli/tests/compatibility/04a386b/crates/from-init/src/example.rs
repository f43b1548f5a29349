//! Two tests to start from. Both sides are an embedded ClickHouse, unless you name others:
//!
//!     cargo test -- --reference embedded:26.5 --tested embedded:26.7

use perf_runtime::prelude::*;

/// A fixture is a plain function.
fn events(t: &mut Test, sorting_key: impl std::fmt::Display) {
    t.create(sql!(
        "CREATE TABLE events (id UInt64, user UInt32, amount UInt32)
         ENGINE = MergeTree ORDER BY {sorting_key}"
    ));
    t.fill(sql!(
        "INSERT INTO events
         SELECT number, intHash32(number) % 10000, number % 1000 FROM numbers(5000000)"
    ));
    t.fill(sql!("OPTIMIZE TABLE events FINAL"));
    t.drop(sql!("DROP TABLE IF EXISTS events"));
}

/// A statement is repeated for each value of the substitutions that it uses.
#[perf_test(settings(max_threads = 1))]
fn totals(t: &mut Test, #[values("user", "amount")] key: Subst) {
    events(t, "id");
    t.query(sql!("SELECT {key}, count(), sum(id) FROM events GROUP BY {key}"));
}

/// Is another sorting key worth it? `Sides` gives each side its own text.
#[perf_test(settings(max_threads = 1))]
fn sorting_key(t: &mut Test) {
    events(t, Sides { reference: "id", tested: "(user, id)" });
    t.query(sql!("SELECT sum(id), sum(amount) FROM events WHERE user = 42")).expect_same_result();
}
