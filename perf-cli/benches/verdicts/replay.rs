//! Plays a whole policy, restarts included, on recorded rounds.

use std::time::Duration;

use itertools::Itertools;
use perf_runtime::internal::measure::{ClassicRule, Rules};
use perf_runtime::internal::outcome::Verdict;
use perf_runtime::internal::plan::{Role, Sides};
use perf_runtime::internal::stats::{Finding, Next, Round, Rounds, Run, Schedule, classic, find};

use super::recording::{RecordedQuery, RecordedRound, RecordedTest};
use super::tally::{Comparison, Tally};

/// How long two engines take to stop and start.
const RESTART: Duration = Duration::from_millis(300);

#[derive(Clone, Copy)]
pub struct Replay {
    pub threshold: f64,
    /// The tested side's times are multiplied by this.
    pub factor: f64,
}

/// What a policy made of one query.
#[derive(Default)]
struct Played {
    pairs: Vec<Rounds>,
    finding: Option<Finding>,
    time: Duration,
    ran_out: bool,
}

impl Replay {
    /// Takes the recordings of one case. Each run of a test on `machine` starts a comparison of its
    /// queries. Restarts go on to its other runs on that machine, and then to those on the other.
    pub fn tally(self, tests: &[&RecordedTest], machine: &str) -> Tally {
        let mut tally = Tally::default();
        for (_, runs) in tests.iter().copied().into_group_map_by(|test| &test.name) {
            let (own, other): (Vec<_>, Vec<_>) =
                runs.into_iter().partition(|it| it.machine == machine);
            for first in 0..own.len() {
                self.play_test(&[&own[first..], &own[..first], &other].concat(), &mut tally);
            }
        }
        tally
    }

    fn play_test(self, runs: &[&RecordedTest], tally: &mut Tally) {
        let (mut most_pairs, mut most_classic_pairs) = (1, 1);
        for first in &runs[0].queries {
            let all = runs.iter().flat_map(|run| &run.queries);
            let recorded = all.filter(|query| query.index == first.index).collect_vec();
            let played = self.play(&recorded);
            let (classic_time, classic_pairs) = self.play_classic(&recorded);
            let judgement = played.finding.expect("a first measurement").judgement;
            tally.add(Comparison {
                query: format!("{} {}", runs[0].name, first.index),
                verdict: judgement.verdict,
                change: judgement.change,
                interval: judgement.interval,
                pairs: played.pairs.len(),
                ran_out: played.ran_out,
            });
            tally.time += played.time;
            tally.classic_time += classic_time;
            most_pairs = most_pairs.max(played.pairs.len());
            most_classic_pairs = most_classic_pairs.max(classic_pairs);
        }
        let setup = Duration::from_secs_f64(runs[0].setup);
        let time = |pairs: usize| setup + (setup + RESTART) * (pairs as u32 - 1);
        tally.time += time(most_pairs);
        tally.classic_time += time(most_classic_pairs);
    }

    /// A change that the recording has no further pair to confirm stays unconfirmed.
    fn play(self, recorded: &[&RecordedQuery]) -> Played {
        let mut played = Played::default();
        for query in recorded {
            let schedule = self.schedule(query);
            let finding = self.play_pair(schedule, query, &mut played);
            played.finding = Some(finding);
            if !schedule.wants_restart(&played.pairs, &finding) {
                return played;
            }
        }
        Played { ran_out: true, ..played }
    }

    /// Where the recorded rounds end too soon for a verdict, the next pair takes over.
    fn play_pair(self, schedule: Schedule, query: &RecordedQuery, played: &mut Played) -> Finding {
        played.pairs.push(Rounds::default());
        played.time += time_alone(self.round(&query.prewarm, 0));
        let mut elapsed = Duration::ZERO;
        loop {
            let mut next = schedule.next(&played.pairs, elapsed);
            let pair = played.pairs.last_mut().expect("a pair");
            // A recording has few duets where its rounds alone soon overruled them.
            if next == Next::Duet
                && pair.duet.len() >= query.duet.len() / 2 * 2
                && query.duet.len() < query.alone.len()
            {
                next = Next::Alone;
            }
            let (taken, recorded) = match next {
                Next::Alone => (&mut pair.alone, &query.alone),
                Next::Duet => (&mut pair.duet, &query.duet),
                Next::Done(finding) => {
                    played.time += elapsed;
                    return finding;
                }
            };
            if taken.len() >= recorded.len() / 2 * 2 {
                let mut finding = find(&played.pairs, self.threshold);
                finding.judgement.is_limited_by_processes |=
                    finding.judgement.verdict == Verdict::Unsure;
                (played.time, played.ran_out) = (played.time + elapsed, true);
                return finding;
            }
            let round = self.round(recorded, taken.len());
            taken.push(round);
            elapsed += match next {
                Next::Alone => time_alone(round),
                _ => round.reference.wall.max(round.tested.wall),
            };
        }
    }

    /// Returns the time that `perf.py`'s rule takes without its purges, and its measurements. For a
    /// quick query it may ask for more rounds than were recorded, which then repeat.
    fn play_classic(self, recorded: &[&RecordedQuery]) -> (Duration, usize) {
        let mut time = Duration::ZERO;
        for (earlier, query) in recorded.iter().take(2).enumerate() {
            let (rule, mut rounds) = (ClassicRule::default(), Rounds::default());
            while !rule.stops(&rounds.walls(), Rules::default().query_budget) {
                rounds.alone.push(self.round(&query.alone, rounds.count()));
            }
            time += time_alone(self.round(&query.prewarm, 0));
            time += rounds.alone.iter().copied().map(time_alone).sum();
            if earlier == 1 || !classic::judge(&rounds.walls(), self.threshold).verdict.is_change()
            {
                return (time, earlier + 1);
            }
        }
        (time, 1)
    }

    fn schedule(self, query: &RecordedQuery) -> Schedule {
        Schedule {
            duet: !query.duet.is_empty(),
            threshold: self.threshold,
            budget: Rules::default().query_budget,
            min_rounds: 0,
            min_rounds_alone: 0,
            max_rounds: None,
            target: None,
            fails_on_cpu: false,
            may_merge: query.alone.iter().flatten().any(|&[.., merges]| merges > 0),
        }
    }

    fn round(self, recorded: &[RecordedRound], number: usize) -> Round {
        let [reference, tested] = recorded[number % recorded.len()];
        Sides::from_fn(|role| {
            let factor = if role == Role::Tested { self.factor } else { 1.0 };
            let [wall, cpu, queued, merges] = Sides { reference, tested }[role]
                .map(|micros| Duration::from_micros(micros).mul_f64(factor));
            Run { wall: wall + merges, cpu, queued, merges }
        })
    }
}

fn time_alone(round: Round) -> Duration {
    round.reference.wall + round.tested.wall
}
