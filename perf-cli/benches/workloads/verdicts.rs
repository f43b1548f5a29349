//! Alarms between identical sides, and on a worse schema, through the runner that tests use.

use std::collections::BTreeMap;

use perf_runtime::internal::outcome::{Confirmation, QueryOutcome, Verdict};
use perf_runtime::internal::plan::{Body, Plan, Query, Sides};
use perf_runtime::internal::runner::{RunConfig, Runner};
use perf_runtime::internal::side::SideConfig;

const WORKLOAD: [(&str, &str); 7] = [
    ("recordcount", "10000"),
    ("readproportion", "0.9"),
    ("updateproportion", "0.1"),
    ("requestdistribution", "zipfian"),
    ("threadcount", "2"),
    ("sliceoperations", "30"),
    ("maxexecutiontime", "4"),
];

pub async fn count(runs: u64) {
    println!(
        "\n| sides | runs | slower | faster | cleared by confirming | median rounds | median change in time per operation | its median 95% interval |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (name, granularity, runs) in
        [("identical", "128", runs), ("index granularity 8192 for 128", "8192", 1)]
    {
        let mut outcomes = Vec::new();
        for _ in 0..runs {
            outcomes.push(measure(granularity).await);
        }
        let count = |test: fn(&QueryOutcome) -> bool| outcomes.iter().filter(|it| test(it)).count();
        let median =
            |of: fn(&QueryOutcome) -> f64| crate::median(outcomes.iter().map(of).collect());
        println!(
            "| {name} | {runs} | {} | {} | {} | {} | {:+.1}% | ±{:.1}% |",
            count(|it| it.verdict == Verdict::Slower),
            count(|it| it.verdict == Verdict::Faster),
            count(|it| it.confirmation == Some(Confirmation::Cleared)),
            median(|it| it.runs as f64),
            median(|it| it.metrics[0].change.unwrap_or(f64::NAN) * 100.0),
            median(|it| it.metrics[0].interval.map_or(f64::NAN, |[low, high]| (high - low) * 50.0)),
        );
    }
}

/// On two new engines.
async fn measure(tested_granularity: &str) -> QueryOutcome {
    let sides = Sides { reference: "128", tested: tested_granularity }.map(|granularity| {
        let pairs = WORKLOAD.into_iter().chain([("clickhouse.granularity", granularity)]);
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect::<BTreeMap<_, _>>()
    });
    let queries = vec![Query::new(Body::Workload(sides))];
    let plan = Plan { name: "workloads".into(), queries, ..Plan::default() };
    let reference = Some(SideConfig::default());
    let mut runner = Runner::new(RunConfig { reference, ..RunConfig::default() });
    let mut test = runner.run(&plan, &mut |_| {}).await;
    runner.finish().await;
    let broke = !test.failures.is_empty() || test.queries[0].verdict == Verdict::Error;
    assert!(!broke, "the benchmark broke: {test:?}");
    test.queries.remove(0)
}
