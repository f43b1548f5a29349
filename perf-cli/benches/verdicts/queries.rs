//! The benchmark's own queries. Each one's work grows in step with `{n}`.

pub const TABLE_ROWS: u64 = 12_000_000;

pub fn create_table() -> String {
    format!(
        "CREATE TABLE IF NOT EXISTS visits ENGINE = MergeTree ORDER BY id \
         SETTINGS index_granularity = 2048 AS \
         SELECT number AS id, toUInt32(intHash32(number) % 20000) AS user, \
             toDateTime(1700000000 + number * 3, 'UTC') AS at, \
             toLowCardinality(concat('country', toString(intHash32(number + 1) % 60))) AS country, \
             concat('https://shop.test/item/', toString(intHash32(number + 2) % 5000), '?ref=', \
                 toString(number % 97)) AS url, \
             intHash32(number + 3) % 100000 / 100 AS price \
         FROM numbers({TABLE_ROWS})"
    )
}

#[rustfmt::skip]
pub const TUNING_READS: &[&str] = &[
    "SELECT sum(cityHash64(number)) FROM numbers({n})",
    "SELECT number % 50000 AS k, count() FROM numbers({n}) GROUP BY k",
    "SELECT number FROM numbers({n}) ORDER BY cityHash64(number)",
    "SELECT count() FROM numbers({n}) WHERE toString(number * 7919) LIKE '%123%'",
    "SELECT count() FROM numbers({n}) AS a JOIN numbers(20000) AS b ON a.number % 30000 = b.number SETTINGS max_threads = 1",
    "SELECT sum(price) FROM visits WHERE id < {n} SETTINGS max_threads = 1",
    "SELECT uniq(url) FROM visits WHERE id < {n} SETTINGS max_threads = 1",
    "SELECT sum(arraySum(range(number % 20))) FROM numbers({n})",
    "SELECT sum(sipHash64(number)) FROM numbers_mt({n}) SETTINGS max_block_size = 8192",
    "SELECT uniqExact(number % 30000) FROM numbers_mt({n})",
    "SELECT count() FROM visits WHERE id < {n} AND url LIKE '%77%'",
    "SELECT * FROM visits WHERE id < {n} SETTINGS max_threads = 1",
    "SELECT user, count(), max(at) FROM visits WHERE id < {n} GROUP BY user SETTINGS max_threads = 1",
    "SELECT uniqCombined(number * 31) FROM numbers({n})",
];

#[rustfmt::skip]
pub const TEST_READS: &[&str] = &[
    "SELECT min(price), sum(user) FROM visits WHERE id < {n} AND at > '2023-01-01' SETTINGS max_threads = 1",
    "SELECT countIf(endsWith(url, '=5')) FROM visits WHERE id < {n} SETTINGS max_threads = 1",
    "SELECT toYYYYMMDD(at) AS day, sum(price) FROM visits WHERE id < {n} GROUP BY day SETTINGS max_threads = 1",
    "SELECT DISTINCT user % 500, country FROM visits WHERE id < {n} SETTINGS max_threads = 1",
    "SELECT user, price FROM visits WHERE id < {n} ORDER BY price DESC LIMIT 2 BY user % 50 SETTINGS max_threads = 1",
    "SELECT topK(5)(url) FROM visits WHERE id < {n} SETTINGS max_threads = 1",
    "SELECT max(length(splitByChar('/', url))) FROM visits WHERE id < {n} SETTINGS max_threads = 1",
    "SELECT corr(price, user), stddevPop(price) FROM visits WHERE id < {n} SETTINGS max_threads = 1",
    "SELECT country, user % 7 AS weekday, count() FROM visits WHERE id < {n} GROUP BY ROLLUP(country, weekday) SETTINGS max_threads = 1",
    "SELECT sum(length(base64Encode(toString(number * 977)))) FROM numbers({n})",
    "SELECT max(greatCircleDistance(number % 180, number % 90, 12.5, 41.9)) FROM numbers({n})",
    "SELECT quantileExact(0.9)(intHash32(number)) FROM numbers({n})",
    "SELECT count() FROM numbers({n}) ARRAY JOIN [number, number + 1, number + 2] AS item WHERE item % 11 = 0",
    "SELECT sum(multiIf(number % 5 = 0, 1, number % 7 = 0, 2, bitCount(number))) FROM numbers({n})",
    "SELECT max(formatDateTime(toDateTime(number, 'UTC'), '%F %T')) FROM numbers({n})",
    "SELECT count() FROM numbers({n}) AS a ANTI LEFT JOIN numbers(9000) AS b ON a.number % 10000 = b.number SETTINGS max_threads = 1",
    "SELECT sumMap([number % 16], [number]) FROM numbers({n})",
    "SELECT groupBitmap(toUInt32(number * 13 % 1000003)) FROM numbers({n})",
    "SELECT max(xxHash64(toString(number))) FROM numbers_mt({n}) SETTINGS max_block_size = 4096",
    "SELECT country, uniqHLL12(user) FROM visits WHERE id < {n} GROUP BY country",
    "SELECT avg(length(lower(url))) FROM visits WHERE id < {n}",
    "SELECT number FROM numbers_mt({n}) ORDER BY murmurHash3_64(number) LIMIT 50",
];

