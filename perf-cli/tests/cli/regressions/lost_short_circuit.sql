-- Under an older compatibility, 26.7 no longer sees that a filter is always false, and aggregates a joined table for nothing (ClickHouse issue 121007).
SET compatibility = '25.12', max_threads = 1;
CREATE TABLE parcels (id UInt64) ENGINE = MergeTree ORDER BY id;
CREATE TABLE scans (parcel UInt64, at UInt32, state String) ENGINE = MergeTree ORDER BY at;
INSERT INTO parcels SELECT number FROM numbers(1000);
INSERT INTO scans SELECT number % 400000, number, ['packed', 'sent', 'lost'][number % 3 + 1] FROM numbers(800000);
SELECT count() FROM parcels LEFT JOIN (SELECT parcel, argMax(state, at) AS latest FROM scans GROUP BY parcel) AS s ON s.parcel = parcels.id WHERE latest = 'sent' AND latest = 'lost';
DROP TABLE parcels;
DROP TABLE scans;
