-- ClickHouse 26.7 builds this join's hash table from the large table.
CREATE TABLE sales (id Int32, buyer Int32, cents Int64) ENGINE = MergeTree ORDER BY id;
CREATE TABLE buyers (buyer Int32, town Int32) ENGINE = MergeTree ORDER BY buyer;
CREATE TABLE towns (town Int32, label String) ENGINE = MergeTree ORDER BY town;
INSERT INTO sales SELECT number, intDiv(number, 500), number % 700 FROM numbers(3000000);
INSERT INTO buyers SELECT number, number % 3 FROM numbers(60000);
INSERT INTO towns VALUES (0, 'north'), (1, 'south'), (2, 'east');

-- chperf: name sales in a town
SELECT sum(cents) FROM sales
JOIN (SELECT * FROM buyers JOIN towns ON buyers.town = towns.town WHERE label = 'nowhere') AS b
ON b.buyer = sales.buyer;
