//! Tables that several tests use. A fixture is a plain function.

use std::fmt::Display;

use perf_runtime::prelude::*;

const USERS: u64 = 100_000;

/// `events (id, user, day, amount, page)`, in one part, so that no merge runs beside the queries.
pub fn events(t: &mut Test, rows: u64, sorting_key: impl Display) {
    t.create(sql!(
        "CREATE TABLE events (id UInt64, user UInt32, day Date, amount UInt32, page String)
         ENGINE = MergeTree ORDER BY {sorting_key}"
    ));
    t.fill(sql!(
        "INSERT INTO events
         SELECT number, intHash32(number) % {USERS}, toDate('2024-01-01') + number % 366,
                intHash64(number) % 1000, concat('/item/', toString(number % 5000))
         FROM numbers({rows})
         SETTINGS max_block_size = {rows}, max_threads = 1"
    ));
    t.drop(sql!("DROP TABLE IF EXISTS events"));
}

/// `users (user, country)`, with a row for each user of [`events`].
pub fn users(t: &mut Test) {
    t.create(sql!("CREATE TABLE users (user UInt32, country UInt8) ENGINE = Memory"));
    t.fill(sql!("INSERT INTO users SELECT number, number % 200 FROM numbers({USERS})"));
    t.drop(sql!("DROP TABLE IF EXISTS users"));
}
