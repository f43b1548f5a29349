//! The benchmark's queries. Each one's work grows in step with `{n}`.

#[derive(Clone, Copy)]
pub struct Template {
    pub name: &'static str,
    /// How long calibration makes it.
    pub millis: u64,
    pub sql: &'static str,
}

pub const TABLE_ROWS: u64 = 16_000_000;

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

const fn query(name: &'static str, millis: u64, sql: &'static str) -> Template {
    Template { name, millis, sql }
}

/// The rules' constants were chosen on these.
#[rustfmt::skip]
pub const TUNING: &[Template] = &[
    query("hash", 25, "SELECT sum(cityHash64(number)) FROM numbers({n})"),
    query("group", 25, "SELECT number % 50000 AS k, count() FROM numbers({n}) GROUP BY k"),
    query("sort", 25, "SELECT number FROM numbers({n}) ORDER BY cityHash64(number)"),
    query("like", 25, "SELECT count() FROM numbers({n}) WHERE toString(number * 7919) LIKE '%123%'"),
    query("join", 40, "SELECT count() FROM numbers({n}) AS a JOIN numbers(20000) AS b ON a.number % 30000 = b.number SETTINGS max_threads = 1"),
    query("scan", 25, "SELECT sum(price) FROM visits WHERE id < {n} SETTINGS max_threads = 1"),
    query("urls", 25, "SELECT uniq(url) FROM visits WHERE id < {n} SETTINGS max_threads = 1"),
    query("arrays", 25, "SELECT sum(arraySum(range(number % 20))) FROM numbers({n})"),
    query("hash on threads", 25, "SELECT sum(sipHash64(number)) FROM numbers_mt({n}) SETTINGS max_block_size = 8192"),
    query("distinct on threads", 25, "SELECT uniqExact(number % 30000) FROM numbers_mt({n})"),
    query("scan on threads", 25, "SELECT count() FROM visits WHERE id < {n} AND url LIKE '%77%'"),
    query("half asleep", 40, "SELECT (SELECT sleep(0.02)), sum(intHash64(number)) FROM numbers({n})"),
];

/// The figures are reported on these.
#[rustfmt::skip]
pub const REPORT: &[Template] = &[
    query("column scan", 25, "SELECT max(price), min(at) FROM visits WHERE id < {n} SETTINGS max_threads = 1"),
    query("filtered scan", 25, "SELECT count() FROM visits WHERE id < {n} AND user % 7 = 3 AND price > 500 SETTINGS max_threads = 1"),
    query("wide scan", 25, "SELECT * FROM visits WHERE id < {n} SETTINGS max_threads = 1"),
    query("set lookup", 25, "SELECT count() FROM numbers({n}) WHERE number % 10007 IN (SELECT number * 3 FROM numbers(2000))"),
    query("float maths", 25, "SELECT sum(sin(number) * sqrt(number)) FROM numbers({n})"),
    query("decimals", 25, "SELECT sum(toDecimal128(number, 4) * 3 / 7) FROM numbers({n})"),
    query("dates", 25, "SELECT max(toStartOfMonth(addDays(at, 40))) FROM visits WHERE id < {n} SETTINGS max_threads = 1"),
    query("few groups", 25, "SELECT country, avg(price) FROM visits WHERE id < {n} GROUP BY country SETTINGS max_threads = 1"),
    query("many groups", 25, "SELECT user, count(), max(at) FROM visits WHERE id < {n} GROUP BY user SETTINGS max_threads = 1"),
    query("two keys", 25, "SELECT number % 100 AS a, intHash32(number) % 50 AS b, sum(number) FROM numbers({n}) GROUP BY a, b"),
    query("quantiles", 25, "SELECT quantilesTDigest(0.5, 0.99)(intHash32(number)) FROM numbers({n})"),
    query("sketch", 25, "SELECT uniqCombined(number * 31) FROM numbers({n})"),
    query("inner join", 25, "SELECT sum(b.number) FROM numbers({n}) AS a JOIN numbers(5000) AS b ON intHash32(a.number) % 8000 = b.number SETTINGS max_threads = 1"),
    query("string join", 25, "SELECT count() FROM visits AS v LEFT JOIN (SELECT concat('country', toString(number)) AS name FROM numbers(40)) AS c ON toString(v.country) = c.name WHERE v.id < {n} AND NOT ignore(c.name) SETTINGS max_threads = 1"),
    query("top rows", 25, "SELECT number FROM numbers({n}) ORDER BY intHash64(number) DESC LIMIT 1000"),
    query("string sort", 25, "SELECT url FROM visits WHERE id < {n} ORDER BY url SETTINGS max_threads = 1"),
    query("window", 25, "SELECT max(s) FROM (SELECT sum(number) OVER (ROWS 10 PRECEDING) AS s FROM numbers({n}))"),
    query("regexp", 25, "SELECT countIf(match(url, 'item/[0-9]+7[?]ref=[1-5]')) FROM visits WHERE id < {n} SETTINGS max_threads = 1"),
    query("url parts", 25, "SELECT sum(length(extractURLParameter(url, 'ref')) + length(path(url))) FROM visits WHERE id < {n} SETTINGS max_threads = 1"),
    query("json", 25, "SELECT sum(JSONExtractUInt(toJSONString(map('a', number, 'b', 2)), 'a')) FROM numbers({n})"),
    query("replace", 25, "SELECT sum(length(replaceAll(upper(hex(number)), 'A', 'xy'))) FROM numbers({n})"),
    query("lambdas", 25, "SELECT sum(length(arrayFilter(x -> x % 3 = 0, range(number % 30)))) FROM numbers({n})"),
    query("digest on threads", 25, "SELECT max(halfMD5(number)) FROM numbers_mt({n}) SETTINGS max_block_size = 2048"),
    query("groups on threads", 25, "SELECT intHash32(number) % 2000 AS k, sum(number) FROM numbers_mt({n}) GROUP BY k"),
    query("search on threads", 25, "SELECT countIf(position(url, '/42') > 0) FROM visits WHERE id < {n}"),
    query("join on threads", 35, "SELECT count() FROM numbers_mt({n}) AS a JOIN numbers(3000) AS b ON a.number % 4001 = b.number"),
    query("sleep, then hash", 30, "SELECT (SELECT sleep(0.015)), sum(farmHash64(number)) FROM numbers({n})"),
    query("mostly asleep", 40, "SELECT (SELECT sleep(0.03)), max(toString(number)) FROM numbers({n})"),
    query("longer sort", 80, "SELECT number FROM numbers({n}) ORDER BY intHash32(number) % 1000, number DESC"),
    query("long aggregation", 150, "SELECT number % 1000 AS k, uniq(number), argMax(number, intHash32(number)) FROM numbers({n}) GROUP BY k"),
];
