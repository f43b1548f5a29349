//! What a run's reports say, `chperf report`, and the criterion line.

mod cause;
mod criterion;
mod outputs;
mod page;
mod stored;

use std::sync::LazyLock;

use serde_json::Value;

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

fn sample() -> Value {
    serde_json::from_str(FORMAT_1).unwrap()
}
