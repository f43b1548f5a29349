//! `chperf report`, on stored runs.

use serde_json::json;

use super::{FORMAT_1, Outputs, WITHOUT_THE_KEY, sample};
use crate::support::{Sandbox, assert_keeps, statuses};

/// A run of one batch, with one green test.
fn batch(job: &str, test: &str) -> String {
    let query = json!({ "index": 0, "text": "SELECT 1", "verdict": "same", "change": 0.01 });
    let test = json!({
        "name": test, "run": job, "status": "green", "teardown": "complete", "queries": [query],
    });
    json!({ "format": 1, "runs": [{ "id": job, "job": job }], "tests": [test] }).to_string()
}

#[test]
fn a_report_in_format_1_opens_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("old.json", FORMAT_1);
    let again = Outputs::of(&sandbox, &["report", "old.json", "--out", "out"]);
    assert_eq!(again.code, Some(3));
    assert_keeps(&sample(), &again.json, "");
    for title in ["Regressions", "Errors", "Backward-incompatible queries", "Skips", "Same"] {
        assert!(again.html.contains(&format!("<h2>{title} ")), "{title}");
        assert!(again.markdown.contains(&format!("{title} (")), "{title}");
    }
}

#[test]
fn the_last_run_is_rendered_again_just_as_it_was() {
    let (first, sandbox) = (&*WITHOUT_THE_KEY, Sandbox::new());
    sandbox.write("out/report.json", first.json.to_string());
    let again = Outputs::of(&sandbox, &["report"]);
    assert_eq!((again.code, &again.json), (first.code, &first.json));
    assert_eq!([&again.markdown, &again.junit], [&first.markdown, &first.junit]);
    assert!(again.html == first.html);
}

#[test]
fn rendering_in_place_leaves_the_stored_run_alone() {
    let (mut later, sandbox) = (sample(), Sandbox::new());
    later["added_by_a_later_release"] = 1.into();
    sandbox.write("out/report.json", later.to_string());
    std::fs::create_dir(sandbox.path("out/report.html")).unwrap();
    sandbox.chperf(&["report"]).expect_code(3).expect_text("cannot write");
    assert_eq!(sandbox.read("out/report.json"), later.to_string());
}

#[test]
fn a_merge_holds_each_test_once_and_is_as_red_as_its_worst_part() {
    let sandbox = Sandbox::new();
    sandbox.write("a/report.json", batch("only", "first"));
    sandbox.write("b/report.json", WITHOUT_THE_KEY.json.to_string());
    sandbox.chperf(&["report", "a", "b"]).expect_code(2).expect_text("--out");
    sandbox.chperf(&["report", "a", "b", "a/report.json", "--out", "out"]).expect_code(1);
    assert_eq!(statuses(&sandbox.report()), ["first green", "lookup red"]);
    assert_eq!(sandbox.report()["runs"].as_array().unwrap().len(), 2);
    assert_eq!(sandbox.read("a/report.json"), batch("only", "first"));
}

#[test]
fn a_missing_batch_is_red_until_it_is_merged_in() {
    let sandbox = Sandbox::new();
    for n in 1..=3 {
        sandbox.write(&format!("{n}.json"), batch(&format!("{n}/3"), &format!("test{n}")));
    }
    let merge = |args: &[&str]| sandbox.chperf(&[&["report", "--out", "out"], args].concat());
    merge(&["1.json"]).expect_code(3).expect_text("job 3/3 is missing");
    merge(&["1.json", "--expect", "1/3"]).expect_code(0);
    sandbox.chperf(&["report", "out"]).expect_code(0);
    merge(&["1.json", "--expect", "1/3,joins"]).expect_code(3).expect_text("job joins is missing");
    merge(&["1.json", "3.json"]).expect_code(3).expect_text("job 2/3 is missing");
    merge(&["out", "2.json"]).expect_code(0);
    assert_eq!(statuses(&sandbox.report()), ["test1 green", "test3 green", "test2 green"]);
}

#[test]
fn a_file_that_is_no_whole_report_is_named_and_nothing_is_written() {
    let sandbox = Sandbox::new();
    let whole = batch("1/1", "t");
    let utf_16 = format!("\u{feff}{whole}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (content, cause) in [
        (whole.as_bytes()[..whole.len() / 2].to_vec(), "is not a whole report.json"),
        (b"{\"format\": 1}".to_vec(), "missing field `tests`"),
        (b"{\"format\": 2, \"suites\": []}".to_vec(), "upgrade chperf"),
        (utf_16, "is not UTF-8"),
    ] {
        sandbox.write("bad.json", content);
        let ran = sandbox.chperf(&["report", "bad.json", "--out", "out"]).expect_code(2);
        ran.expect_text("bad.json").expect_text(cause);
    }
    sandbox.chperf(&["report", "absent"]).expect_code(2).expect_text("cannot read absent");
    assert!(!sandbox.path("out").exists());

    sandbox.write("marked.json", format!("\u{feff}{whole}\r\n"));
    sandbox.chperf(&["report", "marked.json", "--out", "out"]).expect_code(0);
    sandbox.chperf(&["report", "out", "--out", "bad.json/out"]).expect_code(3).expect_text("--out");
}

#[test]
fn markdown_fits_a_comment_however_much_went_wrong() {
    let mut report = sample();
    let long = "долго ".repeat(500);
    for test in report["tests"].as_array_mut().unwrap() {
        test["warnings"] = vec![long.clone(); 100].into();
        let queries = test["queries"].as_array_mut().unwrap();
        for query in &mut *queries {
            query["text"] = long.clone().into();
            query.as_object_mut().unwrap().remove("sides");
        }
        *queries = queries.iter().cycle().take(queries.len() * 100).cloned().collect();
    }
    let sandbox = Sandbox::new();
    sandbox.write("out/report.json", report.to_string());
    let markdown = Outputs::of(&sandbox, &["report", "--quiet"]).markdown;
    assert!(markdown.len() < 65_536, "{}", markdown.len());
    assert!(
        markdown.contains("#### Regressions (100)") && markdown.contains("more in `report.html`")
    );
}
