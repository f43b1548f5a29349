//! One engine, two schemas: is the change worth it?

use perf_runtime::prelude::*;

use crate::fixtures::events;

/// `Sides` gives each side its own text, and expectations say what the change must bring.
#[perf_test(settings(max_threads = 1))]
fn sorting_key(t: &mut Test) {
    events(t, 3_000_000, Sides { reference: "id", tested: "(user, id)" });
    t.query(sql!("SELECT sum(id), max(page) FROM events WHERE user < 100"))
        .name("a few users")
        .expect_same_result()
        .expect_speedup(2.0)
        .expect_max_rows_read_ratio(0.1);
}
