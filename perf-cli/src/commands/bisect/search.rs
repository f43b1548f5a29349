//! Decides, from the steps so far, which step comes next or what has been found.
//!
//! The search is replayed from its start after every step, and stops with [`Step`] at the first
//! comparison that it lacks. So it has no state but its observations, and resuming is reading those.

use std::ops::RangeInclusive;

use itertools::Itertools;
use perf_runtime::internal::plan::{Role, Sides};
use serde::{Deserialize, Serialize};

use super::reading::{Change, Reading, TIMED_OUT};

/// Up to this many builds are all measured, so no change between them can be missed.
pub const FEW_BUILDS: usize = 8;
/// A longer range whose ends agree is tried at its halves, its quarters and so on, down to these.
const FINEST_PARTS: usize = 16;
/// A comparison is given up after so many full measurements.
const MOST_ATTEMPTS: usize = 2;
/// Halving stops after so many builds that it could not place.
const MOST_UNSURE: usize = 4;
/// Below this size a difference between two engine processes could mislead a quick step.
const LEAST_QUICK_SIZE: f64 = 0.14;
/// A build has the change if it shows this fraction of its size.
const CHANGED_FRACTION: f64 = 0.5;
/// A later build has fixed it if less than this fraction of its size is left.
const FIXED_FRACTION: f64 = 0.25;
/// Other builds are held against a timeout as against a slowdown of this factor.
const ASSUMED_TIMEOUT_RATIO: f64 = 4.0;

/// Two positions in the list of builds.
pub type Pair = Sides<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Effort {
    /// A short budget, and no confirmation.
    Quick,
    Full,
    /// An ordinary run, whose outcome goes into the report.
    Final,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub pair: Pair,
    pub effort: Effort,
}

#[derive(Clone, Debug)]
pub struct Observation {
    pub step: Step,
    pub reading: Reading,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Suspect {
    pub pair: Pair,
    pub change: Change,
    pub size: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    /// Any build between the two of the pair could not be judged.
    Since { found: Suspect, fix: Option<Fix> },
    /// The pair differs, but no two neighbours between them were shown to.
    Gradual(Suspect),
    /// It holds the oldest and the newest build that ran the query.
    Unchanged(Pair),
    /// Fewer than two builds can run the query.
    Untestable,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fix {
    In(usize),
    /// The newest build that was seen to have the change.
    NotUpTo(usize),
}

pub struct Search<'a> {
    /// The first change is sought in the builds up to this one, and its fix in all.
    pub last: usize,
    pub builds: usize,
    pub observations: &'a [Observation],
}

impl Suspect {
    /// A timeout ranks above every slowdown, but its true size is unknown.
    fn known_size(self) -> f64 {
        let is_timeout = self.change == Change::Slower && self.size >= TIMED_OUT.ln();
        if is_timeout { ASSUMED_TIMEOUT_RATIO.ln() } else { self.size }
    }
}

fn pair(reference: usize, tested: usize) -> Pair {
    Sides { reference, tested }
}

impl Search<'_> {
    pub fn conclude(&self) -> Result<Finding, Step> {
        let usable = self.usable(0..=self.last);
        let [first, .., last] = usable[..] else { return Ok(Finding::Untestable) };
        let ends = vec![pair(first, last)];
        let surveys: Vec<_> = if self.last < FEW_BUILDS {
            vec![usable.iter().tuple_windows().map(|(a, b)| pair(*a, *b)).collect(), ends]
        } else {
            let inner = self.spread(first, last).map(|inner| vec![pair(first, inner)]);
            [ends].into_iter().chain(inner).collect()
        };
        // A speed-up is the finding only if no survey shows anything worse.
        for wants_gain in [false, true] {
            for pairs in &surveys {
                for suspect in self.survey(pairs)? {
                    if (suspect.change == Change::Faster) == wants_gain
                        && let Some(finding) = self.pursue(suspect)?
                    {
                        return Ok(finding);
                    }
                }
            }
        }
        Ok(Finding::Unchanged(pair(first, last)))
    }

