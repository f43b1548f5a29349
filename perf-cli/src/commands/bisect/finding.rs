//! Puts what the search found for a query into words, and into the query's cause.

use itertools::Itertools;
use perf_runtime::internal::outcome::{Bisection, BisectionStep, Cause, Failure, FailureKind};
use perf_runtime::internal::plan::Sides;

use super::builds::Builds;
use super::reading::{Change, Reading};
use super::search::{Effort, FEW_BUILDS, Finding, Fix, Pair, Search, Suspect};

/// A smaller change that was seen only once is not worth a note: it is below +25%.
const LEAST_NOTED_SIZE: f64 = 0.22;
const MOST_NAMES: usize = 5;

pub struct Conclusion<'a> {
    pub finding: Finding,
    pub search: Search<'a>,
    pub builds: &'a Builds,
}

impl Conclusion<'_> {
    /// The position of the observation whose outcome stands for the query in the report.
    pub fn shown(&self) -> usize {
        let all = self.search.observations;
        let is_failed = |reading: &Reading| matches!(reading, Reading::Failed { .. });
        let last = |is_it: &dyn Fn(Pair, Effort, &Reading) -> bool| {
            all.iter().rposition(|it| is_it(it.step.pair, it.step.effort, &it.reading))
        };
        let position = match self.finding {
            Finding::Since { found, .. } | Finding::Gradual(found) => {
                last(&|pair, effort, reading| {
                    (pair, effort, reading.shows(found.change, 0.0))
                        == (found.pair, Effort::Final, Some(true))
                })
            }
            // A search that never saw the newest build, or was left in doubt, must not look clean.
            Finding::Unchanged(ends) if ends.tested == self.search.last => self
                .doubtful()
                .next()
                .and_then(|doubtful| last(&|pair, _, _| pair == doubtful))
                .or(last(&|pair, _, _| pair == ends)),
            _ => last(&|pair, _, it| is_failed(it) && pair.tested == self.search.last)
                .or(last(&|_, _, it| is_failed(it))),
        };
        position.unwrap_or(all.len() - 1)
    }

    /// A search that found nothing worse proves nothing if it never saw the newest build.
    pub fn failure(&self) -> Option<Failure> {
        let is_regression = matches!(
            self.finding,
            Finding::Since { found, .. } | Finding::Gradual(found) if found.change != Change::Faster
        );
        let why = self.search.fault(self.search.last).filter(|_| !is_regression)?;
        let message = format!("the search could not test {}: {why}", self.name(self.search.last));
        Some(Failure::new(FailureKind::Error, None, message))
    }

    pub fn write_to(&self, cause: &mut Cause) {
        if let Finding::Since { found, fix } = self.finding {
            cause.first_release = Some(self.name(found.pair.tested).to_owned());
            if let Some(Fix::In(build)) = fix {
                cause.fixed_in = Some(self.name(build).to_owned());
            }
        }
        let steps = self.search.observations.iter().map(|it| {
            let Sides { reference, tested } = it.step.pair.map(|build| self.name(build).to_owned());
            BisectionStep { reference, tested, result: it.reading.to_string() }
        });
        let notes = self.other_changes().chain(self.doubts()).chain(self.faults()).collect();
        cause.bisection =
            Some(Bisection { finding: self.sentence(), notes, steps: steps.collect() });
    }

    pub fn sentence(&self) -> String {
        match self.finding {
            Finding::Since { found: Suspect { pair, change, .. }, fix } => {
                let Sides { reference: before, tested: first } = pair.map(|build| self.name(build));
                let between = self.names(pair.reference + 1..pair.tested);
                let or =
                    between.map(|names| format!(", or since {names}, which could not be judged"));
                let fix = fix.map(|fix| format!("; {}", self.fix(fix, pair, change)));
                format!(
                    "{change} since {first}{} (the last without it is {before}){}",
                    or.unwrap_or_default(),
                    fix.unwrap_or_default()
                )
            }
            Finding::Gradual(Suspect { pair, change, .. }) => {
                format!("{change} {}, but no single build accounts for it", self.span(pair))
            }
            Finding::Unchanged(ends) if self.search.last < FEW_BUILDS => {
                format!("no change was found {}", self.span(ends))
            }
            Finding::Unchanged(ends) => {
                let tried =
                    self.pairs().flat_map(|pair| [pair.reference, pair.tested]).unique().count();
                let (span, all) = (self.span(ends), self.search.last + 1);
                format!("no change was found {span}, in {tried} of the {all} builds")
            }
            Finding::Untestable => "fewer than two of the builds can run it".to_owned(),
        }
    }

    fn fix(&self, fix: Fix, found: Pair, change: Change) -> String {
        let before = found.reference;
        let tested = match fix {
            Fix::NotUpTo(build) => return format!("not fixed up to {}", self.name(build)),
            Fix::In(build) => build,
        };
        let rest = self.search.suspects(&[Sides { reference: before, tested }]);
        let rest = rest.iter().find(|it| it.change == change).map(|it| {
            format!(", which is still {} against {}", change.with_size(it.size), self.name(before))
        });
        let previous = self.search.suspects(&[Sides { reference: before, tested: tested - 1 }]);
        let or = if previous.iter().any(|it| it.change == change) { "" } else { " or earlier" };
        format!("fixed in {}{or}{}", self.name(tested), rest.unwrap_or_default())
    }

    fn other_changes(&self) -> impl Iterator<Item = String> {
        let found = match self.finding {
            Finding::Since { found, .. } => Some(found),
            _ => None,
        };
        let is_apart = move |pair: &Pair| {
            found.is_some_and(|it| {
                pair.tested <= it.pair.reference || pair.reference >= it.pair.tested
            })
        };
        let others = self.search.suspects(&self.pairs().filter(is_apart).collect_vec());
        let others =
            others.iter().filter(|it| it.change != Change::Faster && it.size >= LEAST_NOTED_SIZE);
        let others =
            others.map(|it| format!("{} {}", it.change.with_size(it.size), self.span(it.pair)));
        let others = others.take(MOST_NAMES).join(", ");
        (!others.is_empty()).then(|| format!("also seen, but not confirmed: {others}")).into_iter()
    }

    /// The pairs that were repeated and still gave no verdict.
    fn doubtful(&self) -> impl Iterator<Item = Pair> {
        self.pairs().filter(|pair| {
            let last = self.search.observations.iter().rfind(|it| it.step.pair == *pair);
            last.is_some_and(|it| {
                let is_open = it.reading.evidence().is_empty() || it.reading.may_hide(0.0);
                it.step.effort > Effort::Quick && is_open && it.reading.seen().next().is_none()
            })
        })
    }

    fn doubts(&self) -> Option<String> {
        let spans = self.doubtful().take(MOST_NAMES).map(|pair| self.span(pair)).join(", ");
        (!spans.is_empty())
            .then(|| format!("no verdict {spans}; raise --query-budget or --threshold"))
    }

    /// Builds that fail for one reason share a note.
    fn faults(&self) -> Vec<String> {
        let tried = self.pairs().flat_map(|pair| [pair.reference, pair.tested]).sorted().dedup();
        let faults =
            tried.filter_map(|build| Some((build, self.search.fault(build)?))).collect_vec();
        let notes = faults.chunk_by(|a, b| a.1 == b.1).filter_map(|alike| {
            let names = self.names(alike.iter().map(|(build, _)| *build))?;
            Some(format!("{names} cannot run it: {}", alike[0].1))
        });
        notes.take(MOST_NAMES).collect()
    }

    fn pairs(&self) -> impl Iterator<Item = Pair> {
        let all = self.search.observations.iter().map(|it| it.step.pair);
        all.unique_by(|pair| (pair.reference, pair.tested))
    }

    fn name(&self, build: usize) -> &str {
        &self.builds.all[build].name
    }

    fn names(&self, builds: impl ExactSizeIterator<Item = usize>) -> Option<String> {
        let more = builds.len().saturating_sub(MOST_NAMES);
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        let names = builds.take(MOST_NAMES).map(|build| self.name(build)).join(", ");
        (!names.is_empty()).then(|| names + &more)
    }

    fn span(&self, pair: Pair) -> String {
        format!("from {} to {}", self.name(pair.reference), self.name(pair.tested))
    }
}
