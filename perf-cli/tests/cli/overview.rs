//! The answer that a captured workload opens with.

use serde_json::json;

use crate::support::{Ran, Sandbox};

/// The reference has 1000 for this, and the tested side 3000.
const SIZE: &str = "getSetting('max_query_size')";

fn run(sandbox: &Sandbox, queries: &[(&str, u32, &str)], flags: &[&str]) -> Ran {
    let query = |(name, weight, sql): &(&str, u32, &str)| {
        format!("-- chperf: name {name}\n-- chperf: weight {weight}\n{sql};\n")
    };
    let text = String::from_iter(queries.iter().map(query)).replace("SIZE", SIZE);
    sandbox.write("app.sql", format!("-- chperf: captured sample\n{text}"));
    let sides = ["--reference-set=max_query_size=1000", "--tested-set=max_query_size=3000"];
    Ran::of(sandbox.command(&["run", "app.sql", "--no-confirm"]).args(sides).args(flags))
}

#[test]
fn every_output_opens_with_what_failed_and_what_the_total_leaves_out() {
    let sandbox = Sandbox::new();
    let queries = [
        ("steady", 70, "SELECT 1"),
        ("broken", 20, "SELECT throwIf(SIZE = 3000)"),
        ("mended", 5, "SELECT throwIf(SIZE = 1000)"),
        ("other", 3, "SELECT SIZE"),
        ("random", 2, "SELECT rand64()"),
    ];
    let ran = run(&sandbox, &queries, &["--max-runs=2"]).expect_code(3);
    let files =
        ["report.md", "report.html", "junit.xml"].map(|it| sandbox.read(&format!("out/{it}")));
    for text in files.iter().chain([&ran.stdout]) {
        let answers = [
            "#1 broken (on the tested side), #2 mended (on the reference)",
            "#3 other; not comparable: #4 random",
            "incomplete: ",
            "it leaves out 25% of the workload",
            "s runs: #1 broken, #2 mended",
            // The queries' own rows come after the answer.
            "the prewarm failed",
        ];
        let places = answers.map(|it| text.find(it).unwrap_or_else(|| panic!("{it}\n{text}")));
        assert!(places.is_sorted(), "{text}");
    }
}

#[test]
fn the_total_follows_the_queries_that_run_most() {
    let sandbox = Sandbox::new();
    let change = |weight: u32| {
        let queries = [
            ("slowed", weight, "SELECT sleep(if(SIZE = 3000, 0.3, 0.02))"),
            ("sped up", 1000, "SELECT sleep(if(SIZE = 3000, 0.01, 0.1))"),
        ];
        let ran = run(&sandbox, &queries, &["--max-runs=2", "--method=paired"]);
        let line = ran.stdout.lines().find(|line| line.contains("weighted by frequency"));
        let (_, figures) = line.and_then(|line| line.split_once(": ")).expect("a total");
        figures.to_owned()
    };
    assert!(change(1).starts_with('-'));
    assert!(change(1_000_000).starts_with(['+', '×']));
}

#[test]
fn a_query_that_is_not_selected_is_not_passed_over() {
    let (sandbox, queries) = (Sandbox::new(), [("a", 1, "SELECT 1"), ("b", 3, "SELECT 2")]);
    run(&sandbox, &queries, &["--max-runs=2", "--queries-to-run=0"])
        .expect_text("none; not run: #1")
        .expect_text("it leaves out 75% of the workload's runs: #1");
    let total = &sandbox.report()["tests"][0]["total_time"];
    assert_eq!((&total["verdict"], &total["left_out"]), (&json!("unsure"), &json!([1])));
}
