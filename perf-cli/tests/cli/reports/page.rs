//! `report.html` in a real browser.

use serde_json::{Value, json};

use super::{
    MARKUP, WITH_CHANGED_RESULTS, WITH_MARKUP, render, report_of, sample, slower_workload,
};
use crate::support::{Browser, Sandbox};

/// The browser is first, so that it ends before its page is removed.
fn show(html: &str) -> (Browser, Sandbox) {
    let (browser, sandbox) = (Browser::start(), Sandbox::new());
    browser.open(&sandbox.write("report.html", html));
    (browser, sandbox)
}

/// Where a mark's band starts and ends, and where its interval is drawn, in pixels.
fn places(browser: &Browser, selector: &str) -> [f64; 4] {
    let script = format!(
        "(it => {{
            const band = name => parseFloat(it.style.getPropertyValue(name)) * it.offsetWidth / 100;
            const {{ left, width }} = getComputedStyle(it, '::before');
            return [band('--from'), band('--to'), parseFloat(left), parseFloat(left) + parseFloat(width)];
        }})(document.querySelector('{selector}'))"
    );
    serde_json::from_value(browser.eval(&script)).unwrap()
}

fn queries(report: &Value) -> impl Iterator<Item = &Value> {
    report["tests"].as_array().unwrap().iter().flat_map(|test| test["queries"].as_array().unwrap())
}