    /// The builds between two others, each as far as can be from those before it.
    fn spread(&self, first: usize, last: usize) -> impl Iterator<Item = usize> {
        let divisions = (1..=FINEST_PARTS.ilog2()).map(|power| 1 << power);
        let points = divisions.flat_map(|parts| (1..parts).map(move |part| (part, parts)));
        let targets = points.map(move |(part, parts)| first + (last - first) * part / parts);
        let usable = self.usable(first + 1..=last - 1);
        targets
            .filter_map(move |at| usable.iter().copied().min_by_key(|it| it.abs_diff(at)))
            .unique()
    }

    /// Returns the changes in these pairs, the worst first. A step is repeated only if it is too
    /// imprecise to rule out a worse one.
    fn survey(&self, pairs: &[Pair]) -> Result<Vec<Suspect>, Step> {
        for pair in pairs {
            self.ask(*pair, Effort::Quick, |_| Some(()))?;
        }
        let suspects = self.suspects(pairs);
        let worst = suspects.first().filter(|it| it.change != Change::Faster);
        let size = worst.map_or(0.0, |worst| worst.size);
        for pair in pairs {
            self.ask(*pair, Effort::Quick, |reading| (!reading.may_hide(size)).then_some(()))?;
            if self.last_measured(*pair).is_some_and(|reading| reading.may_exceed(size)) {
                self.ask(*pair, Effort::Full, |_| Some(()))?;
            }
        }
        Ok(suspects)
    }

    /// The changes that each pair showed when it was last measured, the worst first.
    pub fn suspects(&self, pairs: &[Pair]) -> Vec<Suspect> {
        let seen = pairs.iter().flat_map(|&pair| {
            let seen = self.last_measured(pair).into_iter().flat_map(Reading::seen);
            seen.map(move |(change, size)| Suspect { pair, change, size })
        });
        let is_gain = |suspect: &Suspect| suspect.change == Change::Faster;
        seen.sorted_by(|a, b| is_gain(a).cmp(&is_gain(b)).then(b.size.total_cmp(&a.size))).collect()
    }

    /// Returns `None` if the change does not hold in an ordinary run.
    fn pursue(&self, suspect: Suspect) -> Result<Option<Finding>, Step> {
        let (outer, change, size) = (suspect.pair, suspect.change, suspect.known_size());
        let has_it =
            |build| self.shows(pair(outer.reference, build), change, size * CHANGED_FRACTION);
        if let Some(found) = self.prove(self.halve(outer, has_it)?, change)? {
            let fix = if change == Change::Faster { None } else { self.find_fix(found)? };
            return Ok(Some(Finding::Since { found, fix }));
        }
        Ok(self.prove(outer, change)?.map(Finding::Gradual))
    }

    fn prove(&self, pair: Pair, change: Change) -> Result<Option<Suspect>, Step> {
        let size = self.ask(pair, Effort::Final, |reading| {
            reading.shows(change, 0.0)?;
            Some(reading.seen().find(|(seen, _)| *seen == change).map(|(_, size)| size))
        })?;
        Ok(size.flatten().map(|size| Suspect { pair, change, size }))
    }

    /// Later builds are compared with the last one before the change.
    fn find_fix(&self, found: Suspect) -> Result<Option<Fix>, Step> {
        let Sides { reference: before, tested: first } = found.pair;
        let is_fixed = |build| {
            let shows =
                self.shows(pair(before, build), found.change, found.known_size() * FIXED_FRACTION)?;
            Ok(shows.map(|shows| !shows))
        };
        let later = self.usable(first + 1..=self.builds - 1);
        if self.builds - 1 - first > FEW_BUILDS {
            for &newest in later.iter().rev().take(MOST_UNSURE) {
                match is_fixed(newest)? {
                    Some(true) => {
                        return Ok(Some(Fix::In(
                            self.halve(pair(first, newest), is_fixed)?.tested,
                        )));
                    }
                    Some(false) => return Ok(Some(Fix::NotUpTo(newest))),
                    None => {}
                }
            }
            return Ok(None);
        }
        let mut fix = None;
        for build in later {
            match is_fixed(build)? {
                Some(true) => return Ok(Some(Fix::In(build))),
                Some(false) => fix = Some(Fix::NotUpTo(build)),
                None => {}
            }
        }
        Ok(fix)
    }

