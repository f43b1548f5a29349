//! `report.html` in a real browser.

use serde_json::{Value, json};

use super::{MARKUP, Outputs, WITH_MARKUP, sample};
use crate::support::{Browser, Sandbox};

/// The browser is first, so that it ends before its page is removed.
fn show(html: &str) -> (Browser, Sandbox) {
    let (browser, sandbox) = (Browser::start(), Sandbox::new());
    browser.open(&sandbox.write("report.html", html));
    (browser, sandbox)
}

fn render(report: &Value) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("out/report.json", report.to_string());
    Outputs::of(&sandbox, &["report"]).html
}

fn queries(report: &Value) -> impl Iterator<Item = &Value> {
    report["tests"].as_array().unwrap().iter().flat_map(|test| test["queries"].as_array().unwrap())
}

#[test]
#[ignore = "needs chromium"]
fn the_plot_draws_every_change_and_a_mark_opens_its_query() {
    let report = sample();
    let (browser, _page) = show(&render(&report));
    assert_eq!(browser.texts("h2")[..2], ["Regressions 1", "Every change, with its interval"]);
    let measured = queries(&report).filter(|query| query["change"].is_f64());
    assert_eq!(browser.texts("#plot a").len(), measured.count());
    let span = |selector: &str| {
        let area =
            browser.eval(&format!("document.querySelector('{selector}').getBoundingClientRect()"));
        ["left", "right"].map(|edge| area[edge].as_f64().unwrap())
    };
    let (band, slower, same) =
        (span(".band"), span("#plot .slower path"), span("#plot .same path"));
    assert!(band[1] < slower[0] && slower[0] < slower[1], "{band:?} {slower:?}");
    assert!(band[0] <= same[0] + 1.0 && same[1] <= band[1] + 1.0, "{band:?} {same:?}");

    assert_eq!(browser.texts(".plan del"), [""; 0]);
    browser.click("#plot .slower text");
    assert!(browser.texts(".plan del").concat().contains("Granules: 1/"));
    assert!(browser.texts(".row[open] .command")[0].starts_with("chperf run "));
    assert!(!browser.texts(".row[open] .samples svg").is_empty());

    let colours = ["light", "dark"].map(|scheme| {
        browser.prefer_scheme(scheme);
        browser.eval("getComputedStyle(document.body).backgroundColor")
    });
    assert_eq!(colours, ["rgb(255, 255, 255)", "rgb(20, 23, 28)"]);
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
#[ignore = "needs chromium"]
fn the_filter_narrows_rows_and_marks_and_a_heading_sorts() {
    let report = sample();
    let (browser, _page) = show(&render(&report));
    let all = queries(&report).count();
    browser.type_into("#filter", "LOOKUP slower");
    assert_eq!(browser.texts(".row .query b"), ["lookup #0"]);
    assert_eq!((browser.texts("#plot a").len(), browser.texts(".remark").len()), (1, 0));
    assert_eq!(browser.texts("#shown"), [format!("1 of {all} queries")]);
    browser.type_into("#filter", "");
    assert_eq!(browser.texts(".row").len(), all);

    let same = queries(&report).filter(|query| query["verdict"] == "same");
    let mut changes: Vec<_> = same.map(|query| query["change"].as_f64().unwrap()).collect();
    changes.sort_by(f64::total_cmp);
    let mut expected: Vec<_> = changes.iter().map(|it| format!("{:+.1}%", it * 100.0)).collect();
    assert!(expected.len() > 2);
    for _ in ["down", "up"] {
        expected.reverse();
        browser.click("#same [data-key=change]");
        assert_eq!(browser.texts("#same summary > :nth-child(4)"), expected);
    }
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
#[ignore = "needs chromium"]
fn markup_stays_text_also_in_an_opened_row() {
    let (browser, _page) = show(&WITH_MARKUP.html);
    browser.click("#q1 summary");
    browser.click("#q0 summary");
    assert_eq!(browser.texts("#q0 .sql"), [format!(r"SELECT '{MARKUP}\u{{1b}}[2J'")]);
    assert!(browser.texts("#q1 pre:not(.sql, .command)")[0].contains(MARKUP));
    assert_eq!(browser.eval("[document.images.length, document.scripts.length]"), json!([0, 1]));
    assert!(browser.eval("document.title").as_str().unwrap().starts_with("chperf red"));
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
#[ignore = "needs chromium"]
fn flame_graphs_are_drawn_and_their_frames_stay_text() {
    let mut report = sample();
    let frame = "DB::read<T>(&x)</script>";
    let stacks = |seen: u64| json!({ "CPU;main;plan": 10, format!("CPU;main;{frame}"): seen });
    let tests = report["tests"].as_array_mut().unwrap();
    let lookup = tests.iter_mut().find(|test| test["name"] == "lookup").unwrap();
    lookup["queries"][0]["cause"]["stacks"] =
        json!({ "reference": stacks(10), "tested": stacks(90) });
    let (browser, _page) = show(&render(&report));
    browser.click("#regressions summary");
    assert_eq!(browser.texts("iframe").len(), 3);
    browser.enter("iframe:last-of-type");
    let titles = browser.eval("[...document.querySelectorAll('title')].map(it => it.textContent)");
    let grew = format!("{frame} (90 samples, 90.00%; +80.00%)");
    assert!(titles.as_array().unwrap().contains(&grew.into()), "{titles}");
    assert_eq!(browser.complaints(), json!([]));
}
