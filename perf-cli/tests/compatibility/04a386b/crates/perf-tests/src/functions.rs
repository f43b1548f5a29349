//! Functions over generated rows, which need no table.

use perf_runtime::prelude::*;

/// The smallest test: one query.
#[perf_test(settings(max_threads = 1))]
fn hashing(t: &mut Test) {
    t.query(sql!("SELECT sum(sipHash64(number)) FROM numbers(1100000)"));
}

/// `map` derives a value that changes together with its source: two queries, not four.
#[perf_test(settings(max_threads = 1))]
fn string_search(t: &mut Test, #[values(10, 100)] length: Subst<u64>) {
    let rows = length.map(|length| 200_000_000 / (length + 120));
    let text = sql!("leftPad(toString(number), {length}, 'abc')");
    t.query(sql!("SELECT countIf(position({text}, 'c12') > 0) FROM numbers({rows})"));
}

/// Fragments of SQL are values like any other, and `t.subst` takes computed ones.
#[perf_test(settings(max_threads = 1))]
fn arithmetic(t: &mut Test) {
    let cast = t.subst("type", [32, 64].map(|bits| format!("Float{bits}")));
    let sums = ["sqrt", "log", "exp2"].map(|f| sql!("sum({f}(to{cast}(number % 64 + 1)))"));
    t.query(sql!("SELECT {} FROM numbers(4500000)", sums.join(", ")));
}

/// `{{` and `}}` are literal braces, in JSON and in ClickHouse's own parameters alike.
#[perf_test(settings(max_threads = 1))]
fn json_extract(t: &mut Test) {
    t.param("rows", 260_000);
    let document = sql!(r#"concat('{{"user": {{"id": ', toString(number), '}}}}')"#);
    t.query(sql!(
        "SELECT sum(JSONExtractUInt({document}, 'user', 'id')) FROM numbers({{rows:UInt64}})"
    ));
}
