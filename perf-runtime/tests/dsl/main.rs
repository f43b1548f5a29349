//! `#[perf_test]` as a user's crate sees it.

#![deny(warnings)]
#![forbid(unsafe_code)]

use perf_runtime::internal::dsl::declared;
use perf_runtime::prelude::*;
use serde_json::{Value, json};

fn plan(name: &str) -> Value {
    let test = declared().into_iter().find(|test| test.name == name).expect("a registered test");
    serde_json::from_str(&test.plan().unwrap().to_json()).unwrap()
}

fn queries(name: &str) -> Vec<String> {
    let text = |query: &Value| query["sql"][0].as_str().unwrap().to_owned();
    plan(name)["queries"].as_array().unwrap().iter().map(text).collect()
}

#[perf_test(dataset = "hits:2_000")]
fn on_hits(t: &mut Test) {
    t.query(sql!("SELECT count() FROM test.hits"));
}

#[perf_test(dataset = "visits")]
fn unknown_dataset(t: &mut Test) {
    on_hits(t);
}

#[test]
fn a_dataset_reaches_the_plan_or_is_refused() {
    assert_eq!(plan("on_hits")["dataset"], "hits:2000");
    let unknown = declared().into_iter().find(|test| test.name == "unknown_dataset").unwrap();
    assert!(unknown.plan().unwrap_err().to_string().contains("there is no dataset `visits`"));
}

#[perf_test(
    name = "Every-option",
    long,
    tags("a b", joins),
    settings(max_threads = 1, ratio = 1.0, big = 1e9, low = -1_000, on = true, "a.b" = "x", type = 0),
    settings_file = "files/settings.json",
    requires(s3, s3_read_dataset, s3_public_data, s3_catalog, arrow_flight, keeper, table = "hits"),
    max_ignored_relative_change = 0.2,
    max_query_seconds = 1.5,
    run_all_queries,
    profile_all_queries,
    keep_merges_running,
    no_diagnose,
    without_iceberg,
)]
fn every_option(t: &mut Test) {
    t.set("on", 2);
    t.param("id", 7);
    t.enable_failpoint("slow");
    t.disable_failpoint("fast");
    t.create(sql!("CREATE t")).do_not_check_in_pr(12);
    t.fill(sql!("INSERT {}", Sides { reference: 1, tested: 2 }));
    t.query(sql!("SELECT {{id:UInt8}}")).name("q").expect_same_result().expect_speedup(2.0);
    t.drop(sql!("DROP t"));
}

#[test]
fn every_option_reaches_the_plan() {
    let expected = json!({
        "name": "Every-option",
        "long": true,
        "tags": ["a b", "joins"],
        "settings": {
            "max_threads": "1", "ratio": "1.0", "big": "1e9", "low": "-1000", "on": "2",
            "a.b": "x", "type": "0", "join_use_nulls": "1",
        },
        "parameters": {"id": "7"},
        "requires": [
            "s3", "s3_read_dataset", "s3_public_data", "s3_catalog", "arrow_flight", "keeper",
            {"table": "hits"},
        ],
        "failpoints": [{"name": "slow", "action": "enable"}, {"name": "fast", "action": "disable"}],
        "max_ignored_relative_change": 0.2,
        "max_query_seconds": 1.5,
        "run_all_queries": true,
        "profile_all_queries": true,
        "keep_merges_running": true,
        "no_diagnose": true,
        "without_iceberg": true,
        "setup": ["CREATE t", "INSERT 2"],
        "reference_setup": ["CREATE t", "INSERT 1"],
        "do_not_check_in_pr": {"0": 12},
        "queries": [{
            "sql": ["SELECT {id:UInt8}"],
            "name": "q",
            "expect": [{"same_result": true}, {"speedup": 2.0}],
        }],
        "teardown": ["DROP t"],
    });
    assert_eq!(plan("Every-option"), expected);
}

#[perf_test]
fn r#if(
    recorder: &mut Test,
    #[values("x", "y")] r#type: Subst,
    #[values(1.0, 1e9, -2.50)]
    #[name = "a-b"]
    z: Subst<f64>,
    #[values(0)] _unused: Subst<u8>,
) {
    recorder.query(sql!("{type} {z}"));
}

#[test]
fn odd_names_sort_as_declared_and_numbers_keep_their_spelling() {
    assert_eq!(queries("if"), ["x 1.0", "y 1.0", "x 1e9", "y 1e9", "x -2.50", "y -2.50"]);
}

mod unused_module {
    use perf_runtime::prelude::*;

    #[perf_test]
    fn from_a_file(t: &mut Test, #[values("a", "b")] r#type: Subst<&str>) {
        t.query_file(sql_file!("files/view.sql", r#type, limit = 2 + 3));
    }
}

#[test]
fn a_query_file_takes_its_placeholders_from_the_call() {
    assert_eq!(queries("from_a_file"), ["SELECT a FROM v LIMIT 5", "SELECT b FROM v LIMIT 5"]);
    assert_eq!(plan("from_a_file")["setup"], json!(["CREATE VIEW v AS SELECT '{}'"]));
}

macro_rules! family {
    ($name:ident, $title:expr, $recorder:ty, $handle:ty, $($value:expr),*) => {
        #[perf_test(name = $title)]
        fn $name(t: $recorder, #[values($($value),*)] handle0: $handle) {
            t.query(sql!("{}", handle0));
        }
    };
}

family!(generated, "from a macro", &mut Test, Subst<f32>, 1.0, -2.0);

#[test]
fn a_macro_can_declare_tests() {
    assert_eq!(queries("from a macro"), ["1.0", "-2.0"]);
}
