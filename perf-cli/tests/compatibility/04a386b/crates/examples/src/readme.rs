mod example_1 {
    use perf_runtime::prelude::*;

    #[perf_test(settings(max_threads = 1))]
    fn hashing(t: &mut Test) {
        t.query(sql!("SELECT sum(sipHash64(number)) FROM numbers(1100000)"));
    }
}

mod example_2 {
    use perf_runtime::prelude::*;

    #[perf_test(name = "readme_key")]
    fn sorting_key(t: &mut Test) {
        let key = Sides { reference: "id", tested: "(user, id)" };
        t.create(sql!("CREATE TABLE events (id UInt64, user UInt32) ENGINE = MergeTree ORDER BY {key}"));
        t.fill(sql!("INSERT INTO events SELECT number, number % 1000 FROM numbers(10000000)"));
        t.query(sql!("SELECT sum(id) FROM events WHERE user = 7")).expect_same_result();
        t.drop(sql!("DROP TABLE IF EXISTS events"));
    }
}
