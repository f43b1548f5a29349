//! How long a large report takes to write, and whether its page stays usable. Needs chromium.

#[path = "../../tests/cli/support/mod.rs"]
pub mod support;

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use clap::Parser;
use perf_runtime::internal::outcome::{QueryOutcome, Report, Status, TestOutcome, Verdict};
use perf_runtime::internal::store;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use support::{Browser, Sandbox};

/// A real run, whose queries are copied with all their samples, events and plans.
const SAMPLE: &str = include_str!("../../tests/cli/reports/format-1.json");
const QUERIES_IN_A_TEST: usize = 14;
/// One query in so many is a regression.
const REGRESSIONS: usize = 20;
/// The baseline page has so many times fewer queries.
const SMALLER: usize = 100;
const REPEATS: usize = 3;
const FILES: [&str; 4] = ["report.json", "report.html", "report.md", "junit.xml"];

#[derive(Parser)]
struct Args {
    /// The size of the report
    #[arg(long, default_value_t = 7000)]
    queries: usize,
    /// Passed by `cargo bench`. Without it nothing is measured, so `cargo test --benches` is quick.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let Args { queries, bench } = Args::parse();
    if !bench {
        return;
    }
    let sandbox = Sandbox::new();
    let (large, small) = (sandbox.path("large"), sandbox.path("small"));
    let whole = report_of(queries);
    let rendering = median(|| store::write_all(&whole, &large).expect("a writable folder"));
    let contents = FILES.map(|name| fs::read(large.join(name)).expect("each file"));
    let copying = median(|| contents.iter().for_each(|bytes| _ = sandbox.write("copy", bytes)));
    let serialising = median(|| _ = serde_json::to_vec(&whole));

    println!("{queries} queries, the median of {REPEATS}");
    for (name, bytes) in FILES.iter().zip(&contents) {
        println!("  {name:12} {:8.2} MB", bytes.len() as f64 / 1e6);
    }
    show("write all four", rendering, serialising + copying, "JSON alone and writing the bytes");

    let fewer = queries.div_ceil(SMALLER);
    store::write_all(&report_of(fewer), &small).expect("a writable folder");
    let browser = Browser::start();
    let baseline = use_page(&browser, &small, fewer);
    for ((action, time), (_, baseline)) in use_page(&browser, &large, queries).iter().zip(baseline)
    {
        show(action, *time, baseline, &format!("a page of {fewer}"));
    }
}

fn report_of(count: usize) -> Report {
    let mut report: Report = serde_json::from_str(SAMPLE).expect("a report");
    let real = |verdict| {
        let mut all = report.tests.iter().flat_map(|test| &test.queries);
        all.find(|query| query.verdict == verdict).expect("the sample has one").clone()
    };
    let (slower, same) = (real(Verdict::Slower), real(Verdict::Same));
    let mut random = StdRng::seed_from_u64(1);
    let mut query = |number: usize| {
        let (model, changes) = match number % REGRESSIONS {
            0 => (&slower, 0.08..2.0),
            _ => (&same, -0.03..0.03),
        };
        let change = random.random_range(changes);
        QueryOutcome {
            index: number % QUERIES_IN_A_TEST,
            text: format!("{} /* query{number}. */", model.text),
            change: Some(change),
            interval: Some([change - 0.02, change + 0.02]),
            ..model.clone()
        }
    };
    let test = |first: usize| TestOutcome {
        name: format!("test{}", first / QUERIES_IN_A_TEST),
        status: Status::Green,
        queries: (first..count.min(first + QUERIES_IN_A_TEST)).map(&mut query).collect(),
        ..TestOutcome::default()
    };
    report.tests = (0..count).step_by(QUERIES_IN_A_TEST).map(test).collect();
    report
}

/// What a reader does, each until it has been drawn.
fn use_page(browser: &Browser, folder: &Path, queries: usize) -> [(&'static str, Duration); 5] {
    let load = median(|| {
        browser.open(&folder.join("report.html"));
        browser.settle();
    });
    let filter = |text: &str| {
        let field = "document.getElementById('filter')";
        browser.eval(&format!(
            "({field}.value = '{text}', {field}.dispatchEvent(new Event('input')))"
        ));
        browser.settle();
    };
    let narrow = timed(|| filter("query0."));
    assert_eq!(browser.texts("#shown"), [format!("1 of {queries} queries")]);
    let widen = timed(|| filter(""));
    let sort = median(|| browser.click("#regressions [data-key=change]"));
    let open = timed(|| browser.click("#regressions summary"));
    assert_eq!(browser.texts(".row[open] .plan").len(), 1);
    [("load", load), ("filter", narrow), ("clear it", widen), ("sort", sort), ("open a row", open)]
}

fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

fn median(mut work: impl FnMut()) -> Duration {
    let mut times = [(); REPEATS].map(|()| timed(&mut work));
    times.sort();
    times[REPEATS / 2]
}

fn show(what: &str, time: Duration, baseline: Duration, of: &str) {
    let ratio = time.div_duration_f64(baseline);
    let [time, baseline] = [time, baseline].map(|time| time.as_secs_f64());
    println!("{what:14} {time:7.3} s  {ratio:6.1} times {of} ({baseline:.3} s)");
}
