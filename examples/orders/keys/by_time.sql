CREATE TABLE orders (customer UInt32, product UInt16, at DateTime('UTC'), cents UInt32)
ENGINE = MergeTree ORDER BY at;
