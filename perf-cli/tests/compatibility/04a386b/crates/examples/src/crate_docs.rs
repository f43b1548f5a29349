mod example_1 {
    use perf_runtime::prelude::*;

    #[perf_test(settings(max_threads = 1))]
    fn sum(t: &mut Test) {
        t.create(sql!("CREATE TABLE tab (col UInt64) ENGINE = MergeTree ORDER BY col"));
        t.fill(sql!("INSERT INTO tab SELECT number FROM numbers(10000000)"));
        t.query(sql!("SELECT sum(col) FROM tab"));
        t.drop(sql!("DROP TABLE IF EXISTS tab"));
    }
}

mod example_2 {
    use perf_runtime::prelude::*;
    #[perf_test]
    fn ranges(t: &mut Test, #[values(10, 50)] x: Subst<u32>, #[values(60, 80)] y: Subst<u32>) {
        let rows = sql!("numbers(10000000)");
        t.query(sql!("SELECT count() FROM {rows} WHERE number BETWEEN {x} AND {y}")); // 4 queries
        t.query(sql!("SELECT sum(number % {x}) FROM {rows}")).name("modulo"); // 2 queries
    }
}

mod example_3 {
    use perf_runtime::prelude::*;
    fn events(t: &mut Test, key: Sides<&str>) {
        t.create(sql!("CREATE TABLE events (id UInt64, user UInt32) ENGINE = MergeTree ORDER BY {key}"));
        t.fill(sql!("INSERT INTO events SELECT number, number % 1000 FROM numbers(10000000)"));
        t.drop(sql!("DROP TABLE IF EXISTS events"));
    }

    #[perf_test]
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
    fn insert(t: &mut Test) {
        t.create(sql!("CREATE TABLE sink (id UInt64) ENGINE = MergeTree ORDER BY id"));
        t.query(sql!("INSERT INTO sink SELECT number FROM numbers(1000000)"))
            .reset(sql!("TRUNCATE TABLE sink"));
        t.drop(sql!("DROP TABLE IF EXISTS sink"));
    }
}

mod example_5 {
    use perf_runtime::prelude::*;
    #[perf_test]
    fn mostly_reads(t: &mut Test, #[values(1, 4)] threads: Subst<u32>) {
        let file = "recordcount=1000\noperationcount=1000\nreadproportion=0.95";
        t.workload(Properties::from_text(file).set("threadcount", threads));
    }
}

mod example_6 {
    use perf_runtime::prelude::*;
    #[perf_test]
    fn halves(t: &mut Test, #[values(1000, 2000)] rows: Subst<u64>) {
        let half = rows.map(|rows| rows / 2);
        t.query(sql!("SELECT * FROM numbers({rows}) LIMIT {half}")); // 2 queries
    }
}

mod example_7 {
    use perf_runtime::prelude::*;

    #[perf_test]
    fn fragments(t: &mut Test) {
        let sums = ["a", "b"].map(|column| sql!("sum({column})")).join(", ");
        assert_eq!(sql!("SELECT {sums}, '{{}}'").to_string(), "SELECT sum(a), sum(b), '{}'");
        t.query(sql!("SELECT {sums}"));
    }
}

#[allow(dead_code)]
mod example_8 {
    fn main() -> std::process::ExitCode {
        perf_runtime::ycsb_main()
    }
}
