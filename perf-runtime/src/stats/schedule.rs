//! What to run next, or the verdict: the whole of the `duet` and `paired` methods but the running.

use std::time::Duration;

use super::{Judgement, Rounds, Sequential, Stage, crowding, evidence};
use crate::outcome::{Evidence, Verdict};

/// A query that looks changed, but not yet surely, gets this many times the budget.
const SUSPECT_BUDGETS: u32 = 6;
const MOST_ROUNDS: usize = 200;
const MOST_SUSPECT_ROUNDS: usize = 600;
/// Wall time alone would need hundreds of rounds to prove most queries the same, so `paired`
/// gives up here unless the query looks changed or these rounds were very quick.
const PAIRED_ROUNDS: usize = 18;
const PAIRED_SUSPECT_ROUNDS: usize = 60;
const PAIRED_LEAST_TIME: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// Whether the sides may share a core.
    pub duet: bool,
    pub threshold: f64,
    pub stage: Stage,
    pub budget: Duration,
    pub least_rounds: usize,
    pub least_rounds_alone: usize,
    pub most_rounds: Option<usize>,
    /// A change that an expectation asks for: measuring goes on while the interval holds it.
    pub target: Option<f64>,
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
    /// Of the runs alone, where CPU time decided.
    pub wall_interval: Option<[f64; 2]>,
}

impl Schedule {
    pub fn next(&self, rounds: &Rounds, elapsed: Duration) -> Next {
        let rounds = &Rounds { alone: crowding::believable(&rounds.alone), ..rounds.clone() };
        let (mut finding, wanted) = self.assess(rounds, elapsed);
        let suspect =
            self.is_suspect(&finding) || wanted == Some(Next::Alone) && !rounds.duet.is_empty();
        let budget = self.budget.saturating_mul(if suspect { SUSPECT_BUDGETS } else { 1 });
        let capped = self.most_rounds.is_some_and(|most| rounds.count() >= most);
        let owed = rounds.count() < self.least_rounds.max(1);
        if capped || !owed && elapsed >= budget {
            if wanted == Some(Next::Alone) && finding.evidence == Evidence::CpuTime {
                // The runs alone have not yet vouched for CPU time.
                finding.judgement.verdict = Verdict::Unsure;
            }
            return Next::Done(finding);
        }
        match wanted {
            Some(next) => next,
            None if owed && finding.evidence == Evidence::CpuTime => Next::Duet,
            None if owed || rounds.alone.len() < self.least_rounds_alone => Next::Alone,
            None => Next::Done(finding),
        }
    }

    /// The finding so far, and the kind of round that it still needs.
    fn assess(&self, rounds: &Rounds, elapsed: Duration) -> (Finding, Option<Next>) {
        // Either clock can raise the alarm, so each gets half of the rate.
        let test =
            Sequential::new(self.threshold, self.stage).one_of(if self.duet { 2 } else { 1 });
        let wall = test.judge(&rounds.wall_ratios());
        let by_wall = |evidence| {
            let finding = Finding { judgement: wall, evidence, wall_interval: None };
            let count = rounds.alone.len();
            let patient = match evidence {
                Evidence::WallTime if self.is_suspect(&finding) => count < PAIRED_SUSPECT_ROUNDS,
                Evidence::WallTime => {
                    count < PAIRED_ROUNDS || count < MOST_ROUNDS && elapsed < PAIRED_LEAST_TIME
                }
                _ => count < self.patience(&finding),
            };
            (finding, (count % 2 == 1 || self.is_open(&wall) && patient).then_some(Next::Alone))
        };
        if !self.duet || rounds.alone.len() < 2 {
            return by_wall(Evidence::WallTime);
        }
        if evidence::waits(rounds) {
            return by_wall(Evidence::Waiting);
        }

        let cpu = test.judge(&rounds.cpu_ratios());
        let Some(change) = cpu.change else {
            return (by_wall(Evidence::WallTime).0, Some(Next::Duet));
        };
        let by_cpu =
            Finding { judgement: cpu, evidence: Evidence::CpuTime, wall_interval: wall.interval };
        let count = rounds.duet.len();
        if count % 2 == 1 || self.is_open(&cpu) && count < self.patience(&by_cpu) {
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

    fn patience(&self, finding: &Finding) -> usize {
        if self.is_suspect(finding) { MOST_SUSPECT_ROUNDS } else { MOST_ROUNDS }
    }

    fn is_suspect(&self, finding: &Finding) -> bool {
        self.stage == Stage::Confirming
            || finding.judgement.change.is_some_and(|change| change.abs() > self.threshold)
    }
}
