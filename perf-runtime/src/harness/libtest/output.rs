//! Prints results in libtest's shape, which editors and CI tools read.
//!
//! libtest-mimic prints a test's name before it runs and its closing line straight after the last
//! one, which leaves no room for progress, for tables or for a failure outside any test.

use std::time::Instant;

use anstyle::AnsiColor;
use itertools::Itertools;
use serde_json::json;

use super::Target;
use super::args::Format;
use crate::harness::messages::{print, print_error, warn};
use crate::harness::suite::Reporter;
use crate::outcome::{Report, Status, TestOutcome};
use crate::report;

pub struct Output {
    target: Target,
    format: Format,
    started: Instant,
}

impl Output {
    pub fn start(target: Target, format: Format, tests: usize) -> Output {
        match format {
            Format::Json => {
                event(json!({"type": "suite", "event": "started", "test_count": tests}))
            }
            _ => print(format_args!("\nrunning {}\n", report::several(tests, "test"))),
        }
        Output { target, format, started: Instant::now() }
    }

    /// Returns whether the run is green.
    pub fn finish(self, report: &Report, filtered_out: usize) -> bool {
        let with = |status| report.tests.iter().filter(move |test| test.status == status);
        let [passed, failed, ignored] =
            [Status::Green, Status::Red, Status::Skipped].map(|status| with(status).count());
        let green = failed == 0 && report.all_failures().next().is_none();
        let seconds = self.started.elapsed().as_secs_f64();
        if self.format == Format::Json {
            event(json!({
                "type": "suite", "event": if green { "ok" } else { "failed" }, "passed": passed,
                "failed": failed, "ignored": ignored, "measured": 0, "filtered_out": filtered_out,
                "exec_time": seconds,
            }));
            report.failures.iter().for_each(|failure| print_error(&failure.message));
            return green;
        }
        if failed > 0 {
            let names = with(Status::Red).map(|test| &test.name).join("\n    ");
            print(format_args!("\nfailures:\n    {names}\n"));
        }
        print(format_args!(
            "\ntest result: {}. {passed} passed; {failed} failed; {ignored} ignored; 0 measured; \
             {filtered_out} filtered out; finished in {seconds:.2}s\n\n",
            word(if green { Status::Green } else { Status::Red })
        ));
        if green && report::Summary::measured_nothing(report) {
            warn("nothing was measured");
        }
        green
    }
}

impl Reporter for Output {
    fn select(&self, test: &str) -> Vec<String> {
        self.target.command(test)
    }

    fn begin(&mut self, test: &str) {
        if self.format == Format::Json {
            event(json!({"type": "test", "event": "started", "name": test}));
        }
    }

    fn show(&mut self, test: &TestOutcome) {
        let (name, word) = (&test.name, word(test.status));
        let table = || report::terminal_test(test);
        match (self.format, test.status) {
            (Format::Json, status) => event(json!({
                "type": "test",
                "name": name,
                "event": match status {
                    Status::Green => "ok",
                    Status::Red => "failed",
                    Status::Skipped => "ignored",
                },
                "message": test.skip_reason,
                "stdout": anstream::adapter::strip_str(&table()).to_string(),
            })),
            (Format::Terse, Status::Green) => print("."),
            (Format::Terse, Status::Skipped) => print("i"),
            (Format::Terse, Status::Red) => print(format_args!("F\n{}\n", table().trim_end())),
            (Format::Pretty, Status::Skipped) => {
                let why = test.skip_reason.as_deref().unwrap_or_default();
                print(format_args!("test {name} ... {word}, {why}\n"));
            }
            (Format::Pretty, _) => {
                print(format_args!("test {name} ... {word}\n{}\n\n", table().trim_end()));
            }
        }
    }
}

fn word(status: Status) -> String {
    let (colour, word) = match status {
        Status::Green => (AnsiColor::Green, "ok"),
        Status::Red => (AnsiColor::Red, "FAILED"),
        Status::Skipped => (AnsiColor::Yellow, "ignored"),
    };
    format!("{0}{word}{0:#}", colour.on_default())
}

fn event(json: serde_json::Value) {
    print(format_args!("{json}\n"));
}
