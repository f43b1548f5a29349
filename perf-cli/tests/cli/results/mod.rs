//! `--compare-results`: wrong answers are red, and equal ones are not.

use perf_runtime::internal::outcome::QueryOutcome;

use crate::on_each_version;
use crate::support::{Ran, Sandbox, Server, Version};

/// Stands for a condition that holds on the tested side alone.
const TESTED: &str = "startsWith(version(), '26.7')";

fn compare(sql: &str, flags: &[&str], code: i32) -> Vec<QueryOutcome> {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", sql.replace("TESTED", TESTED));
    let sides = ["--reference", "embedded:26.5", "--tested", "embedded:26.7"];
    let mut command = sandbox.command(&["run", "q.sql", "--compare-results", "--max-runs", "0"]);
    Ran::of(command.args(sides).args(flags)).expect_code(code);
    sandbox.queries()
}

fn failures(query: &QueryOutcome) -> String {
    query.failures.iter().map(|failure| failure.message.as_str()).collect()
}

#[track_caller]
fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected), "no {expected:?} in {text:?}");
}

#[test]
fn each_wrong_answer_is_red() {
    let queries = compare(include_str!("wrong_answers.sql"), &[], 1);
    assert_eq!(queries.len(), 8);
    queries.iter().for_each(|query| assert_says(&failures(query), "the results differ"));
    assert_says(&failures(&queries[6]), "is `right` on the reference, `wrong` on the tested side");
    assert_says(&failures(&queries[7]), "1000 rows on the reference, 0 on the tested side");
}

#[test]
fn equal_answers_are_green_and_a_missing_order_by_is_named() {
    let queries = compare(include_str!("equal_answers.sql"), &[], 0);
    assert_says(&queries[0].warnings.concat(), "add an ORDER BY");
}

#[test]
fn what_varies_or_is_forgiven_hides_no_wrong_value_beside_it() {
    let queries = compare(
        "SELECT rand64() AS r, number AS k, if(TESTED AND k = 70, 0, k) AS v FROM numbers(100);
         SELECT (1 + rand() % 1000 * 1e-15) * if(TESTED, 1.001, 1) AS jittery;
         SELECT [(1.5, toDecimal64(if(TESTED, '123456789012.34', '123456789012.35'), 2))];
         SELECT (1 + rand() % 1000 * 1e-7) * if(TESTED, 100, 1) AS noisy;
         SELECT if(TESTED, 1, 2) AS whole LIMIT 1;
         SELECT if(TESTED, 1, 2) AS whole LIMIT 1 BY 1 LIMIT 10 OFFSET 0;
         SELECT sum(number + TESTED) FROM (SELECT number FROM system.numbers LIMIT 5);
         SELECT number % 2 AS a, (number + TESTED) % 2 AS b, now64(9) FROM numbers(2);",
        &[],
        1,
    );
    queries.iter().for_each(|query| assert_says(&failures(query), "the results differ"));
    assert_says(
        &failures(&queries[0]),
        "row 71 (`k` = `70`): `v` is `70` on the reference, `0` on",
    );
}

#[test]
fn a_wrong_answer_in_some_runs_of_the_tested_side_is_red() {
    // The count of queries stands in for a race, which goes wrong three times in four.
    let turn = "(SELECT value FROM system.events WHERE event = 'InitialQuery')";
    let sql = format!("SELECT TESTED AND cityHash64({turn}) % 4 != 0;").repeat(12);
    let queries = compare(&sql, &[], 1);
    assert!(
        queries.iter().any(|query| failures(query).contains("in some runs of the tested side"))
    );
    assert!(queries.iter().all(|query| query.warnings.is_empty()));
}

#[test]
fn a_random_answer_is_never_red_however_short_the_budget() {
    let queries = compare(&"SELECT rand() % 8;".repeat(12), &["--query-budget", "0.001"], 0);
    assert_eq!(queries.len(), 12);
}

#[test]
fn floats_are_forgiven_wherever_they_are_nested() {
    let float = "if(TESTED, 0.3, 0.1 + 0.2)";
    let sql =
        format!("SELECT map('a:b', [({float}, 'x')]), toNullable({float}), ({float}, 1.)::Point");
    assert_says(&compare(&sql, &[], 0)[0].warnings.concat(), "last digits of floats");
}

#[test]
fn another_family_of_types_is_red_and_another_width_is_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT CAST(5, getSetting('log_comment')) AS five");
    let run = |tested: &str| {
        let mut command =
            sandbox.command(&["run", "q.sql", "--compare-results", "--max-runs", "0"]);
        Ran::of(command.args(["--reference-set", "log_comment=UInt8", "--tested-set", tested]))
    };
    let changed = "`five` is UInt8 on the reference and String on the tested side";
    run("log_comment=String").expect_code(1).expect_text(changed);
    run("log_comment=Nullable(Int64)").expect_code(0).expect_text("hold equal values, but");
}

#[test]
fn a_result_that_cannot_be_compared_is_a_warning_and_red_under_strict() {
    let sql = "SELECT 1 AS steady, generateUUIDv4() AS id;
               SELECT number + TESTED FROM numbers(100) LIMIT 5;";
    let advice = ["the column `id`; make the query deterministic", "add an ORDER BY"];
    for (query, advice) in compare(sql, &[], 0).iter().zip(advice) {
        assert_says(&query.warnings.concat(), advice);
    }
    for (query, advice) in compare(sql, &["--strict"], 1).iter().zip(advice) {
        assert_says(&failures(query), advice);
    }
}

on_each_version!(both_protocols_give_the_types_to_compare_by);

fn both_protocols_give_the_types_to_compare_by(version: Version) {
    let (sandbox, server) = (Sandbox::new(), version.start());
    let block_size = "(SELECT toUInt64(value) FROM system.settings WHERE name = 'max_block_size')";
    let sql = format!(
        "SELECT [1 + {block_size} / 1e18] AS f; SELECT toString(1 + {block_size} / 1e18) AS s"
    );
    sandbox.write("q.sql", sql);
    let (http, tcp) = (server.http(), server.tcp());
    let sides = ["--reference", &http, "--tested", &tcp, "--tested-set", "max_block_size=1000"];
    let mut command = sandbox.command(&["run", "q.sql", "--compare-results", "--max-runs", "0"]);
    Ran::of(command.args(sides)).expect_code(1);
    let queries = sandbox.queries();
    assert_eq!(failures(&queries[0]), "");
    assert_says(&failures(&queries[1]), "row 1: `s` is");
}

#[test]
fn json_dynamic_and_aggregate_states_are_compared_over_the_native_protocol() {
    let (sandbox, server) = (Sandbox::new(), Server::modern());
    let queries = |n| {
        format!(
            r#"SELECT concat('{{"a": ', {n}, '}}')::JSON; SELECT {n}::Dynamic; SELECT sumState({n});"#
        )
    };
    sandbox.write("q.sql", queries("7") + &queries("getSetting('max_block_size')"));
    let url = server.tcp();
    let sides = ["--reference", &url, "--tested", &url, "--tested-set", "max_block_size=1000"];
    let mut command = sandbox.command(&["run", "q.sql", "--compare-results", "--max-runs", "0"]);
    Ran::of(command.args(sides)).expect_code(1);
    let queries = sandbox.queries();
    let (equal, changed) = queries.split_at(3);
    assert_eq!((equal.iter().map(failures).collect::<String>(), changed.len()), (String::new(), 3));
    assert!(equal.iter().all(|query| query.warnings.is_empty()), "{equal:?}");
    changed.iter().for_each(|query| assert_says(&failures(query), "the results differ"));
}
