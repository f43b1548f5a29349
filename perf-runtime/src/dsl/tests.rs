use std::time::Duration;

use super::*;
use crate::plan::{Body, Expectation, Limit, Plan, Problems, Role, Sides};
use crate::sql;

fn entry(name: &'static str, line: u32, body: fn(&mut Test)) -> &'static Entry {
    let header = Header::default;
    Box::leak(Box::new(Entry { name, long: false, file: "a.rs", line, header, body }))
}

fn record(body: fn(&mut Test)) -> Result<Plan, Problems> {
    registry::sorted([entry("t", 1, body)])[0].plan()
}

fn texts(role: Role, body: fn(&mut Test)) -> Vec<String> {
    record(body).unwrap().queries.iter().map(|query| query.text(role)).collect()
}

#[track_caller]
fn assert_refused(expected: &str, body: fn(&mut Test)) {
    let message = record(body).unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
    assert!(message.contains(".rs:"), "no origin in: {message}");
}

#[test]
fn a_template_expands_over_only_the_names_it_uses() {
    let queries = texts(Role::Tested, |t| {
        let (b, a) = (t.subst("b", [1, 2]), t.subst("a-z", ["x ", "{y}"]));
        t.query(sql!(" {b}{a}{b} "));
        t.query(sql!("{a}"));
    });
    assert_eq!(queries, ["1x 1", "2x 2", "1{y}1", "2{y}2", "x", "{y}"]);
}

#[test]
fn mapped_values_move_together_and_keep_their_labels() {
    let plan = record(|t| {
        let rows = t.subst("rows", [10, 20]);
        t.query(sql!("{rows} {}", rows.map(|rows| rows / 2)));
    });
    let queries = plan.unwrap().queries;
    assert_eq!(queries.iter().map(|q| q.text(Role::Tested)).collect::<Vec<_>>(), ["10 5", "20 10"]);
    assert_eq!(queries[1].values, [("rows".into(), "20".into())].into());
}

#[test]
fn a_substitution_on_one_side_repeats_the_query_on_both() {
    let body = |t: &mut Test| {
        let x = t.subst("x", [1, 2]);
        let filter = Sides { reference: sql!("all"), tested: sql!("x = {x}") };
        t.query(sql!("{}", [sql!("a"), sql!("{filter}")].join(", ")));
    };
    assert_eq!(texts(Role::Reference, body), ["a, all", "a, all"]);
    assert_eq!(texts(Role::Tested, body), ["a, x = 1", "a, x = 2"]);
}

#[test]
fn values_may_hold_markers() {
    let plan = record(|t| {
        let n = t.subst("n", [1, 2]);
        let key = t.subst("key", [Sides { reference: sql!("id"), tested: sql!("id % {n}") }]);
        t.query(sql!("{key}"));
    });
    let query = &plan.unwrap().queries[1];
    assert_eq!(query.text(Role::Tested), "id % 2");
    assert_eq!(query.values["key"], "id → id % {n}");
}

#[test]
fn a_query_file_is_split_before_it_is_expanded() {
    let plan = record(|t| {
        let x = t.subst("x", ["';", "DROP"]);
        t.query_file(sql!("CREATE v; {x} a; SELECT {x}; DROP v;"));
        t.query_file(sql!("CREATE w; SELECT 3; DROP w")).disabled();
        t.create(sql!("CREATE t"));
        t.drop(sql!("DROP t"));
    });
    let json: serde_json::Value = serde_json::from_str(&plan.unwrap().to_json()).unwrap();
    assert_eq!(json["setup"], serde_json::json!(["CREATE t", "CREATE v"]));
    assert_eq!(json["teardown"], serde_json::json!(["DROP t", "DROP v"]));
    assert_eq!(json["queries"][0]["sql"], serde_json::json!(["'; a", "SELECT ';"]));
    assert_eq!(json["queries"][1]["sql"], serde_json::json!(["DROP a", "SELECT DROP"]));
    assert_eq!(json["queries"][2]["disabled"], true);
}

#[test]
fn each_expansion_has_its_reset_and_expectations() {
    let plan = record(|t| {
        let table = t.subst("table", ["a", "b"]);
        t.query(sql!("INSERT INTO {table}"))
            .reset(sql!("TRUNCATE {table}"))
            .expect_max_time(Duration::from_secs(1))
            .expect_max_time_ratio(2.0)
            .expect_max_rows_read(5)
            .expect_max_peak_memory_ratio(1.5);
    });
    let query = &plan.unwrap().queries[1];
    assert_eq!(query.reset, [Sides::both("TRUNCATE b".to_owned())]);
    let expected = [
        Expectation::MaxTime(Duration::from_secs(1)),
        Expectation::Speedup(0.5),
        Expectation::MaxRowsRead(Limit::Absolute(5)),
        Expectation::MaxPeakMemory(Limit::TimesReference(1.5)),
    ];
    assert_eq!(query.expectations, expected);
}

#[test]
fn a_workload_varies_by_substitution_and_by_side() {
    let plan = record(|t| {
        let threads = t.subst("threads", [1, 4]);
        let file = Properties::from_text("\u{feff}# é\r\ntable = café\r\nthreadcount=9\r\n");
        let records = Sides { reference: 10, tested: 20 };
        t.workload(file.set("threadcount", threads).set("recordcount", records));
    });
    let queries = plan.unwrap().queries;
    assert!(matches!(queries[1].body, Body::Workload(_)));
    assert_eq!(queries[0].text(Role::Reference), "recordcount=10\ntable=café\nthreadcount=1");
    assert_eq!(queries[1].text(Role::Tested), "recordcount=20\ntable=café\nthreadcount=4");
}

#[test]
fn an_altered_marker_is_refused() {
    let marker = Sides { reference: "left", tested: "right" }.to_string();
    let half = marker.len() / 2;
    let altered = [
        marker.to_uppercase(),
        marker.to_lowercase(),
        marker[..half].to_owned(),
        marker[half..].to_owned(),
        format!("{}AAAA{}", &marker[..half], &marker[half + 4..]),
    ];
    for text in altered {
        assert!(template::Template::parse(&text).is_err(), "{text}");
    }
    assert_refused("no width", |t| _ = t.query(sql!("{:>5}", Sides::both(1))));
}

#[test]
fn markers_are_refused_where_nothing_expands_them() {
    const VARYING: Sides<u8> = Sides { reference: 1, tested: 2 };
    assert_refused("a shell script cannot", |t| _ = t.shell(format!("echo {VARYING}")));
    assert_refused("a setting cannot", |t| t.set("max_threads", VARYING));
    assert_refused("a parameter cannot", |t| t.param("id", VARYING));
    assert_refused("a query's name cannot", |t| _ = t.query(sql!("1")).name(VARYING.to_string()));
    assert_refused("a property's name cannot", |t| {
        t.workload(Properties::new().set(&VARYING.to_string(), 1));
    });
    assert_refused("which its query does not", |t| {
        let x = t.subst("x", [1]);
        t.query(sql!("1")).reset(sql!("{x}"));
    });
}

#[test]
fn substitutions_need_values_and_names_of_their_own() {
    assert_refused("has no values", |t| _ = t.subst("x", 0..0));
    assert_refused("two substitutions are named `x`", |t| {
        _ = (t.subst("x", [1]), t.subst("x", [2]));
    });
    assert_refused("101 of `a` × 100 of `b`", |t| {
        let (a, b) = (t.subst("a", 0..101), t.subst("b", 0..100));
        t.query(sql!("{a} {b}"));
    });
}

#[test]
fn the_plan_is_validated() {
    assert_refused("a.rs:1: the test has no query", |_| {});
    assert_refused("above zero", |t| _ = t.create(sql!("CREATE t")).do_not_check_in_pr(0));
    assert_refused("in a test with a shell query", |t| {
        t.create(sql!("CREATE t")).do_not_check_in_pr(7);
        t.shell("true");
    });
}

#[test]
fn a_panic_is_that_tests_error() {
    assert_refused("panicked: no rows", |_| panic!("no rows"));
    assert_refused("panicked: called `Result::unwrap()`", |_| _ = "x".parse::<u8>().unwrap());
}

#[test]
fn tests_are_sorted_and_namesakes_point_at_each_other() {
    let body = |t: &mut Test| _ = t.query(sql!("SELECT 1"));
    let tests = registry::sorted([entry("b", 3, body), entry("a", 9, body), entry("b", 2, body)]);
    assert_eq!(tests[0].plan().unwrap().name, "a");
    assert!(tests[1].plan().unwrap_err().to_string().starts_with("a.rs:2: the test at a.rs:3"));
    assert!(tests[2].plan().unwrap_err().to_string().starts_with("a.rs:3: the test at a.rs:2"));
}

#[test]
fn each_expectation_and_its_sql_comment_give_equal_plans() {
    fn one(t: &mut Test) -> &mut Query {
        t.query(sql!("SELECT 1"))
    }
    type Declare = fn(&mut Test);
    let cases: [(&str, Declare); 9] = [
        ("same_result", |t| _ = one(t).expect_same_result()),
        ("speedup 2", |t| _ = one(t).expect_speedup(2.0)),
        ("max_time 50ms", |t| _ = one(t).expect_max_time(Duration::from_millis(50))),
        ("max_time_ratio 1.03", |t| _ = one(t).expect_max_time_ratio(1.03)),
        ("max_rows_read 1_000", |t| _ = one(t).expect_max_rows_read(1000)),
        ("max_rows_read_ratio 0.1", |t| _ = one(t).expect_max_rows_read_ratio(0.1)),
        ("max_peak_memory 4096", |t| _ = one(t).expect_max_peak_memory(4096)),
        ("max_peak_memory 1.5 MiB", |t| _ = one(t).expect_max_peak_memory(3 << 19)),
        ("max_peak_memory_ratio 2", |t| _ = one(t).expect_max_peak_memory_ratio(2.0)),
    ];
    for (comment, body) in cases {
        let text = format!("-- chperf: expect {comment}\nSELECT 1");
        let mut from_sql = crate::source::sql_file::parse("t.sql".as_ref(), &text).unwrap();
        let from_rust = record(body).unwrap();
        from_sql.queries[0].origin.clone_from(&from_rust.queries[0].origin);
        assert_eq!(from_sql, from_rust, "{comment}");
    }
    // A method that is added later needs a comment too.
    for method in include_str!("query.rs").split("pub fn expect_").skip(1) {
        let name = method.split('(').next();
        assert!(cases.iter().any(|(comment, _)| comment.split(' ').next() == name), "{name:?}");
    }
}

#[test]
fn each_value_of_a_ranked_substitution_is_a_candidate_with_its_own_statements() {
    let plan = record(|t| {
        let (key, limit) = (t.subst("key", ["a", "b", "a"]), t.subst("limit", [1, 2]));
        t.rank(&key);
        t.create(sql!("CREATE {key}"));
        t.fill(sql!("INSERT"));
        t.query(sql!("SELECT {} LIMIT {limit}", key.map(|key| key.to_uppercase())));
    });
    let candidates = plan.unwrap().candidates;
    assert_eq!(Vec::from_iter(candidates.iter().map(|it| &it.name)), ["a", "b", "a (2)"]);
    let (setup, queries) = (&candidates[1].setup, &candidates[1].queries);
    assert_eq!(Vec::from_iter(setup.iter().map(|step| &step.sql.tested)), ["CREATE b", "INSERT"]);
    let texts = Vec::from_iter(queries.iter().map(|query| query.text(Role::Tested)));
    assert_eq!(texts, ["SELECT B LIMIT 1", "SELECT B LIMIT 2"]);
    assert_eq!(queries[1].values, [("limit".into(), "2".into())].into());
}

#[test]
fn a_ranking_has_no_sides_and_no_second_ranking() {
    assert_refused("remove `Sides`", |t| {
        t.rank_versions(["embedded:26.5", "embedded:26.7"]);
        t.query(sql!("SELECT {}", Sides { reference: 1, tested: 2 }));
    });
    assert_refused("one ranking", |t| {
        let key = t.subst("key", ["a", "b"]);
        t.rank(&key);
        t.rank_versions(["embedded:26.5", "embedded:26.7"]);
        t.query(sql!("SELECT 1"));
    });
}
