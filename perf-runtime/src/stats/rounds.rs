//! The timed runs of one query on one pair of processes.

use std::time::Duration;

use crate::outcome::{Measured, Sample, SampleKind};
use crate::plan::Sides;

/// One run on one side.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Run {
    pub wall: Duration,
    /// The CPU time of the engine's whole process, or zero where we cannot read it.
    pub cpu: Duration,
    /// The part of `wall` that went to waiting for a core that other work held.
    pub queued: Duration,
    /// The CPU time of the merges that followed a write. It is part of both `wall` and `cpu`.
    pub merges: Duration,
}

impl From<&Sample> for Run {
    fn from(sample: &Sample) -> Run {
        let [cpu, queued, merges] =
            [sample.cpu, sample.queued, sample.merges].map(Option::unwrap_or_default);
        Run { wall: sample.wall + merges, cpu, queued, merges }
    }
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
}

impl Rounds {
    /// Reads a query's samples back. Each prewarm starts the rounds of another pair of processes.
    pub fn of_each_pair(sides: &Sides<Measured>) -> Vec<Rounds> {
        let Sides { reference, tested } = sides
            .each_ref()
            .map(|side| side.samples.split(|sample| sample.kind == SampleKind::Prewarm).skip(1));
        let pair = |(reference, tested): (&[Sample], &[Sample])| {
            let rounds = |kind: SampleKind| {
                let Sides { reference, tested } = Sides { reference, tested }.map(|samples| {
                    samples.iter().filter(move |sample| sample.kind == kind).map(Run::from)
                });
                reference
                    .zip(tested)
                    .map(|(reference, tested)| Round { reference, tested })
                    .collect()
            };
            Rounds { alone: rounds(SampleKind::Alone), duet: rounds(SampleKind::Duet) }
        };
        reference.zip(tested).map(pair).collect()
    }

    pub fn count(&self) -> usize {
        self.alone.len() + self.duet.len()
    }

    /// Each side's wall times alone, up to the answer.
    pub fn walls(&self) -> Sides<Vec<Duration>> {
        let wall = |run: Run| run.wall - run.merges;
        Sides::from_fn(|role| self.alone.iter().map(|round| wall(round[role])).collect())
    }

    /// The rounds that CPU time is judged by. Those on one core are the steadier.
    pub fn for_cpu_time(&self) -> &[Round] {
        if self.duet.is_empty() { &self.alone } else { &self.duet }
    }
}

pub(super) fn log_ratios(rounds: &[Round], figure: impl Fn(&Run) -> f64) -> Vec<f64> {
    rounds.iter().map(|round| (figure(&round.tested) / figure(&round.reference)).ln()).collect()
}

/// Never returns zero, so that every ratio is finite.
pub(super) fn nanos(time: Duration) -> f64 {
    time.as_nanos().max(1) as f64
}