/// The rule for fine thresholds was chosen with `TEST_READS` in view, so it is tested on these.
#[rustfmt::skip]
pub const TEST_FINE_READS: &[&str] = &[
    "SELECT argMax(url, price), anyLast(country) FROM visits WHERE id < {n} SETTINGS max_threads = 1",
    "SELECT sum(position(url, 'ref=4')) FROM visits WHERE id < {n} SETTINGS max_threads = 1",
    "SELECT toStartOfHour(at) AS hour, avg(price) FROM visits WHERE id < {n} GROUP BY hour SETTINGS max_threads = 1",
    "SELECT count() FROM visits WHERE id < {n} AND user IN (SELECT number * 3 FROM numbers(2000)) SETTINGS max_threads = 1",
    "SELECT max(extractURLParameter(url, 'ref')) FROM visits WHERE id < {n} SETTINGS max_threads = 1",
    "SELECT country, quantileTDigest(0.5)(price) FROM visits WHERE id < {n} GROUP BY country SETTINGS max_threads = 1",
    "SELECT entropy(user) FROM visits WHERE id < {n} SETTINGS max_threads = 1",
    "SELECT id, sum(price) OVER (ORDER BY id ROWS 5 PRECEDING) FROM visits WHERE id < {n} SETTINGS max_threads = 1",
    "SELECT sum(JSONExtractInt(concat('[', toString(number), ']'), 1)) FROM numbers({n})",
    "SELECT max(IPv4NumToString(intHash32(number))) FROM numbers({n})",
    "SELECT sum(arrayMax(arrayMap(x -> x * number % 17, [1, 2, 3, 4]))) FROM numbers({n})",
    "SELECT sum(toDecimal64(number, 4) / 7) FROM numbers({n})",
    "SELECT sum(gcd(number + 1, 360360)) FROM numbers({n})",
    "SELECT groupUniqArray(number % 300) FROM numbers({n})",
    "SELECT max(CRC32(reverse(toString(number)))) FROM numbers_mt({n}) SETTINGS max_block_size = 4096",
    "SELECT user % 10 AS digit, max(replaceOne(url, 'item', 'part')) FROM visits WHERE id < {n} GROUP BY digit",
];

/// A table, as what follows its name in `CREATE TABLE`, and what an INSERT selects for it.
pub type Write = (&'static str, &'static str);

#[rustfmt::skip]
pub const TUNING_WRITES: &[Write] = &[
    ("(id UInt64, user UInt32) ENGINE = MergeTree ORDER BY (user, id)", "number, rand() % 1000"),
    ("(id UInt64, text String) ENGINE = MergeTree ORDER BY id", "rand64(), toString(rand())"),
    ("(id UInt64, total UInt64) ENGINE = SummingMergeTree ORDER BY id", "rand64(), number"),
];

#[rustfmt::skip]
pub const TEST_WRITES: &[Write] = &[
    ("(id UInt32, at DateTime, price Float64) ENGINE = MergeTree ORDER BY (id, at)", "rand() % 5000, toDateTime(rand(1)), rand(2) / 100"),
    ("(id UInt64, kind LowCardinality(String)) ENGINE = MergeTree ORDER BY (kind, id)", "rand64(), toString(number % 40)"),
    ("(id UInt64, version UInt32) ENGINE = ReplacingMergeTree(version) ORDER BY id", "rand64(), number"),
    ("(id UInt64, tags Array(UInt16)) ENGINE = MergeTree ORDER BY id", "rand64(), range(number % 6)"),
    ("(id UInt64, note String CODEC(ZSTD)) ENGINE = MergeTree ORDER BY id", "rand64(), hex(rand())"),
    ("(id UInt64, score Nullable(Int32)) ENGINE = MergeTree ORDER BY id", "rand64(), nullIf(rand() % 9, 0)"),
];

/// Each uses two threads where `{threads}` allows it, and has `{n}` rows on one.
#[rustfmt::skip]
pub const TUNING_THREADED: &[&str] = &[
    "SELECT sum(sipHash64(number)) FROM numbers_mt({n}) SETTINGS max_block_size = 8192, max_threads = {threads}",
    "SELECT uniqExact(number % 30000) FROM numbers_mt({n}) SETTINGS max_threads = {threads}",
];

#[rustfmt::skip]
pub const TEST_THREADED: &[&str] = &[
    "SELECT max(MD5(toString(number))) FROM numbers_mt({n}) SETTINGS max_block_size = 2048, max_threads = {threads}",
    "SELECT sum(exp(number % 13) * log(number + 1)) FROM numbers_mt({n}) SETTINGS max_threads = {threads}",
    "SELECT countIf(match(url, '[0-9]{3}7')) FROM visits WHERE id < {n} SETTINGS max_threads = {threads}",
    "SELECT user % 100 AS part, median(price) FROM visits WHERE id < {n} GROUP BY part SETTINGS max_threads = {threads}",
];
