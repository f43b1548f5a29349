//! Decides what the `duet` and `paired` methods measure next: a round of some kind, or a restart.

use std::time::Duration;

use super::merges::{self, ROUNDS_FOR_A_MERGE};
use super::sequential::ROUNDS_FOR_A_CHANGE;
use super::{
    Doubt, Finding, Judgement, ROUNDS_FOR_A_LARGE_CHANGE, Round, Rounds, find, judge_cpu_time,
};
use crate::outcome::{Evidence, Verdict};

/// A query that looks changed, but not yet surely, gets this many times the budget.
const SUSPECT_BUDGETS: u32 = 6;
/// No pair of processes gets more rounds of one kind than this.
const MAX_ROUNDS: usize = 200;
/// Wall time alone would need hundreds of rounds to prove most queries the same, so it is given up
/// here unless the query looks changed or these rounds were very quick.
const WALL_ROUNDS: usize = 18;
const WALL_SUSPECT_ROUNDS: usize = 60;
const WALL_MIN_TIME: Duration = Duration::from_millis(500);
/// Each pair starts with a round alone for each side to lead, which shows whether the query waits.
const FIRST_ROUNDS_ALONE: usize = 2;
/// A restart repeats the test's setup, so there are few: fewer unless the query looks changed.
const MAX_PAIRS: usize = 4;
const MAX_SUSPECT_PAIRS: usize = 6;
/// The smallest change that counts, unless the user gives another.
pub const DEFAULT_THRESHOLD: f64 = 0.05;

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// Whether the sides may share a core.
    pub duet: bool,
    pub threshold: f64,
    /// This and the limits on rounds hold for each pair of processes.
    pub budget: Duration,
    pub min_rounds: usize,
    pub min_rounds_alone: usize,
    pub max_rounds: Option<usize>,
    /// The change that an expectation asks for. Measuring goes on while the interval holds it.
    pub target: Option<f64>,
    /// Whether more CPU time is red, so that measuring goes on while it seems to have grown.
    pub fails_on_cpu: bool,
    /// Whether each run leaves parts behind that a later merge will join.
    pub may_merge: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Alone,
    Duet,
    /// This pair of processes has had its rounds.
    Done(Finding),
}

impl Schedule {
    /// Takes the rounds on each pair of processes, and the time spent on the last of them.
    pub fn next(&self, pairs: &[Rounds], elapsed: Duration) -> Next {
        let rounds = pairs.last().expect("the pair being measured is there");
        let is_capped = self.max_rounds.is_some_and(|most| rounds.count() >= most);
        // Judging takes time, and half of all rounds are due whatever it would say.
        if let Some(next) = self.due(rounds).filter(|_| !is_capped && elapsed < self.budget) {
            return next;
        }
        let finding = find(pairs, self.threshold);
        if is_capped {
            return Next::Done(finding);
        }
        let usual = if self.duet && !is_by_wall(&finding) { Next::Duet } else { Next::Alone };
        let wanted = self.due(rounds).or_else(|| self.wanted(rounds, &finding, usual, elapsed));
        if rounds.count() < self.min_rounds.max(1) {
            return wanted.unwrap_or(usual);
        }
        if finding.doubt == Some(Doubt::LargeChange)
            && has_room(&rounds.alone, ROUNDS_FOR_A_LARGE_CHANGE)
        {
            return Next::Alone;
        }
        let for_cpu = self.round_for_cpu_time(pairs);
        let is_suspect = pairs.len() > 1
            || finding.judgement.looks_changed(self.threshold)
            || finding.doubt.is_some()
            || for_cpu.is_some();
        if elapsed >= self.budget.saturating_mul(if is_suspect { SUSPECT_BUDGETS } else { 1 }) {
            return Next::Done(finding);
        }
        wanted.or(for_cpu).unwrap_or(Next::Done(finding))
    }

