//! Checks each cell of the table of red and green, with and without `--nightly`.

use serde_json::Value;

use super::{IS_REFERENCE, MARK_REFERENCE, list, run, xml};
use crate::support::Sandbox;

/// A fault, how it is reported where it is red, and what it comes to on the reference alone in the
/// ordinary and the lenient reading. On the tested side, or on both, each is red.
const TABLE: [(&str, &str, [&str; 2]); 10] = [
    ("settings", "error: the test's settings", ["red", "partial"]),
    ("setup", "error: the setup statement", ["red", "partial"]),
    ("setup_excused", "error: the setup statement", ["partial", "partial"]),
    ("setup_excused_in_another_pr", "error: the setup statement", ["red", "partial"]),
    ("prewarm_error", "error: the prewarm", ["partial", "partial"]),
    ("prewarm_timeout", "timeout: the prewarm", ["partial", "partial"]),
    ("shell_prewarm", "error: the prewarm", ["red", "partial"]),
    ("timed_timeout", "timeout: a timed run", ["red", "censored"]),
    ("timed_error", "error: a timed run", ["red", "red"]),
    ("shell_timed", "error: a timed run", ["red", "red"]),
];
const SIDES: [&str; 3] = ["reference", "tested", "both"];

fn test_with(fault: &str, side: &str) -> String {
    let here = match side {
        "reference" => IS_REFERENCE.to_owned(),
        "tested" => format!("NOT {IS_REFERENCE}"),
        _ => "1".to_owned(),
    };
    // A timeout is the server's code 159, which need not be waited for.
    let code = if fault.ends_with("timeout") { 159 } else { 395 };
    let fail_if = |condition: &str| {
        format!(
            "SELECT throwIf({condition}, 'planted', toInt32({code})) \
             SETTINGS allow_custom_error_code_in_throwif = 1"
        )
    };
    // The first row says whether this side fails; each run adds a zero.
    let counting = |from_run: u8| {
        let condition = format!("(SELECT count() > {from_run} AND max(faulty) FROM runs)");
        format!("INSERT INTO runs {}", fail_if(&condition))
    };
    let with_runs = |query: (&str, &str)| {
        let create = format!("CREATE TABLE runs ENGINE = Memory AS SELECT toUInt8({here}) faulty");
        xml(&[("create_query", &create), query, ("drop_query", "DROP TABLE runs")])
    };
    let shell = |from_run| {
        let script = format!("$CLICKHOUSE_CLIENT --query \"{}\"", counting(from_run));
        with_runs(("query type='shell'", &script))
    };
    let in_setup = |tag| xml(&[(tag, &fail_if(&here)), ("query", "SELECT 1")]);
    match fault {
        "settings" => {
            // Each side has its own value for one of these, which beats the test's.
            let names: &[&str] = match side {
                "reference" => &["max_insert_threads"],
                "tested" => &["max_block_size"],
                _ => &["max_insert_threads", "max_block_size"],
            };
            let settings: String = names.iter().map(|name| format!("<{name}>x</{name}>")).collect();
            format!("<test><settings>{settings}</settings><query>SELECT 1</query></test>")
        }
        "setup" => in_setup("fill_query"),
        "setup_excused" => in_setup("fill_query do_not_check_in_pr='7'"),
        "setup_excused_in_another_pr" => in_setup("fill_query do_not_check_in_pr='8'"),
        "prewarm_error" | "prewarm_timeout" => xml(&[("query", &fail_if(&here))]),
        "timed_error" | "timed_timeout" => with_runs(("query", &counting(1))),
        "shell_prewarm" => shell(0),
        "shell_timed" => shell(1),
        _ => unreachable!(),
    }
}

fn status(test: &Value) -> &'static str {
    let query = &test["queries"][0];
    let samples = |side: &str| list(&query["sides"][side]["samples"]);
    match (test["status"].as_str().unwrap(), query["verdict"].as_str()) {
        ("red", None | Some("error")) => "red",
        ("green", Some("partial")) if samples("reference").is_empty() && query["runs"] == 2 => {
            "partial"
        }
        ("green", _) if samples("reference")[2]["censored"] == true && query["runs"] == 2 => {
            "censored"
        }
        _ => "something else",
    }
}

fn check_table(reading: usize, flag: &str) {
    let sandbox = Sandbox::new();
    for (fault, ..) in TABLE {
        for side in SIDES {
            sandbox.write(&format!("suite/{fault}_on_{side}.xml"), test_with(fault, side));
        }
    }
    let options = ["suite", flag, "--pr-number", "7", "--tested-set", "max_insert_threads=1"];
    run(&sandbox, &[&options[..], &MARK_REFERENCE].concat()).expect_code(3);

    let report = sandbox.report();
    for (fault, message, on_reference) in TABLE {
        for side in SIDES {
            let name = format!("{fault}_on_{side}");
            let test = list(&report["tests"]).iter().find(|test| test["name"] == name).unwrap();
            let expected = if side == "reference" { on_reference[reading] } else { "red" };
            assert_eq!(status(test), expected, "{test:#}");
            assert_eq!(test["teardown"], "complete", "{test:#}");
            if expected == "red" {
                let holder = test["queries"].get(0).unwrap_or(test);
                let failure = &holder["failures"][0];
                let said = format!("{}: {}", failure["kind"], failure["message"]).replace('"', "");
                assert!(said.starts_with(message), "{test:#}");
                assert!(side == "both" || failure["side"] == side, "{test:#}");
            }
        }
    }
}

#[test]
fn the_ordinary_reading_which_long_does_not_soften() {
    check_table(0, "--long");
}

#[test]
fn the_lenient_reading() {
    check_table(1, "--nightly");
}
