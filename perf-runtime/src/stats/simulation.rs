//! The rules against seeded machines whose truth is known.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Doubt, Finding, Next, Rounds, Run, Schedule, find, judge_cpu_time};
use crate::outcome::{Evidence, Verdict};
use crate::plan::{Role, Sides};

const PAIRED: Schedule = Schedule {
    duet: false,
    threshold: 0.05,
    budget: Duration::from_secs(30),
    min_rounds: 0,
    min_rounds_alone: 0,
    max_rounds: None,
    target: None,
    fails_on_cpu: false,
    may_merge: false,
};
const DUET: Schedule = Schedule { duet: true, ..PAIRED };

/// The run that a machine is asked for.
struct Turn {
    role: Role,
    pair: usize,
    round: usize,
    duet: bool,
}

/// Milliseconds of CPU time and of wall time.
type Times = (f64, f64);

fn measure(schedule: Schedule, mut machine: impl FnMut(Turn) -> Times) -> (Finding, Vec<Rounds>) {
    measure_under_load(schedule, |turn| (machine(turn), 0.0))
}

/// Follows the schedule through its restarts. The machine also says for how many milliseconds each
/// run was queued.
fn measure_under_load(
    schedule: Schedule,
    mut machine: impl FnMut(Turn) -> (Times, f64),
) -> (Finding, Vec<Rounds>) {
    let (mut pairs, mut elapsed) = (vec![Rounds::default()], Duration::ZERO);
    loop {
        let pair = pairs.len() - 1;
        let (list, duet) = match schedule.next(&pairs, elapsed) {
            Next::Done(finding) if !schedule.wants_restart(&pairs, &finding) => {
                return (finding, pairs);
            }
            Next::Done(_) => {
                pairs.push(Rounds::default());
                elapsed = Duration::ZERO;
                continue;
            }
            Next::Alone => (&mut pairs[pair].alone, false),
            Next::Duet => (&mut pairs[pair].duet, true),
        };
        let round = list.len();
        list.push(Sides::from_fn(|role| {
            let ((cpu, wall), queued) = machine(Turn { role, pair, round, duet });
            let [cpu, wall, queued] =
                [cpu, wall, queued].map(|ms| Duration::from_secs_f64(ms / 1000.0));
            elapsed += wall;
            Run { wall, cpu, queued, ..Run::default() }
        }));
    }
}

fn counts(pairs: &[Rounds]) -> Vec<usize> {
    pairs.iter().map(Rounds::count).collect()
}

/// A log-normal factor, near enough.
fn noise(random: &mut StdRng, spread: f64) -> f64 {
    let normal: f64 = (0..12).map(|_| random.random::<f64>()).sum::<f64>() - 6.0;
    (normal * spread).exp()
}

/// Runs alone differ by 14%, and runs in a duet by 3%.
fn noisy(random: &mut StdRng, truth: Sides<Times>) -> impl FnMut(Turn) -> Times {
    move |turn| {
        let (cpu, wall) = truth[turn.role];
        let speed = noise(random, if turn.duet { 0.02 } else { 0.1 });
        (cpu * speed, wall * speed * noise(random, 0.01))
    }
}

fn tested(cpu: f64, wall: f64) -> Sides<Times> {
    Sides { reference: (100.0, 100.0), tested: (cpu, wall) }
}

fn findings(schedule: Schedule, truth: Sides<Times>, trials: usize) -> Vec<Finding> {
    let mut random = StdRng::seed_from_u64(7);
    (0..trials).map(|_| measure(schedule, noisy(&mut random, truth)).0).collect()
}

fn count(findings: &[Finding], verdict: Verdict) -> usize {
    findings.iter().filter(|finding| finding.judgement.verdict == verdict).count()
}

#[test]
fn thousands_of_unchanged_queries_raise_no_alarm_and_their_intervals_hold_zero() {
    let found = findings(DUET, tested(100.0, 100.0), 3000);
    assert_eq!(count(&found, Verdict::Slower) + count(&found, Verdict::Faster), 0);
    assert!(count(&found, Verdict::Same) >= 2970);
    let intervals = found.iter().filter_map(|finding| finding.judgement.interval);
    assert!(intervals.filter(|[low, high]| *low <= 0.0 && 0.0 <= *high).count() >= 2850);
}

#[test]
fn looking_after_every_round_raises_no_alarm_with_no_threshold_to_help() {
    let eager = Schedule { threshold: 0.0, ..PAIRED };
    let found = findings(eager, tested(100.0, 100.0), 100);
    assert_eq!(count(&found, Verdict::Slower) + count(&found, Verdict::Faster), 0);
}

