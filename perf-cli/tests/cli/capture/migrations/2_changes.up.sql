RENAME TABLE clicks_new TO clicks_local ON CLUSTER main;
ALTER TABLE clicks_local ON CLUSTER ${CLUSTER}
    ADD COLUMN country String COMMENT 'SECRET_added' AFTER page,
    MODIFY TTL at + INTERVAL 1 HOUR, at + INTERVAL 2 HOUR TO DISK 'cold',
    MODIFY SETTING storage_policy = 'tiered', min_bytes_for_wide_part = 0;
ALTER TABLE clicks_local UPDATE page = 'SECRET_update', country = '' WHERE 1;
ALTER TABLE clicks_local DROP COLUMN absent;
CREATE TABLE clicks AS clicks_local ENGINE = Distributed(main, currentDatabase(), clicks_local, rand());
CREATE TABLE both (id UInt64) ENGINE = Merge(currentDatabase(), '^(archive|prices)$');
CREATE FUNCTION doubled ON CLUSTER main AS (x) -> 2 * x;
CREATE MATERIALIZED VIEW consumer TO clicks_local AS SELECT id, page FROM queue;
CREATE MATERIALIZED VIEW pages ENGINE = ReplicatedSummingMergeTree ORDER BY page POPULATE
AS SELECT page, count() AS n FROM clicks_local GROUP BY page;
CREATE MATERIALIZED VIEW nightly REFRESH EVERY 1 SECOND (id UInt64) ENGINE = MergeTree ORDER BY id
AS SELECT id FROM url('http://127.0.0.1:$PORT/', CSV, 'id UInt64');
CREATE VIEW recent DEFINER = app SQL SECURITY DEFINER AS SELECT * FROM clicks WHERE at > now() - 3600;
CREATE VIEW partner AS SELECT * FROM remote('127.0.0.1:$PORT', db.t, 'me', 'SECRET_remote');
CREATE DICTIONARY names (id UInt64, name String EXPRESSION upper(name)) PRIMARY KEY id
SOURCE(HTTP(URL 'http://127.0.0.1:$PORT/' FORMAT 'TSV' CREDENTIALS(USER 'me' PASSWORD 'SECRET_http')))
LIFETIME(1) LAYOUT(HASHED());
CREATE DICTIONARY cheap (id UInt64, price UInt32) PRIMARY KEY id
SOURCE(CLICKHOUSE(HOST '127.0.0.1' PORT $PORT USER 'me' PASSWORD 'SECRET_source' TABLE 'prices' WHERE 'price > 0'))
LIFETIME(1) LAYOUT(HASHED());
