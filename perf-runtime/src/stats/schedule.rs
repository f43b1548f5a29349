//! Decides which kind of round the `duet` and `paired` methods run next, or gives the verdict.

use std::time::Duration;

use super::sequential::{ROUNDS_FOR_A_LARGE_CHANGE, are_all_large, is_large};
use super::{Judgement, Rounds, Sequential, Stage, evidence, runqueue};
use crate::outcome::{Evidence, Verdict};

/// A query that looks changed, but not yet surely, gets this many times the budget.
const SUSPECT_BUDGETS: u32 = 6;
const MAX_ROUNDS: usize = 200;
const MAX_SUSPECT_ROUNDS: usize = 600;
/// Wall time alone would need hundreds of rounds to prove most queries the same, so `paired`
/// gives up here unless the query looks changed or these rounds were very quick.
const PAIRED_ROUNDS: usize = 18;
const PAIRED_SUSPECT_ROUNDS: usize = 60;
const PAIRED_MIN_TIME: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// Whether the sides may share a core.
    pub duet: bool,
    pub threshold: f64,
    pub stage: Stage,
    pub budget: Duration,
    pub min_rounds: usize,
    pub min_rounds_alone: usize,
    pub max_rounds: Option<usize>,
    /// The change that an expectation asks for. Measuring goes on while the interval holds it.
    pub target: Option<f64>,
    /// Whether more CPU time is red, so that measuring goes on while it seems to have grown.
    pub fails_on_cpu: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Alone,
    Duet,
    Done(Finding),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Finding {
    pub judgement: Judgement,
    pub evidence: Evidence,
    /// The interval of the runs alone, given where CPU time decided.
    pub wall_interval: Option<[f64; 2]>,
}

impl Finding {
    pub fn by_wall_time(judgement: Judgement, evidence: Evidence) -> Finding {
        Finding { judgement, evidence, wall_interval: None }
    }
}

impl Schedule {
    pub fn next(&self, rounds: &Rounds, elapsed: Duration) -> Next {
        let rounds =
            &Rounds { alone: runqueue::clamp_runqueue_delay(&rounds.alone), ..rounds.clone() };
        let (mut finding, wanted) = self.assess(rounds, elapsed);
        let is_capped = self.max_rounds.is_some_and(|most| rounds.count() >= most);
        if !is_capped && let Some(next) = self.next_round(rounds, &finding, wanted, elapsed) {
            return next;
        }
        if wanted == Some(Next::Alone) && finding.evidence == Evidence::CpuTime {
            // The runs alone have not yet shown that wall time follows CPU time.
            finding.judgement.verdict = Verdict::Unsure;
        }
        if finding.judgement.verdict == Verdict::Slower {
            return Next::Done(finding);
        }
        // Wall time has the last word on a large slowdown, whatever the budget and CPU time say.
        match self.large_slowdown(rounds) {
            None => Next::Done(finding),
            Some(wall)
                if wall.verdict != Verdict::Slower
                    && !is_capped
                    && rounds.alone.len() < ROUNDS_FOR_A_LARGE_CHANGE =>
            {
                Next::Alone
            }
            Some(wall) => Next::Done(Finding::by_wall_time(wall, Evidence::WallTime)),
        }
    }

    /// The verdict on CPU time as a measure of its own.
    pub fn judge_cpu_time(&self, rounds: &Rounds) -> Judgement {
        self.test().judge(&rounds.cpu_ratios())
    }

    /// Returns `None` once nothing is wanted, or the budget is spent.
    fn next_round(
        &self,
        rounds: &Rounds,
        finding: &Finding,
        wanted: Option<Next>,
        elapsed: Duration,
    ) -> Option<Next> {
        if rounds.count() < self.min_rounds.max(1) {
            let by_cpu = finding.evidence == Evidence::CpuTime;
            return wanted.or(Some(if by_cpu { Next::Duet } else { Next::Alone }));
        }
        let for_cpu = self.round_for_cpu_time(rounds);
        let clocks_in_doubt = wanted == Some(Next::Alone) && !rounds.duet.is_empty();
        let suspect = self.is_suspect(finding) || clocks_in_doubt || for_cpu.is_some();
        if elapsed >= self.budget.saturating_mul(if suspect { SUSPECT_BUDGETS } else { 1 }) {
            return None;
        }
        let for_a_limit = (rounds.alone.len() < self.min_rounds_alone).then_some(Next::Alone);
        wanted.or(for_a_limit).or(for_cpu)
    }

