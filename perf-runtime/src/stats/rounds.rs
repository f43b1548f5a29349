//! The timed runs of one measurement of one query.

use std::time::Duration;

use crate::plan::Sides;

/// One run on one side.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Run {
    pub wall: Duration,
    /// The CPU time of the engine's whole process, or zero where we cannot read it.
    pub cpu: Duration,
    /// The part of `wall` that went to waiting for a core that other work held.
    pub queued: Duration,
}

pub type Round = Sides<Run>;

#[derive(Clone, Debug, Default)]
pub struct Rounds {
    /// In these rounds the sides ran one after the other, each on every core.
    pub alone: Vec<Round>,
    /// In these rounds both sides ran at once, on one core.
    pub duet: Vec<Round>,
}

impl Run {
    /// The wall time that it would have had with the machine to itself.
    pub fn unqueued_wall(&self) -> Duration {
        self.wall.saturating_sub(self.queued)
    }

    /// This is above one for a query that waits, and below one for a query that uses several cores.
    /// A slow moment on the machine stretches both times, so it does not move their ratio.
    pub fn wall_cpu_ratio(&self) -> f64 {
        nanos(self.unqueued_wall()) / nanos(self.cpu)
    }

    /// Only several threads can use more CPU time than wall time.
    pub fn is_parallel(&self) -> bool {
        self.wall_cpu_ratio() < 0.9
    }
}

impl Rounds {
    pub fn count(&self) -> usize {
        self.alone.len() + self.duet.len()
    }

    /// Each side's wall times alone.
    pub fn walls(&self) -> Sides<Vec<Duration>> {
        Sides::from_fn(|role| self.alone.iter().map(|round| round[role].wall).collect())
    }

    pub(super) fn wall_ratios(&self) -> Vec<f64> {
        log_ratios(&self.alone, |run| nanos(run.unqueued_wall()))
    }

    /// As [`Rounds::wall_ratios`], with the time in the run queue left in.
    pub(super) fn raw_wall_ratios(&self) -> Vec<f64> {
        log_ratios(&self.alone, |run| nanos(run.wall))
    }

    pub(super) fn wall_cpu_ratios(&self) -> Vec<f64> {
        log_ratios(&self.alone, Run::wall_cpu_ratio)
    }

    /// The rounds that CPU time is judged by. Those on one core are the steadier.
    pub fn for_cpu_time(&self) -> &[Round] {
        if self.duet.is_empty() { &self.alone } else { &self.duet }
    }

    pub(super) fn cpu_ratios(&self) -> Vec<f64> {
        log_ratios(self.for_cpu_time(), |run| nanos(run.cpu))
    }
}

fn log_ratios(rounds: &[Round], figure: impl Fn(&Run) -> f64) -> Vec<f64> {
    rounds.iter().map(|round| (figure(&round.tested) / figure(&round.reference)).ln()).collect()
}

/// Never returns zero, so that every ratio is finite.
fn nanos(time: Duration) -> f64 {
    time.as_nanos().max(1) as f64
}
