//! Finds a smallest set of candidates that cures a symptom, by bisection.
//!
//! Single rounds steer the search, and may mislead it. What it claims rests on two later checks:
//! a full verdict with the set put back, and a clearly worse query with any one member left out.

use std::collections::HashMap;

use itertools::Itertools;

use crate::outcome::Proof;
use crate::plan::Sides;

/// The search ends once it has picked this many candidates.
pub const MAX_SETTINGS: usize = 4;
/// No more candidates are set aside for making the query fail.
const MAX_REFUSED: usize = 16;
/// A step that would need more single rounds than this takes a full verdict.
const MAX_ROUNDS: usize = 6;
/// The standard errors by which a reading must pass a boundary, to steer and to make a claim.
const TO_STEER: f64 = 2.5;
const TO_CLAIM: f64 = 3.0;
/// A single round has heavier tails than a verdict, so a claim asks more of it.
const TO_CLAIM_BY_ROUNDS: f64 = 4.5;
/// These are shares of the symptom's logarithm: the least gain that is a partial cure, and the most
/// that a full cure may leave. Two releases often differ by a few percent for other reasons.
const MIN_GAIN: f64 = 0.2;
const MAX_REMAINDER: f64 = 0.15;

/// The size of a symptom, as the log ratio of tested to reference, with its standard error.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub value: f64,
    pub error: f64,
}

/// The symptom with nothing put back.
#[derive(Clone, Copy, Debug)]
pub struct Baseline {
    pub size: Reading,
    /// Its size as single rounds see it, and the standard deviation of one.
    pub in_a_round: f64,
    pub noise: f64,
    /// The run's threshold, as a log ratio.
    pub threshold: f64,
}

/// A full verdict on the query with some candidates put back.
#[derive(Clone, Debug)]
pub struct Trial {
    pub size: Reading,
    pub is_gone: bool,
    pub proof: Proof,
}

#[derive(Debug, thiserror::Error)]
pub enum Stop {
    /// The tested side does not run the query under these settings. The message may name one.
    #[error("the query failed under some of the settings: {message}")]
    Refused { culprit: Option<usize>, message: String },
    #[error("{0}")]
    GaveUp(String),
}

/// Measures the query with the given candidates put back.
pub trait Trials {
    /// Runs each side once, and returns figures whose ratio is the symptom's.
    async fn round(&mut self, set: &[usize]) -> Result<Sides<f64>, Stop>;
    async fn verdict(&mut self, set: &[usize]) -> Result<Trial, Stop>;
}

#[derive(Debug)]
pub enum Finding {
    Full(Vec<usize>, Trial),
    Partial(Vec<usize>, Trial),
    /// Putting everything back does not help.
    None,
    /// It seemed to help, but no small set passed the checks.
    Unproven,
}

pub struct Search<'a, T> {
    trials: &'a mut T,
    baseline: Baseline,
    verdicts: HashMap<Vec<usize>, Trial>,
    /// The candidates under which the query fails.
    pub refused: Vec<usize>,
}

impl Reading {
    fn is_above(self, other: Reading, errors: f64, least: f64) -> bool {
        self.value - other.value > least.max(errors * self.error.hypot(other.error))
    }
}