    fn round_for_cpu_time(&self, rounds: &Rounds) -> Option<Next> {
        if !self.fails_on_cpu || rounds.for_cpu_time().len() >= MAX_ROUNDS {
            return None;
        }
        let cpu = self.judge_cpu_time(rounds);
        let seems_grown = cpu.verdict == Verdict::Unsure && cpu.change > Some(self.threshold);
        seems_grown.then_some(if self.duet { Next::Duet } else { Next::Alone })
    }

    /// The judgement of the runs alone, if they show twice the wall time or more.
    fn large_slowdown(&self, rounds: &Rounds) -> Option<Judgement> {
        let raw = rounds.raw_wall_ratios();
        let ratios = if are_all_large(&raw) { raw } else { rounds.wall_ratios() };
        let wall = self.test().judge(&ratios);
        wall.change
            .is_some_and(|change| is_large(change) && change > self.threshold)
            .then_some(wall)
    }

    /// Either clock can raise the alarm, so in a duet each gets half of the rate.
    fn test(&self) -> Sequential {
        Sequential::new(self.threshold, self.stage).one_of(if self.duet { 2 } else { 1 })
    }

    /// The finding so far, and the kind of round that it still needs.
    fn assess(&self, rounds: &Rounds, elapsed: Duration) -> (Finding, Option<Next>) {
        let wall = self.test().judge(&rounds.wall_ratios());
        let by_wall = |evidence| {
            let finding = Finding::by_wall_time(wall, evidence);
            let count = rounds.alone.len();
            let may_go_on = match evidence {
                Evidence::WallTime if self.is_suspect(&finding) => count < PAIRED_SUSPECT_ROUNDS,
                Evidence::WallTime => {
                    count < PAIRED_ROUNDS || count < MAX_ROUNDS && elapsed < PAIRED_MIN_TIME
                }
                _ => count < self.round_limit(&finding),
            };
            (finding, (count % 2 == 1 || self.is_open(&wall) && may_go_on).then_some(Next::Alone))
        };
        if !self.duet || rounds.alone.len() < 2 {
            return by_wall(Evidence::WallTime);
        }
        if evidence::waits(rounds) {
            return by_wall(Evidence::Waiting);
        }

        let cpu = self.judge_cpu_time(rounds);
        let Some(change) = cpu.change.filter(|_| !rounds.duet.is_empty()) else {
            return (by_wall(Evidence::WallTime).0, Some(Next::Duet));
        };
        let by_cpu =
            Finding { judgement: cpu, evidence: Evidence::CpuTime, wall_interval: wall.interval };
        let count = rounds.duet.len();
        if count % 2 == 1 || self.is_open(&cpu) && count < self.round_limit(&by_cpu) {
            return (by_cpu, Some(Next::Duet));
        }
        match evidence::choose(rounds, change.ln_1p(), self.threshold) {
            Some(Evidence::CpuTime) if rounds.alone.len().is_multiple_of(2) => (by_cpu, None),
            Some(Evidence::CpuTime) | None => (by_cpu, Some(Next::Alone)),
            Some(evidence) => by_wall(evidence),
        }
    }

    fn is_open(&self, judgement: &Judgement) -> bool {
        let holds = |(target, [low, high]): (f64, [f64; 2])| (low..=high).contains(&target);
        judgement.verdict == Verdict::Unsure
            || self.target.zip(judgement.interval).is_some_and(holds)
    }

    fn round_limit(&self, finding: &Finding) -> usize {
        if self.is_suspect(finding) { MAX_SUSPECT_ROUNDS } else { MAX_ROUNDS }
    }

    fn is_suspect(&self, finding: &Finding) -> bool {
        self.stage == Stage::Confirming
            || finding.judgement.change.is_some_and(|change| change.abs() > self.threshold)
    }
}