/// One query in twenty has processes that differ by 4%, and the others by 0.7%.
fn findings_on_unequal_processes(factor: f64) -> Vec<Finding> {
    let mut random = StdRng::seed_from_u64(8);
    let query = |number| {
        let spread = if number % 20 == 0 { 0.04 } else { 0.007 };
        let biases = [(); 6].map(|()| factor * noise(&mut random, spread));
        let machine = |turn: Turn| {
            let bias = if turn.role == Role::Tested { biases[turn.pair] } else { 1.0 };
            let time = 100.0 * bias * noise(&mut random, 0.01);
            (time, time)
        };
        measure(DUET, machine).0
    };
    (0..2000).map(query).collect()
}

#[test]
fn a_lasting_difference_between_processes_seldom_makes_a_change_or_hides_one() {
    let unchanged = findings_on_unequal_processes(1.0);
    assert!(count(&unchanged, Verdict::Slower) + count(&unchanged, Verdict::Faster) <= 2);
    assert!(count(&unchanged, Verdict::Same) >= 1900);
    let slower = findings_on_unequal_processes(1.1);
    assert!(count(&slower, Verdict::Same) <= 10);
    assert!(count(&slower, Verdict::Slower) >= 1960);
}

#[test]
fn a_fine_threshold_gets_the_pairs_that_it_needs() {
    let mut random = StdRng::seed_from_u64(9);
    let mut findings = |factor: f64| {
        let query = |_| {
            let biases = [(); 12].map(|()| factor * noise(&mut random, 0.01));
            let machine = |turn: Turn| {
                let bias = if turn.role == Role::Tested { biases[turn.pair] } else { 1.0 };
                let time = 100.0 * bias * noise(&mut random, 0.01);
                (time, time)
            };
            measure(Schedule { threshold: 0.02, ..DUET }, machine).0
        };
        Vec::from_iter((0..200).map(query))
    };
    assert!(count(&findings(1.03), Verdict::Slower) >= 194);
    assert!(findings(1.0).iter().all(|finding| !finding.judgement.verdict.is_change()));
}

#[test]
fn a_change_that_the_first_processes_mostly_hide_is_found_after_a_restart() {
    let (finding, pairs) = measure(DUET, |turn| {
        let time = if turn.pair == 0 { 103.5 } else { 110.0 };
        tested(time, time)[turn.role]
    });
    assert_eq!(finding.judgement.verdict, Verdict::Slower, "{finding:?} {:?}", counts(&pairs));
}

#[test]
fn twice_the_threshold_is_found_and_never_called_same() {
    assert_eq!(count(&findings(DUET, tested(110.0, 110.0), 300), Verdict::Slower), 300);
    assert!(count(&findings(PAIRED, tested(110.0, 110.0), 300), Verdict::Same) <= 1);
}

#[test]
fn a_clear_case_stops_early() {
    let mut random = StdRng::seed_from_u64(1);
    let (finding, rounds) = measure(DUET, noisy(&mut random, tested(130.0, 130.0)));
    assert_eq!((finding.judgement.verdict, counts(&rounds)), (Verdict::Slower, vec![8, 8]));
}

#[test]
fn two_humps_on_both_sides_stay_within_the_rate() {
    let mut random = StdRng::seed_from_u64(2);
    let mut humps = |_| {
        let time = if random.random() { 100.0 } else { 140.0 } * noise(&mut random, 0.01);
        (time, time)
    };
    let found: Vec<_> = (0..1000).map(|_| measure(PAIRED, &mut humps).0).collect();
    assert!(count(&found, Verdict::Slower) + count(&found, Verdict::Faster) <= 10);
    assert!(count(&found, Verdict::Unsure) > 500);
}

#[test]
fn a_stall_on_both_sides_is_no_change() {
    let mut random = StdRng::seed_from_u64(3);
    for query in 0..50 {
        let mut machine = noisy(&mut random, tested(100.0, 100.0));
        let (finding, _) = measure([DUET, PAIRED][query % 2], |turn| {
            // It catches one side, and then the other in the following round.
            let stalled = turn.round == query % 5 + usize::from(turn.role == Role::Tested);
            let (cpu, wall) = machine(turn);
            (cpu, if stalled { wall + 2000.0 } else { wall })
        });
        assert!(!finding.judgement.verdict.is_change(), "query {query}: {finding:?}");
    }
}