#[test]
#[ignore = "needs chromium"]
fn the_plot_draws_every_change_and_a_mark_opens_its_query() {
    let report = sample();
    let (browser, _page) = show(&render(&report).html);
    assert_eq!(browser.texts("h2")[..2], ["Regressions 1", "Every change, with its interval"]);
    let measured = queries(&report).filter(|query| query["change"].is_f64());
    assert_eq!(browser.texts("#plot a").len(), measured.count());
    let [from, to, low, high] = places(&browser, "#plot .slower i");
    assert!(from < to && to < low && low < high, "{from} {to} {low} {high}");
    let zero = browser.eval("document.querySelector('.axis .zero').offsetLeft").as_f64().unwrap();
    assert!(from < zero && zero < to, "{from} {zero} {to}");
    let ticks = "new Set([...document.querySelectorAll('.axis span')].map(it => it.offsetLeft))";
    assert!(browser.eval(&format!("{ticks}.size")).as_u64() > Some(2));
    let [from, to, low, high] = places(&browser, "#plot .same i");
    assert!(from <= low && high <= to, "{from} {to} {low} {high}");

    assert_eq!(browser.texts(".plan del"), [""; 0]);
    browser.click("#plot .slower code");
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
    let (browser, _page) = show(&render(&report).html);
    let (all, not_run) = (queries(&report).count(), 2);
    browser.type_into("#filter", "LOOKUP slower");
    assert_eq!(browser.texts(".row .query b"), ["lookup #0"]);
    assert_eq!((browser.texts("#plot a").len(), browser.texts(".remark").len()), (1, 0));
    assert_eq!(browser.texts("#shown"), [format!("1 of {} queries", all + not_run)]);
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
    let (browser, _page) = show(&render(&report).html);
    browser.click("#regressions summary");
    assert_eq!(browser.texts("iframe").len(), 3);
    browser.enter("iframe:last-of-type");
    let titles = browser.eval("[...document.querySelectorAll('title')].map(it => it.textContent)");
    let grew = format!("{frame} (90 samples, 90.00%; +80.00%)");
    assert!(titles.as_array().unwrap().contains(&grew.into()), "{titles}");
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
#[ignore = "needs chromium"]
fn changed_results_come_first_and_a_row_has_its_warning_and_its_command() {
    let (browser, _page) = show(&WITH_CHANGED_RESULTS.html);
    let header = browser.texts("header p");
    assert_eq!(header[0], "2 queries changed their result");
    assert!(header[1].contains("4 results compared"), "{header:?}");
    assert_eq!(browser.texts("h2")[0], "Changed results 2");
    let verdicts = browser.texts("#changed-results .verdict.error");
    assert_eq!(verdicts, ["result changed"; 2]);
    assert!(browser.texts("#q3 .note").concat().contains("cannot be compared in full"));
    assert_eq!(browser.texts("#warnings"), [""; 0]);

    browser.click("#q1 summary");
    assert_eq!(browser.texts("#q1 h3")[0], "Rerun");
    const TAB_AND_ENTER: &str = "\u{e004}\u{e007}";
    browser.press("#q1 summary", TAB_AND_ENTER);
    assert_eq!(browser.eval("document.activeElement.className"), "copy");
    assert_eq!(browser.clipboard(), browser.texts("#q1 .command")[0]);
}

#[test]
#[ignore = "needs chromium"]
fn each_row_has_its_own_band_and_says_how_its_sides_differ() {
    let query = |verdict, change: f64, threshold: f64| json!({ "verdict": verdict, "change": change, "threshold": threshold });
    let mut report = report_of("keys", [query("faster", -0.93, 0.05), query("same", 0.12, 0.2)]);
    let excerpts = json!({ "reference": "ORDER BY id", "tested": "ORDER BY user" });
    report["tests"][0]["differences"] = json!([{ "statement": "CREATE", "excerpts": excerpts }]);
    let (browser, _page) = show(&render(&report).html);
    let [narrow, wide] = ["faster", "same"].map(|it| places(&browser, &format!("#plot .{it} i")));
    assert!(wide[0] < narrow[0] && narrow[1] < wide[2] && wide[2] < wide[1], "{narrow:?} {wide:?}");
    assert_eq!(
        browser.texts("#q0 .note"),
        ["the sides differ in `CREATE`: `ORDER BY id` → `ORDER BY user`"]
    );
    assert_eq!(browser.texts("#q1 .note"), ["a change counts from 20% here"]);
}

#[test]
#[ignore = "needs chromium"]
fn the_page_fits_a_phone_and_a_long_name_is_whole() {
    let (mut report, name) = (sample(), "a_name_that_goes_on_".repeat(6));
    let workload = report_of(&name, [slower_workload()])["tests"][0].take();
    report["tests"].as_array_mut().unwrap().push(workload);
    let (browser, _page) = show(&render(&report).html);
    browser.eval("document.querySelectorAll('details').forEach(it => it.open = true)");
    for width in [390, 1024] {
        browser.resize(width);
        let cut = "[...document.querySelectorAll('html, .row, .line > *')]\
                   .filter(it => it.scrollWidth > it.clientWidth + 1).map(it => it.textContent.slice(0, 80))";
        assert_eq!(browser.eval(cut), json!([]), "at {width} px");
        assert_eq!(browser.eval("innerWidth"), width);
    }
    assert!(browser.texts(".query b").contains(&format!("{name} #0")));
}

#[test]
#[ignore = "needs chromium"]
fn the_plot_the_counts_and_the_skipped_queries_follow_the_filter() {
    let mut report = report_of("many", vec![json!({ "verdict": "same", "change": 0.01 }); 100]);
    let not_run =
        ["a", "needle"].map(|text| json!({ "index": 100, "text": text, "reason": "disabled" }));
    report["tests"][0]["not_run"] = json!(not_run);
    let (browser, _page) = show(&render(&report).html);
    let height = || browser.eval("document.getElementById('plot').offsetHeight");
    assert_eq!((height(), browser.texts("#plot code").len()), (600.into(), 0));

    browser.type_into("#filter", "select #42");
    assert_eq!(
        (height(), browser.texts("#plot code")),
        (20.into(), vec!["many #42 SELECT 42".into()])
    );
    assert_eq!(browser.texts("nav a"), ["Same (1 of 100)", "Conditions"]);
    assert_eq!(browser.texts("#same h2"), ["Same 1 of 100"]);

    browser.type_into("#filter", "needle");
    assert_eq!(browser.texts(".not-run"), ["#100 needle"]);
    assert_eq!(browser.texts("#shown, #changes"), ["1 of 102 queries"]);
    assert_eq!(browser.complaints(), json!([]));
}
