//! What a run's reports say, `chperf report`, and the criterion line.

mod cause;
mod criterion;
mod outputs;
mod page;
mod stored;
mod terminal;

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::Sandbox;

/// Written by release 0.1.0 in a real run. It must never be changed.
const FORMAT_1: &str = include_str!("format-1.json");

/// Markup of HTML, XML and Markdown, then a terminal's escape.
const MARKUP: &str = "</script></noscript><img src=x onerror=\"document.title=1\"> ]]> &amp; \
                      `a` | [b](c) *d* @e";
const ESCAPE: &str = "\x1b[2J";

/// What one run printed and wrote.
struct Outputs {
    code: Option<i32>,
    terminal: String,
    json: Value,
    html: String,
    markdown: String,
    junit: String,
}

impl Outputs {
    fn of(sandbox: &Sandbox, args: &[&str]) -> Outputs {
        // Colours are stripped from a log together with any other escape, which would hide one.
        let ran = sandbox.command(args).env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1").output();
        let ran = crate::support::Ran::from(ran.unwrap());
        let read = |name| {
            let text = std::fs::read_to_string(sandbox.path("out").join(name));
            text.unwrap_or_else(|error| panic!("{name}: {error}; {ran}"))
        };
        Outputs {
            json: serde_json::from_str(&read("report.json")).unwrap(),
            html: read("report.html"),
            markdown: read("report.md"),
            junit: read("junit.xml"),
            code: ran.code,
            terminal: ran.stdout,
        }
    }
}

/// The tested side may not use the primary key, so it reads 500 times the rows.
static WITHOUT_THE_KEY: LazyLock<Outputs> = LazyLock::new(|| {
    let sandbox = Sandbox::new();
    sandbox.write(
        "lookup.sql",
        "SET max_threads = 1, use_query_condition_cache = 0;
         CREATE TABLE events (id UInt64) ENGINE = MergeTree ORDER BY id;
         INSERT INTO events SELECT number FROM numbers(4000000) SETTINGS max_block_size = 4000000;
         SELECT max(id) FROM events WHERE sipHash64(toString(id)) != 0 AND id = 42
             SETTINGS short_circuit_function_evaluation = 'disable', optimize_move_to_prewhere = 0;
         DROP TABLE events;",
    );
    Outputs::of(&sandbox, &["run", "lookup.sql", "--tested-set=use_primary_key=0", "--no-confirm"])
});

/// [`MARKUP`] in a query's name, its SQL, an error message and a setting, and some in a test's name.
static WITH_MARKUP: LazyLock<Outputs> = LazyLock::new(|| {
    let sandbox = Sandbox::new();
    let file = "<img src=x>&|`.sql";
    let text = format!("{MARKUP}{ESCAPE}");
    let queries =
        format!("-- chperf: name {MARKUP}\nSELECT '{text}';\nSELECT throwIf(1, '{text}');");
    sandbox.write(file, queries);
    let setting = format!("--tested-set=log_comment={text}");
    Outputs::of(&sandbox, &["run", file, &setting, "--max-runs=2"])
});

/// The results of one query are equal, those of two differ, and one's cannot be compared.
static WITH_CHANGED_RESULTS: LazyLock<Outputs> = LazyLock::new(|| {
    let sandbox = Sandbox::new();
    sandbox.write(
        "q.sql",
        "SELECT 1; SELECT getSetting('max_threads'); SELECT 1 + getSetting('max_threads');
         SELECT rand64();",
    );
    let sides = ["--reference-set=max_threads=1", "--tested-set=max_threads=2"];
    let quickly = ["--max-runs=2", "--no-confirm"];
    Outputs::of(&sandbox, &[&["run", "q.sql", "--compare-results"][..], &sides, &quickly].concat())
});

/// Renders a stored report.
fn render(report: &Value) -> Outputs {
    let sandbox = Sandbox::new();
    sandbox.write("out/report.json", report.to_string());
    Outputs::of(&sandbox, &["report"])
}

/// A report of one test with these queries, for figures that no engine can be made to give.
fn report_of(name: &str, queries: impl IntoIterator<Item = Value>) -> Value {
    let queries = queries.into_iter().enumerate().map(|(index, mut query)| {
        (query["index"], query["text"]) = (index.into(), format!("SELECT {index}").into());
        query
    });
    let queries = Vec::from_iter(queries);
    let test =
        json!({ "name": name, "status": "green", "teardown": "complete", "queries": queries });
    json!({ "format": 1, "tests": [test] })
}

/// A workload whose throughput fell by 7.8%, although its totals suggest otherwise.
fn slower_workload() -> Value {
    let metric = |name, unit, [reference, tested]: [f64; 2], verdict, change| {
        json!({
            "name": name, "unit": unit, "verdict": verdict, "change": change, "interval": null,
            "values": { "reference": reference, "tested": tested },
            "slices": { "reference": [reference], "tested": [tested] },
        })
    };
    let metrics = [
        metric("throughput", "ops/s", [45.1, 49.4], "slower", 0.0846),
        metric("READ p99", "us", [63263.0, 63263.0], "same", 0.0),
    ];
    json!({ "verdict": "slower", "change": 0.0846, "method": "workload", "evidence": "wall_time", "metrics": metrics })
}

fn sample() -> Value {
    serde_json::from_str(FORMAT_1).unwrap()
}