    /// Narrows the pair to the closest builds of which only the later one `is_past` some point.
    fn halve(
        &self,
        mut ends: Pair,
        is_past: impl Fn(usize) -> Result<Option<bool>, Step>,
    ) -> Result<Pair, Step> {
        let mut unsure = Vec::new();
        while unsure.len() < MOST_UNSURE {
            let centre = ends.reference.midpoint(ends.tested);
            let between = self.usable(ends.reference + 1..=ends.tested - 1).into_iter();
            let untried = between.filter(|build| !unsure.contains(build));
            let Some(middle) = untried.min_by_key(|build| build.abs_diff(centre)) else { break };
            match is_past(middle)? {
                Some(true) => ends.tested = middle,
                Some(false) => ends.reference = middle,
                None => unsure.push(middle),
            }
        }
        Ok(ends)
    }

    fn shows(&self, pair: Pair, change: Change, least: f64) -> Result<Option<bool>, Step> {
        let effort = if least >= LEAST_QUICK_SIZE { Effort::Quick } else { Effort::Full };
        self.ask(pair, effort, |reading| reading.shows(change, least))
    }

    /// Returns the latest answer that a step with at least this effort gave, or `None` once
    /// enough of them gave none.
    fn ask<T>(
        &self,
        pair: Pair,
        effort: Effort,
        answer: impl Fn(&Reading) -> Option<T>,
    ) -> Result<Option<T>, Step> {
        let tried = |least| self.of(pair).filter(move |it| it.step.effort >= least);
        let mut measured = tried(effort).filter(|it| matches!(it.reading, Reading::Measured(_)));
        if let Some(answer) = measured.by_ref().rev().find_map(|it| answer(&it.reading)) {
            return Ok(Some(answer));
        }
        if tried(effort).next().is_none() {
            return Err(Step { pair, effort });
        }
        // The step failed, and a build that runs against itself shows whether it is to blame.
        if let Some((_, &build)) = pair.iter().find(|(_, build)| !self.has_run(**build)) {
            return Err(Step { pair: Sides::both(build), effort: Effort::Quick });
        }
        let effort = effort.max(Effort::Full);
        if tried(effort).count() < MOST_ATTEMPTS { Err(Step { pair, effort }) } else { Ok(None) }
    }

    fn of(&self, pair: Pair) -> impl DoubleEndedIterator<Item = &Observation> {
        self.observations.iter().filter(move |it| it.step.pair == pair)
    }

    pub fn last_measured(&self, pair: Pair) -> Option<&Reading> {
        self.of(pair).map(|it| &it.reading).rfind(|it| matches!(it, Reading::Measured(_)))
    }

    fn has_run(&self, build: usize) -> bool {
        self.observations.iter().any(|Observation { step, reading }| {
            matches!(reading, Reading::Measured(_)) && step.pair.iter().any(|(_, it)| *it == build)
        })
    }

    /// Why the build cannot run the query, if a step blamed it and no step has run it.
    pub fn fault(&self, build: usize) -> Option<&str> {
        let why = self.observations.iter().find_map(|Observation { step, reading }| {
            let Reading::Failed { sides, why } = reading else { return None };
            let is_blamed = |role: &Role| step.pair[*role] == build;
            (sides.iter().any(is_blamed) || step.pair == Sides::both(build)).then_some(why.as_str())
        });
        why.filter(|_| !self.has_run(build))
    }

    fn usable(&self, builds: RangeInclusive<usize>) -> Vec<usize> {
        builds.filter(|build| self.fault(*build).is_none()).collect()
    }
}

#[cfg(test)]
#[path = "search_tests.rs"]
mod tests;
