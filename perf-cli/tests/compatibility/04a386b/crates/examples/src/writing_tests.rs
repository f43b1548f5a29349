mod example_1 {
    use perf_runtime::prelude::*;

    #[perf_test(settings(max_threads = 1))]
    fn range_filter(t: &mut Test, #[values(10, 50)] x: Subst<u32>, #[values(60, 80)] y: Subst<u32>) {
        t.create(sql!("CREATE TABLE tab (col UInt64) ENGINE = MergeTree ORDER BY col"));
        t.fill(sql!("INSERT INTO tab SELECT number % 100 FROM numbers(10000000)"));
        t.query(sql!("SELECT sum(col) FROM tab WHERE col BETWEEN {x} AND {y}")); // 4 queries
        t.query(sql!("SELECT sum(col % {x}) FROM tab")).name("modulo"); // 2 queries
        t.drop(sql!("DROP TABLE IF EXISTS tab"));
    }
}

mod example_2 {
    use perf_runtime::prelude::*;

    #[perf_test]
    fn hashes(t: &mut Test, #[values("UInt32", "UInt64")] r#type: Subst) {
        let rows = t.subst("rows", (6..8).map(|power| 10u64.pow(power))); // computed values
        let half = rows.map(|rows| rows / 2); // changes together with `rows`
        let sums = ["cityHash64", "sipHash64"].map(|hash| sql!("sum({hash}(to{type}(number)))"));
        t.query(sql!("SELECT {} FROM numbers({half}, {rows})", sums.join(", "))); // 4 queries
    }
}

mod example_3 {
    use perf_runtime::prelude::*;

    fn events(t: &mut Test, key: impl std::fmt::Display) {
        t.create(sql!("CREATE TABLE events (id UInt64, user UInt32) ENGINE = MergeTree ORDER BY {key}"));
        t.fill(sql!("INSERT INTO events SELECT number, number % 1000 FROM numbers(10000000)"));
        t.drop(sql!("DROP TABLE IF EXISTS events"));
    }

    #[perf_test(name = "manual_key")]
    fn sorting_key(t: &mut Test) {
        events(t, Sides { reference: "id", tested: "(user, id)" });
        t.query(sql!("SELECT sum(id) FROM events WHERE user = 7"))
            .expect_same_result()
            .expect_speedup(2.0);
    }
}

mod example_4 {
    use perf_runtime::prelude::*;

    #[perf_test]
    fn export(t: &mut Test) {
        t.shell(r#"$CLICKHOUSE_CLIENT --query "SELECT * FROM numbers(1000000) FORMAT CSV" | gzip"#);
    }
}
