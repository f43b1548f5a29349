//! Says what is wrong with a query, and reads the size of that from a measurement.

use itertools::Itertools;
use statrs::statistics::Statistics;

use super::search::{Baseline, Reading, Trial};
use crate::measure::expectations::is_about_figures;
use crate::measure::{MethodChoice, PlannedQuery, Rules};
use crate::outcome::{
    Evidence, MeasureKind, MeasureVerdict, Proof, QueryOutcome, Results, Sample, SampleKind,
    Symptom, Verdict,
};
use crate::plan::{Body, Expectation, Plan, Sides};
use crate::stats::{self, Rounds, Run};

/// The standard deviation of one round's log ratio is taken to be at least this, since it is
/// estimated from few rounds.
const MIN_TIME_NOISE: f64 = 0.12;
/// The standard error of a measure that has no interval and does not repeat exactly.
const MEASURE_ERROR: f64 = 0.04;
/// This is added to peak memory, of which the first few blocks come and go by chance.
const MEMORY_OFFSET: f64 = 1e6;
/// A full verdict may take as many rounds as the query did. A cure of a large change makes them
/// cheap, so it may then take more, up to this many times as many.
const MAX_ROUNDS_FACTOR: f64 = 2.0;
/// Where the symptom is not in a clock, the time is only shown.
const ROUNDS_FOR_A_TIME: usize = 12;

/// What makes the query red, or would outside `--nightly`, and could be the work of a setting.
pub fn of(planned: PlannedQuery<'_>, query: &QueryOutcome) -> Vec<Symptom> {
    if matches!(query.verdict, Verdict::Error | Verdict::Partial) {
        return Vec::new();
    }
    let is_slower = query.verdict == Verdict::Slower;
    let limited = planned.query().expectations.iter().filter_map(|limit| match limit {
        Expectation::MaxRowsRead(_) => Some(MeasureKind::RowsRead),
        Expectation::MaxPeakMemory(_) => Some(MeasureKind::PeakMemory),
        _ => None,
    });
    let has_failed = |kind: &MeasureKind| {
        query.measures.get(kind).is_some_and(|it| it.verdict == MeasureVerdict::More)
            && query.failures.iter().any(is_about_figures)
            && matches!(planned.query().body, Body::Sql(_))
            && !(is_slower && *kind == MeasureKind::Cpu)
    };
    let measures = planned.rules.fail_on.iter().copied().chain(limited).filter(has_failed);
    ((query.results == Some(Results::Different)).then_some(Symptom::Result).into_iter())
        .chain(is_slower.then_some(Symptom::Time))
        .chain(measures.sorted().dedup().map(Symptom::Measure))
        .collect()
}

/// Measures one symptom of one query.
pub struct Gauge {
    symptom: Symptom,
    /// Whether the engines' CPU clocks show the symptom. Other load moves them least.
    by_cpu: bool,
    /// Its last query is the one to measure, without the expectations that would cost further runs.
    plan: Plan,
    for_round: Rules,
    for_verdict: Rules,
}

impl Gauge {
    pub fn new(symptom: Symptom, planned: PlannedQuery<'_>, first: &QueryOutcome) -> Gauge {
        // A load finds its members by their indexes in the plan, so the queries before it stay.
        let is_load = matches!(planned.query().body, Body::Load(_));
        let from = if is_load { 0 } else { planned.index };
        let mut queries = planned.plan.queries[from..=planned.index].to_vec();
        for query in &mut queries {
            query
                .expectations
                .retain(|it| symptom == Symptom::Result && *it == Expectation::SameResult);
        }
        let plan = Plan {
            name: format!("{}.diagnose{}", planned.plan.name, planned.index),
            attributes: planned.plan.attributes.clone(),
            queries,
            ..Plan::default()
        };

        let mut rules = planned.rules.clone();
        (rules.inspect, rules.compare_results) = (false, symptom == Symptom::Result);
        rules.max_runs = rules.max_runs.or(Some(match symptom {
            Symptom::Time | Symptom::Measure(MeasureKind::Cpu) => {
                let factor = (2.0 + first.change.unwrap_or_default()) / 5.0;
                (first.runs as f64 * factor.clamp(1.0, MAX_ROUNDS_FACTOR)) as usize
            }
            _ => ROUNDS_FOR_A_TIME,
        }));
        rules.fail_on.clear();
        // The search needs intervals, which `classic` does not give.
        if rules.method == MethodChoice::Classic {
            rules.method = MethodChoice::Auto;
        }
        match symptom {
            Symptom::Measure(kind) => _ = rules.fail_on.insert(kind),
            Symptom::Time => rules.prewarm_limit = rules.run_limit,
            Symptom::Result => {}
        }

        let cpu = first.measures.get(&MeasureKind::Cpu).map(|it| (it.tested / it.reference).ln());
        let by_cpu = first.sides.tested.samples.iter().any(|sample| sample.cpu.is_some())
            && first.members.is_empty()
            && match symptom {
                Symptom::Time => {
                    first.evidence == Some(Evidence::CpuTime)
                        || cpu > first.change.map(|change| 0.8 * change.ln_1p())
                }
                _ => symptom == Symptom::Measure(MeasureKind::Cpu),
            };
        let mut for_round =
            Rules { method: MethodChoice::Paired, max_runs: Some(0), ..rules.clone() };
        for_round.fail_on.retain(|_| !by_cpu);
        Gauge { symptom, by_cpu, plan, for_round, for_verdict: rules }
    }

