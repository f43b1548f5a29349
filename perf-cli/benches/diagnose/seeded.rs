//! Makes a query from a seed, and tested settings of which one or two slow it down.

use std::collections::BTreeMap;

use itertools::Itertools;
use perf_runtime::internal::plan::Role;
use perf_runtime::internal::side::{SessionConfig, Side, SideConfig};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const HARMLESS: usize = 40;

/// A setting, a value, and the setup and query that it slows. `ROWS` stands for the data's size.
const SLOW: [[&str; 4]; 6] = [
    [
        "use_primary_key",
        "0",
        "CREATE TABLE keyed ENGINE = MergeTree ORDER BY id AS SELECT toString(number) AS id FROM numbers(ROWS);",
        "SELECT count() FROM keyed PREWHERE sipHash64(sipHash64(id)) > 0 AND id = '77'",
    ],
    [
        "use_skip_indexes",
        "0",
        "CREATE TABLE skipped (n UInt64, code String, INDEX i n TYPE minmax) ENGINE = MergeTree ORDER BY ();
         INSERT INTO skipped SELECT number, toString(number) FROM numbers(ROWS);",
        "SELECT count() FROM skipped PREWHERE sipHash64(sipHash64(code)) > 0 AND n = 77",
    ],
    [
        "optimize_use_projections",
        "0",
        "CREATE TABLE summed (k String, n UInt64, PROJECTION p (SELECT k, sum(n) GROUP BY k)) ENGINE = MergeTree ORDER BY ();
         INSERT INTO summed SELECT repeat(toString(number % 100), 9), number FROM numbers(ROWS);",
        "SELECT max(s) FROM (SELECT k, sum(n) AS s FROM summed GROUP BY k)",
    ],
    [
        "query_plan_filter_push_down",
        "0",
        "",
        "SELECT count() FROM (SELECT number % 100000 AS k, uniq(number) AS n FROM numbers(ROWS) GROUP BY k) WHERE k = 7 AND n > 0",
    ],
    [
        "join_algorithm",
        "full_sorting_merge",
        "",
        "SELECT count() FROM (SELECT intHash32(number) AS k FROM numbers(ROWS)) AS l JOIN (SELECT toUInt32(number) AS k FROM numbers(9)) AS r USING k",
    ],
    [
        "query_plan_remove_redundant_sorting",
        "0",
        "",
        "SELECT max(k) FROM (SELECT intHash64(number) AS k FROM numbers(ROWS) ORDER BY k)",
    ],
];

pub struct Case {
    pub sql: String,
    pub settings: BTreeMap<String, String>,
    /// The names of the slow settings, in order.
    pub slow: Vec<&'static str>,
}

impl Case {
    /// An odd seed has two slow settings, each of which slows its own part of the query.
    pub fn new(seed: u64, harmless: &[(String, String)]) -> Case {
        let mut random = StdRng::seed_from_u64(seed);
        let slow = SLOW.sample(&mut random, 1 + seed as usize % 2).sorted().collect_vec();
        let mut settings: BTreeMap<_, _> =
            harmless.sample(&mut random, HARMLESS).cloned().collect();
        settings.extend(slow.iter().map(|[name, value, ..]| (name.to_string(), value.to_string())));
        let sql = format!(
            "SET max_threads = 1;\n{}\n{}",
            slow.iter().map(|[_, _, setup, _]| setup).join("\n"),
            slow.iter().map(|[.., query]| query).join(" UNION ALL "),
        );
        let rows = random.random_range(200_000..500_000).to_string();
        let slow = slow.iter().map(|[name, ..]| *name).collect();
        Case { sql: sql.replace("ROWS", &rows), settings, slow }
    }
}

/// The engine's switches for features that none of the queries uses, each turned the other way.
/// Their names span the alphabet, which is the order of the search.
pub async fn harmless_settings() -> Vec<(String, String)> {
    const SWITCHES: &str = "SELECT name, if(value = '1', '0', '1') FROM system.settings \
        WHERE type = 'Bool' AND NOT is_obsolete AND alias_for = '' AND match(name, \
        's3_|azure|hdfs|iceberg|delta_lake|mysql|postgres|kafka|regexp_dict|_csv_|text_index|vector_search|hive|url') \
        ORDER BY name";
    let side = Side::start(Role::Tested, SideConfig::default()).await.expect("an engine");
    let mut session = side.session(SessionConfig::default()).await.expect("a session");
    let rows = session.rows(SWITCHES).await.expect("the settings");
    side.stop().await;
    rows.into_iter().flatten().tuples().collect()
}