#[test]
fn one_slow_query_among_many_is_found_on_its_own() {
    let mut random = StdRng::seed_from_u64(4);
    let slower = (0..200).filter(|&query| {
        let time = if query == 137 { 130.0 } else { 100.0 };
        let (finding, _) = measure(DUET, noisy(&mut random, tested(time, time)));
        finding.judgement.verdict == Verdict::Slower
    });
    assert_eq!(slower.collect::<Vec<_>>(), [137]);
}

#[test]
fn three_pairs_that_look_slower_are_unsure() {
    let short = Schedule { budget: Duration::from_millis(100), ..PAIRED };
    let (finding, rounds) = measure(short, |turn| tested(120.0, 120.0)[turn.role]);
    assert_eq!((finding.judgement.verdict, counts(&rounds)), (Verdict::Unsure, vec![3]));
    assert!((finding.judgement.change.unwrap() - 0.2).abs() < 1e-6);
}

#[test]
fn a_cost_of_going_second_is_no_change() {
    for schedule in [DUET, PAIRED] {
        let (finding, _) = measure(schedule, |turn| {
            let second = Role::BOTH[turn.round % 2] != turn.role;
            if second { (110.0, 110.0) } else { (100.0, 100.0) }
        });
        assert!(!finding.judgement.verdict.is_change());
        assert!(finding.judgement.change.unwrap().abs() < 1e-6);
    }
}

#[test]
fn what_cpu_time_cannot_see_is_decided_by_wall_time() {
    let lost_parallelism = Sides { reference: (100.0, 50.0), tested: (100.0, 100.0) };
    for (truth, evidence) in
        [(tested(100.0, 110.0), Evidence::Waiting), (lost_parallelism, Evidence::Parallelism)]
    {
        let found = findings(DUET, truth, 50);
        assert!(count(&found, Verdict::Slower) >= 48, "{evidence:?}");
        assert!(found.iter().all(|finding| finding.evidence == evidence));
    }
}

#[test]
fn more_cpu_time_spread_over_more_cores_is_not_slower() {
    let found = findings(DUET, tested(150.0, 75.0), 50);
    assert_eq!(count(&found, Verdict::Faster), 50);
}

#[test]
fn load_that_the_kernel_does_not_report_leaves_more_threads_unsure_and_never_slower() {
    let mut random = StdRng::seed_from_u64(11);
    let findings = (0..20).map(|_| {
        // The tested side takes 70 ms when it has two cores, which it has in one run of three.
        let machine = |turn: Turn| {
            let cpu = tested(140.0, 0.0)[turn.role].0 * noise(&mut random, 0.02);
            let is_parallel = turn.role == Role::Tested && turn.round.is_multiple_of(3);
            let queued = random.random_range(0.0..30.0);
            ((cpu, if is_parallel { cpu / 2.0 } else { cpu } + queued), queued)
        };
        measure_under_load(DUET, machine).0
    });
    let findings = Vec::from_iter(findings);
    assert_eq!(count(&findings, Verdict::Slower), 0);
    assert!(findings.iter().any(|finding| finding.doubt == Some(Doubt::Load)));
}

#[test]
fn contention_that_one_core_hides_is_found() {
    let (finding, _) = measure(DUET, |turn| match (turn.role, turn.duet) {
        (Role::Tested, false) => (150.0, 75.0),
        _ => (100.0, 50.0),
    });
    assert_eq!(finding.judgement.verdict, Verdict::Slower);
    assert_eq!(finding.evidence, Evidence::Disagreement);
}

#[test]
fn cpu_time_that_the_runs_alone_still_doubt_is_not_called_same() {
    let capped = Schedule { max_rounds: Some(6), ..DUET };
    let (finding, _) = measure(capped, |turn| tested(100.0, 110.0)[turn.role]);
    assert_eq!(finding.judgement.verdict, Verdict::Unsure);
}

#[test]
fn a_wait_that_the_kernel_calls_queueing_is_found() {
    let mut random = StdRng::seed_from_u64(5);
    for _ in 0..50 {
        let (finding, _) = measure_under_load(DUET, |turn| {
            let (cpu, wall) = tested(100.0, 110.0)[turn.role];
            let speed = noise(&mut random, 0.02);
            ((cpu * speed, wall * speed), wall - cpu)
        });
        assert_eq!(finding.judgement.verdict, Verdict::Slower);
    }
}

