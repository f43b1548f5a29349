//! Regressions that ClickHouse's users have met, on the releases that have them. Each file's first
//! line says what went wrong. Only what holds by a wide margin is asserted.

use perf_runtime::internal::outcome::{
    Confirmation, Cure, Measure, MeasureKind, MeasureVerdict, QueryOutcome, Verdict,
};

use crate::support::{Ran, Sandbox};

const UPGRADE: &str = "--reference embedded:26.5 --tested embedded:26.7";

fn run(name: &str, flags: &str) -> (Ran, QueryOutcome) {
    let sandbox = Sandbox::new();
    let file = format!("{}/tests/cli/regressions/{name}.sql", env!("CARGO_MANIFEST_DIR"));
    let ran = Ran::of(sandbox.command(&["run", &file]).args(flags.split(' ')));
    (ran, sandbox.queries().remove(0))
}

/// The line on its cause must hold `cause`.
fn slower(name: &str, flags: &str, cause: &str) -> QueryOutcome {
    let (ran, query) = run(name, flags);
    let found = (query.verdict, query.confirmation);
    assert_eq!(found, (Verdict::Slower, Some(Confirmation::Confirmed)), "{ran}");
    ran.expect_code(1).expect_text(cause);
    query
}

fn grew(query: &QueryOutcome, kind: MeasureKind) -> Measure {
    assert_eq!(query.measures[&kind].verdict, MeasureVerdict::More, "{:?}", query.measures);
    query.measures[&kind]
}

/// Each setting that the search has shown to be a full cure, as `name=value`.
fn cure(query: &QueryOutcome) -> String {
    let cause = query.cause.as_ref().unwrap();
    assert!(cause.searches.iter().all(|search| search.cure != Cure::Unknown), "{cause:?}");
    assert_eq!(cause.searches.len(), 1);
    perf_runtime::internal::report::text::pairs(&cause.settings)
}

#[test]
fn lost_key_pruning() {
    let query = slower("lost_key_pruning", UPGRADE, "cause: reading (");
    let changes = query.cause.as_ref().unwrap().plan_changes.concat();
    assert!(changes.contains("no longer pruned by PrimaryKey"), "{changes}");
    assert_eq!(cure(&query), "");
    let rows = grew(&query, MeasureKind::RowsRead);
    assert!(rows.reference < 100_000.0 && rows.tested == 20_000_000.0, "{rows:?}");
}

#[test]
fn lost_skip_index() {
    let query =
        slower("lost_skip_index", "--tested-set use_skip_indexes=0", "pruned by Skip by_code");
    assert_eq!(grew(&query, MeasureKind::RowsRead).tested, 2_000_000.0);
    assert_eq!(cure(&query), "use_skip_indexes=1");
}

#[test]
fn slow_planning_even_with_no_budget() {
    let flags = format!("{UPGRADE} --query-budget 0.1");
    let query = slower("slow_planning", &flags, "cause: planning (");
    grew(&query, MeasureKind::Cpu);
    assert!(query.cause.unwrap().one_sided_events.contains("QueryAnalysisMicroseconds"));
}

#[test]
fn join_build_side() {
    let query = slower("join_build_side", UPGRADE, "join build side buyers and towns → sales");
    grew(&query, MeasureKind::RowsRead);
    let search = &query.cause.as_ref().unwrap().searches[0];
    let [setting] = &search.settings[..] else { panic!("{search:?}") };
    assert_eq!(setting.name, "query_plan_merge_expression_into_join");
    assert_eq!(setting.change.as_ref().unwrap().version, "26.7");
}

#[test]
fn lost_short_circuit() {
    grew(&slower("lost_short_circuit", UPGRADE, "cause: "), MeasureKind::PeakMemory);
}

#[test]
fn map_read_per_key() {
    let query =
        slower("map_read_per_key", "--reference embedded:26.7 --tested embedded:26.5", "cause: ");
    grew(&query, MeasureKind::PeakMemory);
}

#[test]
fn more_memory_is_named_and_red_only_when_asked() {
    // Too few runs for a verdict on time, which is not the point here and has no wide margin.
    let flags =
        "--reference-set max_block_size=65536 --tested-set max_block_size=700000 --max-runs 4";
    let (ran, query) = run("more_memory", flags);
    ran.expect_code(0).expect_text("· peak memory");
    grew(&query, MeasureKind::PeakMemory);

    let (ran, query) = run("more_memory", &format!("{flags} --fail-on memory"));
    ran.expect_code(1).expect_text("--fail-on memory");
    assert_eq!(query.confirmation, Some(Confirmation::Confirmed));
    assert_eq!(cure(&query), "max_block_size=65536");
}

#[test]
fn changed_result() {
    let (ran, query) = run("changed_result", &format!("{UPGRADE} --compare-results --max-runs 2"));
    assert_eq!(cure(&query), "use_legacy_to_time=1");
    ran.expect_code(1)
        .expect_text("ClickHouse 26.7 on use_legacy_to_time: Use the new `toTime` function")
        .expect_text("`t` is DateTime('UTC') on the reference and Time on the tested side")
        .expect_text(
            "row 1: `t` is `1970-01-02 10:00:00` on the reference, `10:00:00` on the tested",
        );
}

#[test]
fn partial_sums() {
    let (ran, _) = run("partial_sums", &format!("{UPGRADE} --compare-results --max-runs 2"));
    ran.expect_code(1)
        .expect_text("`sum(units)` is `100` on the reference, `40` on the tested side");
}
