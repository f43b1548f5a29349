-- With --reference embedded:26.7 --tested embedded:26.5, the tested side reads a whole Map again for each key in the filter (ClickHouse issue 107912).
SET max_threads = 1;
CREATE TABLE pods (id UInt32, labels Map(String, String)) ENGINE = MergeTree ORDER BY id SETTINGS min_bytes_for_wide_part = 0;
INSERT INTO pods SELECT number, mapFromArrays(arrayMap(i -> concat('l', toString(i)), range(24)), arrayMap(i -> toString(number % 100 + i), range(24))) FROM numbers(25000);
SELECT count() FROM pods WHERE labels['l0'] != 'off' AND labels['l1'] != 'off' AND labels['l2'] != 'off' AND labels['l3'] != 'off' AND labels['l4'] != 'off' AND labels['l5'] != 'off' AND labels['l6'] != 'off' AND labels['l7'] != 'off' AND labels['l8'] != 'off' AND labels['l9'] != 'off' AND labels['l10'] != 'off' AND labels['l11'] != 'off' AND labels['l12'] != 'off' AND labels['l13'] != 'off' AND labels['l14'] != 'off' AND labels['l15'] != 'off' AND labels['l16'] != 'off' AND labels['l17'] != 'off' AND labels['l18'] != 'off' AND labels['l19'] != 'off' AND labels['l20'] != 'off' AND labels['l21'] != 'off' AND labels['l22'] != 'off' AND labels['l23'] != 'off';
DROP TABLE pods;
