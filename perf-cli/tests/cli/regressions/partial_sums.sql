-- With --compare-results, 26.7 returns a sum of only some of a group's rows, as it stops in-order aggregation at the LIMIT (ClickHouse issue 116849).
SET optimize_aggregation_in_order = 1, max_threads = 1;
CREATE TABLE stock (depot UInt16, item UInt32, units UInt32) ENGINE = MergeTree ORDER BY (depot, item) SETTINGS max_bytes_to_merge_at_max_space_in_pool = 0;
-- Every item has 100 units in all, so the right answer is the same whichever items the LIMIT keeps.
INSERT INTO stock SELECT 7, number, if(number < 5, 100, 60) FROM numbers(50);
INSERT INTO stock SELECT 7, number, 40 FROM numbers(5, 45);
SELECT depot, sum(units) FROM stock GROUP BY depot, item ORDER BY depot LIMIT 5;
DROP TABLE stock;
