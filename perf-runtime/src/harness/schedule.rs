//! Decides which tests this run takes, and in what order.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::batch::{CiJob, Placement, Placements};
use super::messages::{BadInput, did_you_mean, warn};
use super::options::SelectionOptions;
use crate::plan::Plan;

/// The name that `--nightly` looks for, unless told another.
const CALIBRATION: &str = "calibration";

/// A test that belongs to this run.
pub struct ScheduledTest<T = Plan> {
    pub test: T,
    /// A test with a skip reason is reported, but not run.
    pub skip_reason: Option<SkipReason>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SkipReason {
    Long,
    Placement,
}

/// Whether a run has the whole suite, so that the placement table can be checked against it.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    WholeSuite,
    SomeFiles,
}

impl SkipReason {
    pub fn message(&self) -> &str {
        match self {
            SkipReason::Long => "long; run it with --long",
            SkipReason::Placement => "placed as `skip`",
        }
    }
}

impl SelectionOptions {
    pub fn ci_job(&self) -> Result<CiJob, BadInput> {
        match (self.batch, &self.job) {
            (None, None) => Ok(CiJob::Whole),
            (Some(batch), None) => Ok(CiJob::Batch(batch)),
            (None, Some(job)) => Ok(CiJob::Job(job.clone())),
            (Some(_), Some(_)) => Err(BadInput::new("a run takes --batch or --job, not both")),
        }
    }

    pub fn with_parameters(&self, mut plan: Plan) -> Plan {
        plan.parameters.extend(self.param.iter().cloned());
        plan.base.iter_mut().for_each(|base| base.parameters.extend(self.param.iter().cloned()));
        plan
    }

    pub fn calibration_name(&self) -> &str {
        self.calibration.as_deref().unwrap_or(CALIBRATION)
    }

    fn is_calibration(&self, test: &str) -> bool {
        self.nightly && test == self.calibration_name()
    }

    fn check_names(&self, names: BTreeSet<&str>) -> Result<(), BadInput> {
        let placed = self.placement.iter().map(|(test, _)| ("placement", test));
        let mut named = placed.chain(self.calibration.iter().map(|test| ("calibration", test)));
        if let Some((option, test)) = named.find(|(_, test)| !names.contains(test.as_str())) {
            let hint = did_you_mean(test, names);
            let why = format!("{option}: this suite has no test named `{test}`{hint}");
            return Err(BadInput::new(why));
        }
        if self.nightly && !names.iter().any(|test| self.is_calibration(test)) {
            warn(
                "no test is named `calibration`, so this run is not calibrated; see --calibration",
            );
        }
        Ok(())
    }
}

/// Returns this job's tests, sorted by name. Under `--nightly` the calibration comes first.
/// `describe` gives a test's name and whether it is long, which are known before its plan is built.
pub fn schedule<T>(
    mut tests: Vec<T>,
    describe: fn(&T) -> (&str, bool),
    options: &SelectionOptions,
    extent: Extent,
) -> Result<Vec<ScheduledTest<T>>, BadInput> {
    tests.sort_by(|a, b| describe(a).0.cmp(describe(b).0));
    let ci_job = options.ci_job()?;
    let table: Placements = options.placement.iter().cloned().collect();
    ci_job.check(&table)?;
    if extent == Extent::WholeSuite || ci_job != CiJob::Whole {
        options.check_names(tests.iter().map(|test| describe(test).0).collect())?;
    }

    let scheduled = tests.into_iter().enumerate().filter_map(|(position, test)| {
        let (name, is_long) = describe(&test);
        let placement = table.get(name);
        let skip_reason = match placement {
            Some(Placement::Skip) => Some(SkipReason::Placement),
            _ => (is_long && !options.long && !options.nightly).then_some(SkipReason::Long),
        };
        (options.is_calibration(name) || ci_job.includes(position, placement))
            .then_some(ScheduledTest { test, skip_reason })
    });
    Ok(scheduled.sorted_by_key(|entry| !options.is_calibration(describe(&entry.test).0)).collect())
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    /// Lists the scheduled tests, with the skipped ones in brackets.
    fn scheduled(flags: &str) -> Result<String, String> {
        let command = SelectionOptions::augment_args(Command::new("t").no_binary_name(true));
        let matches = command.get_matches_from(flags.split_whitespace());
        let options = SelectionOptions::from_arg_matches(&matches).unwrap();
        let plans = ["e", "d", "calibration", "b_long", "a"].map(|name| Plan {
            name: name.into(),
            long: name.ends_with("long"),
            ..Plan::default()
        });
        let scheduled =
            schedule(plans.into(), |it| (&it.name, it.long), &options, Extent::WholeSuite);
        let show = |entry: ScheduledTest| match entry.skip_reason {
            Some(_) => format!("({})", entry.test.name),
            None => entry.test.name,
        };
        scheduled.map(|all| all.into_iter().map(show).join(" ")).map_err(|bad| bad.to_string())
    }

    #[test]
    fn sorted_tests_are_dealt_round_robin() {
        assert_eq!(scheduled("").unwrap(), "a (b_long) calibration d e");
        assert_eq!(scheduled("--batch 1/2").unwrap(), "a calibration e");
        assert_eq!(scheduled("--batch 2/2 --long").unwrap(), "b_long d");
        assert_eq!(scheduled("--batch 9/9").unwrap(), "");
    }

    #[test]
    fn a_placement_moves_only_its_own_test() {
        let table = "--placement a=2/2 --placement e=big --placement d=skip";
        assert_eq!(scheduled(&format!("{table} --batch 1/2")).unwrap(), "calibration");
        assert_eq!(scheduled(&format!("{table} --batch 2/2")).unwrap(), "a (b_long) (d)");
        assert_eq!(scheduled(&format!("{table} --job big")).unwrap(), "e");
        assert_eq!(scheduled(table).unwrap(), "a (b_long) calibration (d) e");
    }

    #[test]
    fn the_calibration_opens_every_nightly_job() {
        assert_eq!(scheduled("--nightly --batch 1/2").unwrap(), "calibration a e");
        assert_eq!(scheduled("--nightly --batch 2/2").unwrap(), "calibration b_long d");
        assert_eq!(scheduled("--nightly --placement a=x --job x --calibration e").unwrap(), "e a");
    }

    #[test]
    fn a_table_that_would_lose_a_test_is_refused() {
        for (flags, expected) in [
            ("--placement b_lon=skip", "no test named `b_lon`; did you mean `b_long`?"),
            ("--placement a=3/3 --batch 1/2", "`a` is pinned to 3/3, but this run has 2 batches"),
            ("--placement a=large --job larg", "did you mean `large`?"),
            ("--placement a=x --job x --batch 1/2", "not both"),
            ("--nightly --calibration z", "no test named `z`"),
        ] {
            let message = scheduled(flags).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }
}
