//! Takes tests through their course, one at a time, on sides that it starts and stops.
#![allow(unused)]

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use crate::measure::Rules;
use crate::outcome::{Failure, QueryOutcome, SideInfo, TestOutcome};
use crate::plan::{Plan, Role, Sides, Step};
use crate::side::SideConfig;

#[derive(Clone, Debug, Default)]
pub struct RunConfig {
    /// Absent where only the tested side is measured.
    pub reference: Option<SideConfig>,
    pub tested: SideConfig,
    pub rules: Rules,
    pub permissions: Permissions,
    /// Run once on each side, before the first test.
    pub init: Vec<Step>,
    pub pr_number: Option<NonZeroU32>,
    pub queries_to_run: Option<Vec<usize>>,
    pub max_queries: Option<usize>,
    pub soft_max_queries: bool,
    pub stop_merges: bool,
    pub keep_created_tables: bool,
    pub use_existing_tables: bool,
    /// Do not measure a change again.
    pub skip_confirmation: bool,
    pub strict: bool,
    /// How long one test may take; 4 hours if absent.
    pub test_budget: Option<Duration>,
    pub profile_time: Option<Duration>,
    pub profile_all_queries: bool,
}

/// What may be done to a server that is not ours.
#[derive(Clone, Copy, Debug, Default)]
pub struct Permissions {
    pub change_existing: bool,
    pub write_outside: bool,
    pub server_wide: bool,
    pub shell: bool,
}

/// What happens during a test, as it happens.
pub enum Event<'a> {
    Stage(&'a str),
    QueryStarted { index: usize, position: usize, of: usize },
    QueryMeasured(&'a QueryOutcome),
}

pub struct Runner {}

impl Runner {
    /// Starts nothing: the sides start with the first test that needs them.
    pub fn new(config: RunConfig) -> Runner {
        todo!()
    }
    /// Never fails and never panics: whatever went wrong is in the outcome, after teardown.
    pub async fn run(&mut self, plan: &Plan, observe: &mut dyn FnMut(Event<'_>)) -> TestOutcome {
        todo!()
    }
    /// Why no further test may run: a signal, an incomplete teardown, a side that will not start.
    pub fn halted(&self) -> Option<&str> {
        todo!()
    }
    pub fn sides(&self) -> Sides<Option<SideInfo>> {
        todo!()
    }
    /// Stops what was started; returns what could not be cleaned up.
    pub async fn finish(self) -> Vec<Failure> {
        todo!()
    }
}