    /// The rules of this measurement leave only the prewarm, which is one run of each side.
    pub fn for_round(&self) -> PlannedQuery<'_> {
        self.planned(&self.for_round)
    }

    pub fn for_verdict(&self) -> PlannedQuery<'_> {
        self.planned(&self.for_verdict)
    }

    fn planned<'a>(&'a self, rules: &'a Rules) -> PlannedQuery<'a> {
        PlannedQuery { plan: &self.plan, index: self.plan.queries.len() - 1, rules }
    }

    /// What the query's own measurement says of the symptom.
    pub fn baseline(&self, first: &QueryOutcome) -> Option<Baseline> {
        let size = self.reading(first)?;
        let threshold = first.threshold.ln_1p();
        if !self.is_timed() {
            return Some(Baseline { size, in_a_round: size.value, noise: size.error, threshold });
        }
        let Sides { reference, tested } = first.sides.each_ref().map(|side| {
            let alone = side.samples.iter().filter(|sample| sample.kind == SampleKind::Alone);
            alone.map(|sample| self.time(sample).ln()).collect_vec()
        });
        let ratios = tested.iter().zip(&reference).map(|(a, b)| a - b).collect_vec();
        // A load has no round that is cheaper than its verdict.
        let noise = match self.for_round().query().body {
            Body::Sql(_) if ratios.len() > 1 => ratios.std_dev().max(MIN_TIME_NOISE),
            _ => f64::INFINITY,
        };
        let in_a_round = size.value.min(Statistics::min(tested) - Statistics::min(reference));
        Some(Baseline { size, in_a_round, noise, threshold })
    }

    /// Each side's figure in a measurement by [`Gauge::for_round`].
    pub fn figures(&self, outcome: &QueryOutcome) -> Option<Sides<f64>> {
        if !self.is_timed() {
            return Some(Sides { reference: 1.0, tested: self.reading(outcome)?.value.exp() });
        }
        let last = outcome.sides.each_ref().map(|side| side.samples.last());
        Some(Sides { reference: last.reference?, tested: last.tested? }.map(|it| self.time(it)))
    }

    /// Reads a measurement by [`Gauge::for_verdict`].
    pub fn trial(&self, outcome: &QueryOutcome) -> Option<Trial> {
        let size = self.reading(outcome)?;
        let is_gone = match self.symptom {
            Symptom::Time => matches!(outcome.verdict, Verdict::Same | Verdict::Faster),
            Symptom::Result => size.value == 0.0,
            Symptom::Measure(kind) => {
                matches!(
                    outcome.measures.get(&kind)?.verdict,
                    MeasureVerdict::Same | MeasureVerdict::Less
                )
            }
        };
        let proof = Proof {
            verdict: outcome.verdict,
            change: outcome.change,
            interval: outcome.interval,
            times: outcome.sides.each_ref().map(|side| side.time.map(|time| time.as_secs_f64())),
            measure: match self.symptom {
                Symptom::Measure(kind) => outcome.measures.get(&kind).copied(),
                _ => None,
            },
        };
        Some(Trial { size, is_gone, proof })
    }

    fn is_timed(&self) -> bool {
        self.by_cpu || self.symptom == Symptom::Time
    }

    fn time(&self, sample: &Sample) -> f64 {
        let run = Run::from(sample);
        if self.by_cpu { run.cpu } else { run.wall }.as_secs_f64().max(1e-9)
    }

    fn cpu_time(&self, outcome: &QueryOutcome) -> Option<Reading> {
        let pairs = self.by_cpu.then(|| Rounds::of_each_pair(&outcome.sides))?;
        let judgement = stats::judge_cpu_time(&pairs, outcome.threshold);
        Some(of_change(judgement.change?, judgement.interval))
    }

    fn reading(&self, outcome: &QueryOutcome) -> Option<Reading> {
        match self.symptom {
            Symptom::Time => {
                let time = of_change(outcome.change?, outcome.interval);
                // A setting that cures only the CPU time has not cured what the user waits for.
                let accounts_for_time =
                    |cpu: &Reading| time.value - 2.0 * time.error < cpu.value + outcome.threshold;
                Some(self.cpu_time(outcome).filter(accounts_for_time).unwrap_or(time))
            }
            Symptom::Measure(_) if self.by_cpu => self.cpu_time(outcome),
            Symptom::Result => {
                let differs = outcome.results? != Results::Same;
                Some(Reading { value: f64::from(differs), error: 0.0 })
            }
            Symptom::Measure(kind) => {
                let measure = outcome.measures.get(&kind)?;
                let (offset, error) = match kind {
                    MeasureKind::Cpu => (1e-6, MEASURE_ERROR),
                    MeasureKind::PeakMemory => (MEMORY_OFFSET, MEASURE_ERROR),
                    _ => (1.0, 0.0),
                };
                let value = ((measure.tested + offset) / (measure.reference + offset)).ln();
                Some(Reading { value, error })
            }
        }
    }
}

/// A 95% interval is about four standard errors wide.
fn of_change(change: f64, interval: Option<[f64; 2]>) -> Reading {
    let width = interval.map(|[low, high]| high.ln_1p() - low.ln_1p());
    Reading { value: change.ln_1p(), error: width.map_or(MIN_TIME_NOISE, |width| width / 4.0) }
}