    /// Whether to measure again on new processes, now that the last pair has had its rounds.
    pub fn wants_restart(&self, pairs: &[Rounds], finding: &Finding) -> bool {
        // A pair that could not share a core must not, by its noise alone, clear what duets showed.
        let with_duets = Vec::from_iter(pairs.iter().filter(|pair| !pair.duet.is_empty()).cloned());
        let finding = match pairs.last().is_some_and(|last| last.duet.is_empty()) {
            true if finding.judgement.verdict == Verdict::Unsure && !with_duets.is_empty() => {
                &find(&with_duets, self.threshold)
            }
            _ => finding,
        };
        // Where a cap or the budget leaves too few rounds for a verdict, it would do so again.
        let rounds = pairs.last().map_or(0, Rounds::count);
        let is_capped = pairs.len() == 1 && self.max_rounds.is_some_and(|most| rounds >= most);
        let was_cut_short = is_capped || rounds < ROUNDS_FOR_A_CHANGE;
        let judgements = [finding.judgement].into_iter().chain(self.cpu_time_that_fails(pairs));
        judgements
            .filter(|it| it.verdict.is_change() || !was_cut_short)
            .any(|it| it.wants_restart(self.threshold, pairs.len()))
    }

    /// The round that is needed for each side to have led equally often, and at all.
    fn due(&self, Rounds { alone, duet }: &Rounds) -> Option<Next> {
        if alone.len() < FIRST_ROUNDS_ALONE.max(self.min_rounds_alone) || alone.len() % 2 == 1 {
            return Some(Next::Alone);
        }
        (duet.len() % 2 == 1).then_some(Next::Duet)
    }

    /// The kind of round that the verdict still needs.
    fn wanted(
        &self,
        Rounds { alone, duet }: &Rounds,
        finding: &Finding,
        usual: Next,
        elapsed: Duration,
    ) -> Option<Next> {
        if usual == Next::Duet && duet.is_empty() {
            return Some(Next::Duet);
        }
        if finding.doubt.is_some() {
            return has_room(alone, WALL_SUSPECT_ROUNDS).then_some(Next::Alone);
        }
        let rounds = if usual == Next::Duet { duet } else { alone };
        if self.may_merge && !merges::has_merges(rounds) && rounds.len() < ROUNDS_FOR_A_MERGE {
            return Some(usual);
        }
        let most = match finding.evidence {
            Evidence::WallTime if finding.judgement.looks_changed(self.threshold) => {
                WALL_SUSPECT_ROUNDS
            }
            Evidence::WallTime if elapsed >= WALL_MIN_TIME => WALL_ROUNDS,
            _ => MAX_ROUNDS,
        };
        (self.is_open(&finding.judgement) && has_room(rounds, most)).then_some(usual)
    }

    fn is_open(&self, judgement: &Judgement) -> bool {
        let holds = |(target, [low, high]): (f64, [f64; 2])| (low..=high).contains(&target);
        judgement.is_open() || self.target.zip(judgement.interval).is_some_and(holds)
    }

    fn round_for_cpu_time(&self, pairs: &[Rounds]) -> Option<Next> {
        let cpu = self.cpu_time_that_fails(pairs)?;
        (cpu.is_open() && pairs.last()?.for_cpu_time().len() < MAX_ROUNDS).then_some(if self.duet {
            Next::Duet
        } else {
            Next::Alone
        })
    }

    /// The judgement of CPU time, if it seems to have grown and that would be red.
    fn cpu_time_that_fails(&self, pairs: &[Rounds]) -> Option<Judgement> {
        let cpu = self.fails_on_cpu.then(|| judge_cpu_time(pairs, self.threshold))?;
        (cpu.change > Some(self.threshold)).then_some(cpu)
    }
}

impl Judgement {
    /// Whether another pair of processes is worth a restart, after this many pairs.
    pub fn wants_restart(&self, threshold: f64, pairs: usize) -> bool {
        let looks_changed = self.looks_changed(threshold);
        // More rounds on new processes may show what these only suggest.
        let is_likely = self.verdict == Verdict::Unsure
            && looks_changed
            && self.interval.is_some_and(|[low, high]| low > 0.0 || high < 0.0);
        let most = if looks_changed { MAX_SUSPECT_PAIRS } else { MAX_PAIRS };
        // The finer the threshold, the more the spread between processes weighs.
        let most = if threshold < DEFAULT_THRESHOLD { 2 * most } else { most };
        (self.is_limited_by_processes || is_likely) && pairs < most
    }
}

/// Whether there are fewer than `most` rounds. A write's count only as much as its merges do.
fn has_room(rounds: &[Round], most: usize) -> bool {
    merges::count(rounds) < most && rounds.len() < MAX_ROUNDS
}

/// Whether the query itself has shown that CPU time cannot stand for its wall time.
fn is_by_wall(finding: &Finding) -> bool {
    !matches!(finding.evidence, Evidence::CpuTime | Evidence::WallTime)
}
