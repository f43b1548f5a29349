//! The timed runs of one measurement of one query.

use std::time::Duration;

use crate::plan::Sides;

/// One run on one side.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Run {
    pub wall: Duration,
    /// Of the engine's whole process; zero where we cannot read it.
    pub cpu: Duration,
    /// The part of `wall` that went to waiting for a core that other work held.
    pub queued: Duration,
}

pub type Round = Sides<Run>;

#[derive(Clone, Debug, Default)]
pub struct Rounds {
    /// One side after the other, on every core.
    pub alone: Vec<Round>,
    /// Both sides at once, on one core.
    pub duet: Vec<Round>,
}

impl Run {
    /// The wall time that it would have had with the machine to itself.
    pub fn own_wall(&self) -> Duration {
        self.wall.saturating_sub(self.queued)
    }

    /// Wall time for each second of CPU time: above one for a query that waits, below for one that
    /// uses several cores. A slow moment on the machine stretches both, and so cancels.
    pub fn shape(&self) -> f64 {
        nanos(self.own_wall()) / nanos(self.cpu)
    }

    /// Only several threads can use more CPU time than wall time.
    pub fn is_parallel(&self) -> bool {
        self.shape() < 0.9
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
        log_ratios(&self.alone, |run| nanos(run.own_wall()))
    }

    /// As [`Rounds::wall_ratios`], with the time in the run queue left in.
    pub(super) fn raw_wall_ratios(&self) -> Vec<f64> {
        log_ratios(&self.alone, |run| nanos(run.wall))
    }

    pub(super) fn shape_ratios(&self) -> Vec<f64> {
        log_ratios(&self.alone, Run::shape)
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

/// Never zero, so that every ratio is finite.
fn nanos(time: Duration) -> f64 {
    time.as_nanos().max(1) as f64
}