#[test]
fn a_machine_with_no_free_core_raises_no_alarm_and_hides_no_wait() {
    let mut random = StdRng::seed_from_u64(6);
    let mut verdicts = |wait: f64, trials| -> Vec<_> {
        let mut machine = |turn: Turn| {
            let (cpu, wall) = tested(100.0, 100.0 + wait)[turn.role];
            let (speed, queued) = (noise(&mut random, 0.02), 100.0 * noise(&mut random, 0.3));
            ((cpu * speed, wall * speed + queued), queued)
        };
        (0..trials).map(|_| measure_under_load(DUET, &mut machine).0).collect()
    };
    let unchanged = verdicts(0.0, 1000);
    assert!(count(&unchanged, Verdict::Slower) + count(&unchanged, Verdict::Faster) <= 1);
    assert!(count(&unchanged, Verdict::Same) >= 990);
    assert!(count(&verdicts(10.0, 100), Verdict::Slower) >= 95);
}

#[test]
fn no_budget_and_no_doubt_between_clocks_leaves_a_large_slowdown_green() {
    let mut random = StdRng::seed_from_u64(9);
    for trial in 0..600 {
        let schedule = Schedule {
            duet: trial % 2 == 0,
            budget: Duration::from_millis([1, 300, 30_000][trial % 3]),
            ..PAIRED
        };
        // CPU time may show less, the same or more, and the kernel may call the wait queueing.
        let cpu_factor = [0.5, 1.0, 14.0, 1.0, 2.0][trial % 5];
        let (finding, _) = measure_under_load(schedule, |turn| match turn.role {
            Role::Reference => ((10.0, 10.0), 0.0),
            Role::Tested => {
                let wall = if random.random_bool(0.3) { 3000.0 } else { 20.1 };
                ((10.0 * cpu_factor, wall), random.random_range(0.0..wall - 10.0))
            }
        });
        assert_eq!(finding.judgement.verdict, Verdict::Slower, "trial {trial}: {finding:?}");
    }
}

#[test]
fn a_users_cap_on_rounds_holds_for_a_large_slowdown_too() {
    let capped = Schedule { max_rounds: Some(3), ..DUET };
    let (finding, rounds) = measure(capped, |turn| tested(1400.0, 1400.0)[turn.role]);
    assert_eq!((finding.judgement.verdict, counts(&rounds)), (Verdict::Unsure, vec![3]));
}

#[test]
fn cpu_time_that_can_fail_the_run_is_measured_until_it_has_a_verdict() {
    let mut random = StdRng::seed_from_u64(10);
    let schedule = Schedule { fails_on_cpu: true, ..DUET };
    let (finding, rounds) = measure(schedule, |turn| {
        let cpu = Sides { reference: 10.0, tested: 13.0 }[turn.role];
        (cpu * noise(&mut random, 0.05), 100.0)
    });
    assert_eq!(finding.judgement.verdict, Verdict::Same);
    assert_eq!(judge_cpu_time(&rounds, schedule.threshold).verdict, Verdict::Slower);
}

/// An INSERT of half a second, of which every fifth on each side is followed by this merge.
fn measure_write(schedule: Schedule, merge_millis: Sides<u64>) -> Finding {
    let (schedule, ms) = (Schedule { may_merge: true, ..schedule }, Duration::from_millis);
    let (mut pair, mut elapsed) = (Rounds::default(), Duration::ZERO);
    loop {
        let round = merge_millis.map(|merge| {
            let merges = ms(if pair.count() % 5 == 4 { merge } else { 0 });
            Run { wall: ms(500) + merges, cpu: ms(500) + merges, merges, ..Run::default() }
        });
        match schedule.next(std::slice::from_ref(&pair), elapsed) {
            Next::Done(finding) => return finding,
            Next::Alone => pair.alone.push(round),
            Next::Duet => pair.duet.push(round),
        }
        elapsed += round.reference.wall + round.tested.wall;
    }
}

#[test]
fn a_write_whose_merges_alone_cost_more_is_slower() {
    for schedule in [DUET, PAIRED] {
        for (reference, tested) in [(2000, 3000), (2000, 8000), (0, 4000)] {
            let finding = measure_write(schedule, Sides { reference, tested });
            assert_eq!(finding.judgement.verdict, Verdict::Slower, "{tested}: {finding:?}");
        }
    }
}

#[test]
fn a_noisy_pair_without_duets_does_not_end_the_confirmation_of_what_duets_showed() {
    let (_, mut pairs) = measure(DUET, |turn| tested(110.0, 110.0)[turn.role]);
    let (_, noisy) = measure(PAIRED, |turn| {
        let time = [70.0, 140.0, 100.0][turn.round % 3];
        tested(time, time)[turn.role]
    });
    pairs[1] = noisy[0].clone();
    let finding = find(&pairs[..2], 0.05);
    assert_eq!(finding.judgement.verdict, Verdict::Unsure);
    assert!(PAIRED.wants_restart(&pairs[..2], &finding));
}
