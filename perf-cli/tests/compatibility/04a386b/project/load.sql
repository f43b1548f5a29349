CREATE TABLE events (id UInt64) ENGINE = MergeTree ORDER BY id;
INSERT INTO events SELECT number FROM numbers(1000);
