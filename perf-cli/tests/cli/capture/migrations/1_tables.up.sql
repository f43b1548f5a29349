-- The password of the cluster is SECRET_in_a_comment.
CREATE TABLE IF NOT EXISTS clicks_new ON CLUSTER '{cluster}'
(
    id UInt64 COMMENT 'SECRET_column',
    at DateTime DEFAULT now(),
    ttl UInt8,
    page String CODEC(AES_128_GCM_SIV) TTL at + INTERVAL 1 DAY,
    card String DEFAULT encrypt('aes-128-ecb', page, 'SECRET_key_16byt'),
    level LowCardinality(UInt8),
    CONSTRAINT positive CHECK id > 0
)
ENGINE = ReplicatedReplacingMergeTree('/clickhouse/SECRET_path', '{replica}', at)
ORDER BY (ttl, id)
TTL at + INTERVAL 1 DAY TO VOLUME 'cold', at + INTERVAL 2 DAY DELETE
SETTINGS index_granularity = 4096, disk = disk(type = s3, endpoint = 'http://127.0.0.1:$PORT/', secret_access_key = 'SECRET_disk')
COMMENT 'SECRET_table';

CREATE TABLE queue (id UInt64, page String) ENGINE = Kafka
SETTINGS kafka_broker_list = '127.0.0.1:$PORT', kafka_sasl_password = 'SECRET_kafka';
CREATE TABLE prices (id UInt64, price UInt32) ENGINE = MySQL('127.0.0.1:$PORT', 'db', 'prices', 'me', 'SECRET_mysql');
CREATE TABLE archive (id UInt64) AS s3('http://127.0.0.1:$PORT/a.csv', 'key', 'SECRET_s3');
CREATE TABLE unused (id UInt64) ENGINE = SharedMergeTree ORDER BY id;
CREATE DATABASE billing ENGINE = PostgreSQL('127.0.0.1:$PORT', 'db', 'me', 'SECRET_database');
CREATE TABLE billing.prices (id UInt64, net UInt32) ENGINE = SharedMergeTree('/a', 'b') ORDER BY id;
CREATE USER app IDENTIFIED BY 'SECRET_user';
CREATE NAMED COLLECTION lake AS secret_access_key = 'SECRET_collection';
INSERT INTO prices VALUES (1, 'SECRET_row');
