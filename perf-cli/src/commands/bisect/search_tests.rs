use super::*;
use crate::commands::bisect::reading::Evidence;

/// A build with this time cannot run the query.
const BROKEN: f64 = 0.0;

/// Compares exact times with a threshold of 5%.
fn compare(times: &[f64], pair: Pair) -> Reading {
    let sides = Role::BOTH.into_iter().filter(|role| times[pair[*role]] == BROKEN).collect_vec();
    if !sides.is_empty() {
        return Reading::Failed { sides, why: "broken".into() };
    }
    let evidence = |size: f64| if size > 0.05 { Evidence::exactly(size) } else { Evidence::Absent };
    let size = (times[pair.tested] / times[pair.reference]).ln();
    Reading::Measured(vec![(Change::Slower, evidence(size)), (Change::Faster, evidence(-size))])
}

fn unsure(at_most: f64) -> Reading {
    Reading::Measured(vec![(Change::Slower, Evidence::Unsure { at_most })])
}

fn run(builds: usize, mut take: impl FnMut(Step) -> Reading) -> (Finding, Vec<Step>) {
    let mut observations = Vec::new();
    loop {
        match (Search { last: builds - 1, builds, observations: &observations }).conclude() {
            Ok(finding) => return (finding, observations.iter().map(|it| it.step).collect()),
            Err(step) => observations.push(Observation { step, reading: take(step) }),
        }
        assert!(observations.len() < 200, "the search does not end");
    }
}

fn exact(times: &[f64]) -> (Finding, Vec<Step>) {
    run(times.len(), |step| compare(times, step.pair))
}

#[track_caller]
fn since(finding: Finding) -> ([usize; 2], Option<Fix>) {
    let Finding::Since { found, fix } = finding else { panic!("{finding:?}") };
    ([found.pair.reference, found.pair.tested], fix)
}

fn levels(runs: &[(usize, f64)]) -> Vec<f64> {
    runs.iter().flat_map(|&(count, time)| vec![time; count]).collect()
}

#[test]
fn the_largest_regression_is_found_among_smaller_changes() {
    let mended = [4.0, 6.0, 8.0, 5.0, 13.0, 154.0, 15.0, 12.0];
    assert_eq!(since(exact(&mended).0), ([4, 5], Some(Fix::In(6))));
    let lasting = [9.0, 14.0, 15.0, 14.0, 12.0, 126.0, 110.0, 136.0];
    assert_eq!(since(exact(&lasting).0), ([4, 5], Some(Fix::NotUpTo(7))));
    assert_eq!(since(exact(&[9.0, 9.0, 3.0]).0), ([1, 2], None));
}

#[test]
fn a_long_list_is_halved_wherever_the_change_is() {
    for good in 1..100 {
        let (finding, steps) = exact(&levels(&[(good, 10.0), (100 - good, 20.0)]));
        assert_eq!(since(finding).0, [good - 1, good]);
        assert!(steps.len() <= 10 + FEW_BUILDS, "{good}: {}", steps.len());
    }
}

#[test]
fn a_regression_between_equal_ends_is_found_if_it_spans_a_sixteenth() {
    for good in 1..150 {
        let finding = exact(&levels(&[(good, 10.0), (10, 30.0), (150 - good, 10.0)])).0;
        assert_eq!(since(finding), ([good - 1, good], Some(Fix::In(good + 10))));
    }
    assert_eq!(exact(&[10.0; 100]).0, Finding::Unchanged(pair(0, 99)));
}

#[test]
fn builds_that_cannot_run_it_are_stepped_over() {
    let times = levels(&[(3, BROKEN), (20, 10.0), (2, BROKEN), (20, 30.0), (1, BROKEN)]);
    assert_eq!(since(exact(&times).0), ([22, 25], Some(Fix::NotUpTo(44))));
    let nameless = |step: Step| match compare(&times, step.pair) {
        Reading::Failed { why, .. } => Reading::Failed { sides: Vec::new(), why },
        measured => measured,
    };
    assert_eq!(since(run(times.len(), nameless).0).0, [22, 25]);
    assert_eq!(exact(&[BROKEN, 1.0, BROKEN]).0, Finding::Untestable);
}

#[test]
fn an_unsure_step_is_repeated_only_if_it_could_matter() {
    let times = [10.0, 10.0, 30.0, 30.0];
    let (finding, steps) = run(4, |step| match (step.pair.tested, step.effort) {
        (1, _) => unsure(0.2),
        (2, Effort::Quick) => unsure(2.0),
        _ => compare(&times, step.pair),
    });
    assert_eq!(since(finding).0, [1, 2]);
    assert!(steps.contains(&Step { pair: pair(1, 2), effort: Effort::Full }));

    let (_, steps) = run(4, |step| match step.pair.tested {
        1 => unsure(0.2),
        _ => compare(&times, step.pair),
    });
    assert_eq!(steps.iter().filter(|step| step.pair.tested == 1).count(), 1);
}

#[test]
fn a_rough_figure_does_not_hide_the_larger_regression() {
    let rough =
        Reading::Measured(vec![(Change::Slower, Evidence::Seen { size: 0.5, at_most: 2.0 })]);
    let (finding, _) = run(3, |step| match (step.pair.tested, step.effort) {
        (2, Effort::Quick) => rough.clone(),
        _ => compare(&[10.0, 20.0, 100.0], step.pair),
    });
    assert_eq!(since(finding).0, [1, 2]);
}

#[test]
fn a_build_that_stays_unsure_is_stepped_over() {
    let times = levels(&[(10, 10.0), (11, 30.0)]);
    let (finding, _) = run(times.len(), |step| match step.pair.tested {
        10 => unsure(2.0),
        _ => compare(&times, step.pair),
    });
    assert_eq!(since(finding).0, [9, 11]);
    assert_eq!(run(40, |_| unsure(2.0)).0, Finding::Unchanged(pair(0, 39)));
}

#[test]
fn a_false_alarm_of_a_quick_step_is_no_finding() {
    let (finding, _) = run(3, |step| match step.effort {
        Effort::Quick => compare(&[10.0, 12.0, 12.0], step.pair),
        _ => compare(&[10.0; 3], step.pair),
    });
    assert_eq!(finding, Finding::Unchanged(pair(0, 2)));
}

#[test]
fn a_creeping_change_is_laid_on_no_build() {
    let (finding, _) = exact(&[100.0, 104.0, 108.0, 112.0, 116.0]);
    assert!(matches!(finding, Finding::Gradual(it) if it.pair == pair(0, 4)), "{finding:?}");
}

#[test]
fn a_speed_up_hides_no_regression() {
    let (finding, _) = exact(&[100.0, 104.0, 108.0, 112.0, 104.0, 108.0, 112.0, 116.0]);
    assert!(matches!(finding, Finding::Gradual(it) if it.change == Change::Slower), "{finding:?}");
    let times = levels(&[(20, 10.0), (20, 30.0), (20, 5.0)]);
    assert_eq!(since(exact(&times).0), ([19, 20], Some(Fix::In(40))));
}

#[test]
fn a_build_just_within_the_time_limit_has_not_fixed_a_timeout() {
    let times = [2.0, 4.0 * TIMED_OUT, 14.0, 2.0];
    assert_eq!(since(exact(&times).0), ([0, 1], Some(Fix::In(3))));
}