impl<'a, T: Trials> Search<'a, T> {
    pub fn new(trials: &'a mut T, baseline: Baseline) -> Search<'a, T> {
        Search { trials, baseline, verdicts: HashMap::new(), refused: Vec::new() }
    }

    /// The first `likely` candidates are tried before the list is halved.
    pub async fn run(&mut self, candidates: &[usize], likely: usize) -> Result<Finding, Stop> {
        let mut rest = candidates.to_vec();
        let Some(mut best) = self.put_all_back(&mut rest).await? else { return Ok(Finding::None) };
        let (mut found, mut current) = (Vec::new(), self.baseline.in_a_round);
        let trial = loop {
            let likely = rest.iter().take_while(|it| candidates[..likely].contains(it)).count();
            let at = self.bisect(&found, &rest, likely, [current, best]).await?;
            found.push(rest.remove(at));
            let is_last = rest.is_empty() || found.len() == MAX_SETTINGS;
            let (gap, goal) = (current - best, best.max(0.0));
            if !is_last {
                let now = self.estimate(&found, goal + gap / 3.0, gap / 3.0, 1).await?;
                if now > goal + gap / 3.0 {
                    current = now.min(current);
                    continue;
                }
            }
            let trial = self.verdict(&found).await?;
            let (nothing, least) = (Reading { value: 0.0, error: 0.0 }, self.baseline.threshold);
            if trial.is_gone || is_last || !trial.size.is_above(nothing, TO_STEER, least) {
                break trial;
            }
            // Something is left, which a further setting may or may not be the cause of.
            let all = self.verdict(&joined(&found, &rest)).await?.size;
            if !trial.size.is_above(all, TO_STEER, least) {
                break trial;
            }
            (current, best) = (trial.size.value, all.value);
        };
        self.prove(found, trial).await
    }

    /// Returns what is left of the symptom, or `None` if that is most of it. It removes the
    /// candidates under which the query fails.
    async fn put_all_back(&mut self, all: &mut Vec<usize>) -> Result<Option<f64>, Stop> {
        let Baseline { size, in_a_round, .. } = self.baseline;
        let (boundary, margin) = (in_a_round * (1.0 - MIN_GAIN), in_a_round * MIN_GAIN);
        let left = loop {
            if all.is_empty() {
                return Ok(None);
            }
            let culprit = match self.estimate(all, boundary, margin, 2).await {
                Err(Stop::Refused { culprit, .. }) if self.refused.len() < MAX_REFUSED => culprit,
                ended => break ended?,
            };
            let at = match all.iter().position(|&it| Some(it) == culprit) {
                Some(at) => at,
                None => self.first_refused(all).await?,
            };
            self.refused.push(all.remove(at));
        };
        if left > boundary || left < in_a_round / 3.0 {
            return Ok((left <= boundary).then_some(left));
        }
        // A modest gain may be noise, and a search for its cause would be the longest of all.
        let left = self.verdict(all).await?.size;
        Ok((left.value < size.value * (1.0 - MIN_GAIN)).then_some(left.value))
    }

    async fn first_refused(&mut self, all: &[usize]) -> Result<usize, Stop> {
        let (mut runs, mut fails) = (0, all.len());
        while fails - runs > 1 {
            let middle = runs.midpoint(fails);
            match self.trials.round(&all[..middle]).await {
                Ok(_) => runs = middle,
                Err(Stop::Refused { .. }) => fails = middle,
                Err(stop) => return Err(stop),
            }
        }
        Ok(runs)
    }

    /// Puts back ever longer or shorter starts of `rest`, and returns the position at which the
    /// symptom falls most. `sizes` are those with none and with all of `rest` put back.
    ///
    /// Of two settings that help only together, that is the later one. The next pass finds the other.
    async fn bisect(
        &mut self,
        found: &[usize],
        rest: &[usize],
        likely: usize,
        [mut worse, mut better]: [f64; 2],
    ) -> Result<usize, Stop> {
        let (mut low, mut high) = (0, rest.len());
        // A third pass is more often the repair of a wrong turn than a third cause.
        let least_rounds = found.len().max(1);
        while high - low > 1 {
            let middle = if low < likely && likely < high { likely } else { low.midpoint(high) };
            let (boundary, margin) = (worse.midpoint(better), (worse - better) / 2.0);
            let set = joined(found, &rest[..middle]);
            let size = match self.estimate(&set, boundary, margin, least_rounds).await {
                Err(Stop::Refused { .. }) => worse,
                size => size?,
            };
            let (end, size_there) =
                if size < boundary { (&mut high, &mut better) } else { (&mut low, &mut worse) };
            *end = middle;
            // A size near the middle shows a cause in each half. Any other is only noise.
            if (size - boundary).abs() < margin / 2.0 {
                *size_there = size;
            }
        }
        Ok(low)
    }

    async fn verdict(&mut self, set: &[usize]) -> Result<Trial, Stop> {
        let key = set.iter().copied().sorted().collect_vec();
        if !self.verdicts.contains_key(&key) {
            self.verdicts.insert(key.clone(), self.trials.verdict(set).await?);
        }
        Ok(self.verdicts[&key].clone())
    }

    /// Measures just well enough to tell `boundary - margin` from `boundary + margin`.
    async fn estimate(
        &mut self,
        set: &[usize],
        boundary: f64,
        margin: f64,
        least_rounds: usize,
    ) -> Result<f64, Stop> {
        let needed = (TO_STEER * self.baseline.noise / margin).powi(2).ceil();
        if needed > MAX_ROUNDS as f64 {
            return Ok(self.verdict(set).await?.size.value);
        }
        let is_clear = |it: Reading| (it.value - boundary).abs() >= TO_STEER * it.error;
        Ok(self.rounds(set, least_rounds, needed as usize + 1, is_clear).await?.value)
    }

    /// Noise only ever adds to a run, so each side is represented by its best one.
    async fn rounds(
        &mut self,
        set: &[usize],
        least: usize,
        most: usize,
        is_enough: impl Fn(Reading) -> bool,
    ) -> Result<Reading, Stop> {
        let noise = self.baseline.noise;
        let (mut best, mut count) = (Sides::both(f64::INFINITY), 0);
        loop {
            let figures = self.trials.round(set).await?;
            best = Sides::from_fn(|role| best[role].min(figures[role]));
            count += 1;
            let value = (best.tested / best.reference).ln();
            let reading = Reading { value, error: noise / (count as f64).sqrt() };
            if noise == 0.0 || count >= least && (count >= most || is_enough(reading)) {
                return Ok(reading);
            }
        }
    }

    /// Drops the members that make no difference, and judges what the others achieve.
    async fn prove(&mut self, mut found: Vec<usize>, mut trial: Trial) -> Result<Finding, Stop> {
        let mut checked = 0;
        while let Some(&member) = found.get(checked) {
            let others = found.iter().copied().filter(|&it| it != member).collect_vec();
            match self.without_one(&others, trial.size).await? {
                None => checked += 1,
                Some(_) if others.is_empty() => return Ok(Finding::Unproven),
                Some(as_good) => (found, trial, checked) = (others, as_good, 0),
            }
        }
        let (before, after) = (self.baseline.size.value, trial.size);
        let is_nearly_gone = after.value <= before * MAX_REMAINDER
            && after.value + 2.0 * after.error <= before / 2.0;
        Ok(match after.value <= before * (1.0 - MIN_GAIN) {
            _ if trial.is_gone || is_nearly_gone => Finding::Full(found, trial),
            true => Finding::Partial(found, trial),
            false => Finding::Unproven,
        })
    }

    /// Returns `None` if the query is clearly worse with only the `others`. With no others, this
    /// shows that the symptom has not gone away by itself.
    async fn without_one(&mut self, others: &[usize], all: Reading) -> Result<Option<Trial>, Stop> {
        let Baseline { size, noise, threshold, .. } = self.baseline;
        let least = threshold.min(size.value) * 0.6;
        let is_worse = |it: Reading| it.is_above(all, TO_CLAIM_BY_ROUNDS, least);
        let rounds_may_show_it = TO_CLAIM_BY_ROUNDS * noise < 2.0 * size.value;
        // Two disturbed runs in a row are common enough to pass a harmless setting as needed.
        if rounds_may_show_it && is_worse(self.rounds(others, 3, 4, is_worse).await?) {
            return Ok(None);
        }
        let trial = self.verdict(others).await?;
        Ok((trial.is_gone || !trial.size.is_above(all, TO_CLAIM, least)).then_some(trial))
    }
}

fn joined(first: &[usize], second: &[usize]) -> Vec<usize> {
    [first, second].concat()
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// A query whose time follows from the candidates that are put back. One run in twenty is
    /// disturbed, and takes three times as long.
    struct Model<F> {
        ratio: F,
        random: StdRng,
    }

    impl<F: Fn(&[usize]) -> f64> Trials for Model<F> {
        async fn round(&mut self, set: &[usize]) -> Result<Sides<f64>, Stop> {
            let sides = Sides { reference: 1.0, tested: self.verdict(set).await?.size.value.exp() };
            Ok(sides.map(|time| match self.random.random_ratio(1, 20) {
                true => time * 3.0,
                false => time * self.random.random_range(1.0..1.3),
            }))
        }

        async fn verdict(&mut self, set: &[usize]) -> Result<Trial, Stop> {
            let value = (self.ratio)(set).ln() + self.random.random_range(-0.015..0.015);
            if value.is_nan() {
                return Err(Stop::Refused { culprit: None, message: String::new() });
            }
            let size = Reading { value, error: 0.012 };
            Ok(Trial { size, is_gone: value < 0.05, proof: Proof::default() })
        }
    }

    /// Hides three candidates among 42, and gives `ratio` whether each is still in force. Returns
    /// how often each answer came in 200 searches, with the three named `a`, `b` and `c`.
    fn answers(first: f64, ratio: fn([bool; 3]) -> f64) -> Vec<(usize, String)> {
        let all = Vec::from_iter(0..42);
        let answer = |seed| {
            let mut random = StdRng::seed_from_u64(seed);
            let hidden: [usize; 3] = all.sample_array(&mut random).unwrap();
            let ratio = |set: &[usize]| ratio(hidden.map(|it| !set.contains(&it)));
            let size = Reading { value: first.ln(), error: 0.012 };
            let baseline = Baseline { size, in_a_round: size.value, noise: 0.12, threshold: 0.05 };
            let mut model = Model { ratio, random };
            let found = Search::new(&mut model, baseline).run(&all, 0).now_or_never();
            let name = |it: &usize| hidden.iter().zip(['a', 'b', 'c']).find(|(at, _)| *at == it);
            let names = |set: Vec<usize>| {
                String::from_iter(set.iter().map(|it| name(it).map_or('?', |it| it.1)).sorted())
            };
            match found.unwrap().unwrap() {
                Finding::Full(set, _) => names(set),
                Finding::Partial(set, _) => format!("partly {}", names(set)),
                Finding::None | Finding::Unproven => "nothing".to_owned(),
            }
        };
        (0..200).map(answer).sorted().dedup_with_count().collect()
    }

    #[track_caller]
    fn expect(right: &[&str], ratio: fn([bool; 3]) -> f64) {
        let answers = answers(ratio([true; 3]), ratio);
        let named = answers.iter().filter(|(_, answer)| right.contains(&answer.as_str()));
        assert!(named.map(|(count, _)| count).sum::<usize>() >= 190, "{answers:?}");
        assert!(answers.iter().all(|(_, answer)| !answer.contains('?')), "{answers:?}");
    }

    fn factor(is_in_force: bool, factor: f64) -> f64 {
        if is_in_force { factor } else { 1.0 }
    }

    #[test]
    fn one_cause_is_named_whatever_its_size() {
        expect(&["a"], |[a, ..]| factor(a, 10.0));
        expect(&["a"], |[a, ..]| factor(a, 2.0));
        expect(&["a"], |[a, ..]| factor(a, 1.12));
    }

    #[test]
    fn every_kind_of_pair_is_named() {
        expect(&["ab"], |[a, b, _]| factor(a || b, 3.0));
        expect(&["ab"], |[a, b, _]| factor(a, 2.0) * factor(b, 2.0));
        expect(&["ab"], |[a, b, _]| factor(a, 8.0) * factor(b, 1.3));
        expect(&["a", "b"], |[a, b, _]| factor(a && b, 3.0));
    }

    #[test]
    fn a_cause_in_the_code_is_not_put_down_to_a_setting() {
        expect(&["nothing"], |_| 3.0);
        expect(&["nothing"], |_| 1.1);
        expect(&["partly a"], |[a, ..]| factor(a, 3.0) * 2.0);
    }

    #[test]
    fn a_candidate_that_breaks_the_query_is_set_aside() {
        expect(&["a"], |[a, b, c]| if b && c { factor(a, 3.0) } else { f64::NAN });
    }

    #[test]
    fn a_regression_that_has_gone_by_itself_has_no_cure() {
        assert_eq!(answers(3.0, |_| 1.0), [(200, "nothing".to_owned())]);
    }
}
