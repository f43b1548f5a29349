CREATE TABLE totals ENGINE = MergeTree ORDER BY total AS SELECT sum(id) AS total FROM events;
-- chperf: name below
SELECT count() FROM events WHERE id < {limit:UInt32};
SELECT throwIf(total != 499500) FROM totals;
DROP TABLE totals;
