//! What a ranking costs as its candidates grow in number, and how often twins tie.

#[path = "../tests/cli/support/mod.rs"]
pub mod support;

use std::time::Instant;

use clap::Parser;
use itertools::Itertools;
use perf_runtime::internal::outcome::Subject;
use perf_runtime::internal::store;
use support::{Ran, Sandbox};

const TEST: &str = "
    INSERT INTO events SELECT number, cityHash64(number) % 1000, cityHash64(number, 1) % 50,
        concat('/page/', toString(cityHash64(number, 2) % 100000)) FROM numbers(ROWS);
    SELECT uniqExact(url) FROM events WHERE user < 20;
    SELECT uniqExact(url) FROM events WHERE project = 7;
    SELECT project, max(url) FROM events GROUP BY project ORDER BY project";
/// The candidates take these in turn, so that each one past the fourth has a twin.
const KEYS: [&str; 4] = ["id", "(user, id)", "(project, id)", "url"];

#[derive(Parser)]
struct Args {
    /// The numbers of candidates; the first is the baseline of the others
    #[arg(long, value_delimiter = ',', default_value = "4,8")]
    candidates: Vec<usize>,
    /// The rows of each candidate's table
    #[arg(long, default_value_t = 500_000)]
    rows: u64,
    /// Passed by `cargo bench`. Without it nothing is measured, so `cargo test --benches` is quick.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let Args { candidates, rows, bench } = Args::parse();
    if !bench {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("events.sql", TEST.replace("ROWS", &rows.to_string()));
    let mut baseline = None;
    for count in candidates {
        let files = KEYS.iter().cycle().take(count).enumerate().map(|(at, key)| {
            let columns = "id UInt64, user UInt32, project UInt32, url String";
            let table =
                format!("CREATE TABLE events ({columns}) ENGINE = MergeTree ORDER BY {key}");
            sandbox.write(&format!("{at}.sql"), table)
        });
        let mut command = sandbox.command(&["rank", "events.sql", "--history=off", "--candidate"]);
        command.args(files);
        let started = Instant::now();
        Ran::of(&mut command).expect_code(0);
        let time = started.elapsed();

        let (fewer, their_time) = *baseline.get_or_insert((count, time));
        let ratio = time.div_duration_f64(their_time);
        let report = store::read(&sandbox.path("out")).expect("a report");
        let rows = &report.tests[0].ranking.as_ref().expect("a ranking").rows;
        let rows = rows.iter().filter(|row| !matches!(row.subject, Subject::Column { .. }));
        let twins =
            rows.flat_map(|row| row.scores.iter().zip(&row.scores[KEYS.len().min(count)..]));
        let ties = twins.map(|(a, b)| a.map(|it| it.rank) == b.map(|it| it.rank)).collect_vec();
        println!(
            "{count} candidates: {time:.1?}, {ratio:.2} times the time of {fewer}; \
             twins tie in {} of {} comparisons",
            ties.iter().filter(|is_tie| **is_tie).count(),
            ties.len()
        );
    }
}
