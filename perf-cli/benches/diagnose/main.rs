//! How often the search names the right settings, and what it costs.

#[path = "../verdicts/load.rs"]
mod load;
mod seeded;

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use itertools::Itertools;
use perf_runtime::internal::outcome::{Cause, MeasureKind, QueryOutcome};
use perf_runtime::internal::plan::Plan;
use perf_runtime::internal::runner::{Event, RunConfig, Runner, stage};
use perf_runtime::internal::side::SideConfig;
use perf_runtime::internal::source::sql_file;

#[derive(Parser)]
struct Args {
    #[arg(long, value_delimiter = ',', default_value = "seeded,regressions,unchanged")]
    part: Vec<Part>,
    /// The seed of the first seeded case
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[arg(long, default_value_t = 20)]
    cases: u64,
    /// Only these of the real regressions
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// Keep each core busy in random bursts
    #[arg(long)]
    loaded: bool,
    /// Passed by `cargo bench`. Without it nothing is measured, so `cargo test --benches` is quick.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// One or two slow settings among 40 harmless ones
    Seeded,
    /// Real regressions: the setting, the cost, and whether the reproducer shows it
    Regressions,
    /// Identical sides, with and without the search
    Unchanged,
}

/// A test of one query, with the time of its stages.
struct Timed {
    query: QueryOutcome,
    /// From the first measurement to the end of confirmation, restarts included.
    measuring: Duration,
    searching: Duration,
}

fn main() {
    perf_runtime::internal::side::serve_if_engine();
    let args = Args::parse();
    let _load = args.loaded.then(load::Load::start);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.expect("a runtime");
    for part in args.part.iter().filter(|_| args.bench) {
        match part {
            Part::Seeded => runtime.block_on(seeded_cases(args.seed..args.seed + args.cases)),
            Part::Regressions => runtime.block_on(regressions(&args.only)),
            Part::Unchanged => runtime.block_on(unchanged()),
        }
    }
}

async fn seeded_cases(seeds: Range<u64>) {
    let harmless = seeded::harmless_settings().await;
    let (mut exact, mut wrong, mut costs) = (0, 0, Vec::new());
    for seed in seeds.clone() {
        let case = seeded::Case::new(seed, &harmless);
        let tested = SideConfig { settings: case.settings, ..SideConfig::default() };
        let timed = run(&parse(&case.sql), RunConfig { tested, ..config() }).await;
        let cause = timed.cause();
        let named = cause.searches.iter().flat_map(|it| &it.settings).map(|it| &*it.name);
        exact += usize::from(cause.settings.keys().eq(&case.slow));
        wrong += usize::from(named.into_iter().any(|name| !case.slow.contains(&name)));
        costs.extend((timed.query.change >= Some(1.0)).then(|| timed.cost()));
        println!("seed {seed}, {}: {}", case.slow.join(" and "), timed.summary());
    }
    println!("{exact} of {} named exactly, and {wrong} wrongly", seeds.count());
    costs.sort_by(f64::total_cmp);
    if let Some(most) = costs.last() {
        let (median, within) = (costs[costs.len() / 2], costs.partition_point(|it| *it <= 1.0));
        println!(
            "search over measurement and confirmation, for the {} changes of twofold or more: \
             median {median:.2}, most {most:.2}, at most 1 in {within}",
            costs.len()
        );
    }
}

