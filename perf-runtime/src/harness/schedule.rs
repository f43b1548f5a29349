//! Decides which tests this run takes, and in what order.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::batch::{Placement, Share, Table};
use super::messages::{BadInput, did_you_mean, warn};
use super::options::SelectionOptions;
use crate::plan::Plan;

/// The name that `--nightly` looks for, unless told another.
const CALIBRATION: &str = "calibration";

/// What is known of a test before its plan is built.
pub trait Schedulable {
    fn name(&self) -> &str;
    fn is_long(&self) -> bool;
}

impl Schedulable for Plan {
    fn name(&self) -> &str {
        &self.name
    }

    fn is_long(&self) -> bool {
        self.long
    }
}

/// A test that belongs to this run.
pub struct Turn<T = Plan> {
    pub test: T,
    /// It is reported, but not run.
    pub left_out: Option<LeftOut>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LeftOut {
    Long,
    Placement,
}

/// Whether the plans at hand are all that the placement table may name.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    WholeSuite,
    SomeFiles,
}

impl LeftOut {
    pub fn reason(&self) -> &str {
        match self {
            LeftOut::Long => "long; run it with --long",
            LeftOut::Placement => "placed as `skip`",
        }
    }
}

impl SelectionOptions {
    pub fn share(&self) -> Result<Share, BadInput> {
        match (self.batch, &self.job) {
            (None, None) => Ok(Share::Whole),
            (Some(batch), None) => Ok(Share::Batch(batch)),
            (None, Some(job)) => Ok(Share::Job(job.clone())),
            (Some(_), Some(_)) => Err(BadInput::new("a run takes --batch or --job, not both")),
        }
    }

    pub fn with_parameters(&self, mut plan: Plan) -> Plan {
        plan.parameters.extend(self.param.iter().cloned());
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
                "no test is named `calibration`, so the night has no yardstick; see --calibration",
            );
        }
        Ok(())
    }
}

/// This run's share of `tests`, sorted by name, under `--nightly` the calibration first.
pub fn schedule<T: Schedulable>(
    mut tests: Vec<T>,
    options: &SelectionOptions,
    extent: Extent,
) -> Result<Vec<Turn<T>>, BadInput> {
    tests.sort_by(|a, b| a.name().cmp(b.name()));
    let share = options.share()?;
    let table: Table = options.placement.iter().cloned().collect();
    share.check(&table)?;
    if extent == Extent::WholeSuite || share != Share::Whole {
        options.check_names(tests.iter().map(T::name).collect())?;
    }

    let turns = tests.into_iter().enumerate().filter_map(|(position, test)| {
        let placement = table.get(test.name());
        let left_out = match placement {
            Some(Placement::Skip) => Some(LeftOut::Placement),
            _ => (test.is_long() && !options.long && !options.nightly).then_some(LeftOut::Long),
        };
        (options.is_calibration(test.name()) || share.holds(position, placement))
            .then_some(Turn { test, left_out })
    });
    Ok(turns.sorted_by_key(|turn| !options.is_calibration(turn.test.name())).collect())
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    /// The turns, with those left out in brackets.
    fn turns(flags: &str) -> Result<String, String> {
        let command = SelectionOptions::augment_args(Command::new("t").no_binary_name(true));
        let matches = command.get_matches_from(flags.split_whitespace());
        let options = SelectionOptions::from_arg_matches(&matches).unwrap();
        let plans = ["e", "d", "calibration", "b_long", "a"].map(|name| Plan {
            name: name.into(),
            long: name.ends_with("long"),
            ..Plan::default()
        });
        let turns = schedule(plans.into(), &options, Extent::WholeSuite);
        let show = |turn: Turn| match turn.left_out {
            Some(_) => format!("({})", turn.test.name),
            None => turn.test.name,
        };
        turns.map(|turns| turns.into_iter().map(show).join(" ")).map_err(|bad| bad.to_string())
    }

    #[test]
    fn sorted_tests_are_dealt_round_robin() {
        assert_eq!(turns("").unwrap(), "a (b_long) calibration d e");
        assert_eq!(turns("--batch 1/2").unwrap(), "a calibration e");
        assert_eq!(turns("--batch 2/2 --long").unwrap(), "b_long d");
        assert_eq!(turns("--batch 9/9").unwrap(), "");
    }

    #[test]
    fn a_placement_moves_only_its_own_test() {
        let table = "--placement a=2/2 --placement e=big --placement d=skip";
        assert_eq!(turns(&format!("{table} --batch 1/2")).unwrap(), "calibration");
        assert_eq!(turns(&format!("{table} --batch 2/2")).unwrap(), "a (b_long) (d)");
        assert_eq!(turns(&format!("{table} --job big")).unwrap(), "e");
        assert_eq!(turns(table).unwrap(), "a (b_long) calibration (d) e");
    }

    #[test]
    fn the_calibration_opens_every_nightly_job() {
        assert_eq!(turns("--nightly --batch 1/2").unwrap(), "calibration a e");
        assert_eq!(turns("--nightly --batch 2/2").unwrap(), "calibration b_long d");
        assert_eq!(turns("--nightly --placement a=x --job x --calibration e").unwrap(), "e a");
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
            let message = turns(flags).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }
}
