mod example_1 {
    //! Converted from `range_filter.xml`.

    use perf_runtime::prelude::*;

    /// Range filters on a sorted key.
    #[perf_test(name = "from_xml", max_ignored_relative_change = 0.2, settings(max_threads = 1))]
    fn range_filter(t: &mut Test, #[values(10, 50)] limit: Subst<u64>) {
        t.create(sql!(
            "CREATE TABLE tab (col UInt64)
            ENGINE = MergeTree ORDER BY col"
        ));
        t.fill(sql!("INSERT INTO tab SELECT number % 100 FROM numbers(10000000)"));

        // Reads only a part of the key.
        t.query(sql!("SELECT sum(col) FROM tab WHERE col < {limit}"));

        t.drop(sql!("DROP TABLE IF EXISTS tab"));
    }
}