async fn regressions(only: &[String]) {
    let side = |spec: &str, settings: &[(&str, &str)]| SideConfig {
        spec: spec.parse().expect("a side"),
        settings: settings
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect(),
        ..SideConfig::default()
    };
    let upgrade = || [side("embedded:26.5", &[]), side("embedded:26.7", &[])];
    let blocks = ["65536", "700000"].map(|size| side("embedded", &[("max_block_size", size)]));
    let no_index = [side("embedded", &[]), side("embedded", &[("use_skip_indexes", "0")])];
    for (name, [reference, tested]) in [
        ("join_build_side", upgrade()),
        ("lost_key_pruning", upgrade()),
        ("slow_planning", upgrade()),
        ("changed_result", upgrade()),
        ("lost_skip_index", no_index),
        ("more_memory", blocks),
    ] {
        if !only.is_empty() && !only.iter().any(|it| it == name) {
            continue;
        }
        let mut config = RunConfig { reference: Some(reference), tested, ..config() };
        config.rules.fail_on.extend((name == "more_memory").then_some(MeasureKind::PeakMemory));
        let mut first = config.clone();
        first.rules.compare_results = name == "changed_result";
        let file = format!("{}/tests/cli/regressions/{name}.sql", env!("CARGO_MANIFEST_DIR"));
        let timed = run(&sql_file::read(Path::new(&file)).expect("a test"), first).await;
        println!("{name}: {}", timed.summary());
        let sql = timed.cause().reproducer.and_then(|it| it.sql).expect("a reproducer");
        let again = run(&parse(&sql), RunConfig { diagnose: false, ..config }).await.query;
        println!("  its reproducer: {}", again.failures.iter().map(|it| &it.message).join("; "));
    }
}

async fn unchanged() {
    const PAIRS: usize = 5;
    let plan = parse("SET max_threads = 1; SELECT sum(sipHash64(number)) FROM numbers(1000000)");
    let (mut ratios, mut searching) = (Vec::new(), Duration::ZERO);
    for _ in 0..PAIRS {
        let without = run(&plan, RunConfig { diagnose: false, ..config() }).await;
        let with = run(&plan, config()).await;
        let per_round = |it: &Timed| (it.measuring + it.searching) / it.query.runs as u32;
        ratios.push(per_round(&with).div_duration_f64(per_round(&without)));
        searching += with.searching;
    }
    ratios.sort_by(f64::total_cmp);
    println!(
        "unchanged, {PAIRS} runs: {searching:?} of searching; a round takes {:.2} times as long \
         as under --no-diagnose",
        ratios[PAIRS / 2]
    );
}

fn config() -> RunConfig {
    RunConfig { reference: Some(SideConfig::default()), diagnose: true, ..RunConfig::default() }
}

fn parse(sql: &str) -> Plan {
    sql_file::parse(Path::new("case.sql"), sql).expect("a test")
}

async fn run(plan: &Plan, config: RunConfig) -> Timed {
    let (mut runner, mut stages) = (Runner::new(config), Vec::new());
    let mut note = |event: Event<'_>| {
        if let Event::Stage(stage) = event {
            stages.push((stage.to_owned(), Instant::now()));
        }
    };
    let mut outcome = runner.run(plan, &mut note).await;
    runner.finish().await;
    assert!(outcome.failures.is_empty(), "the benchmark broke: {:?}", outcome.failures);
    let start = |name| stages.iter().find(|(stage, _)| stage == name).map(|(_, at)| *at);
    let [first, end] = [stage::MEASURE, stage::TEARDOWN].map(|name| start(name).expect("a stage"));
    let search = start(stage::DIAGNOSE).unwrap_or(end);
    Timed { query: outcome.queries.remove(0), measuring: search - first, searching: end - search }
}

impl Timed {
    fn cause(&self) -> Cause {
        self.query.cause.clone().unwrap_or_default()
    }

    fn cost(&self) -> f64 {
        self.searching.div_duration_f64(self.measuring)
    }

    fn summary(&self) -> String {
        let Timed { query, measuring, searching } = self;
        let found = self.cause().searches.into_iter().map(|search| {
            let names = search.settings.into_iter().map(|setting| setting.name).join(", ");
            format!("{:?} of {} [{names}]", search.cure, search.candidates)
        });
        format!(
            "×{:.2} {}; {}; {searching:.2?} against {measuring:.2?} ({:.2?} of it runs), ratio {:.2}",
            query.change.unwrap_or_default() + 1.0,
            query.verdict,
            found.format(", "),
            query.elapsed,
            self.cost()
        )
    }
}
