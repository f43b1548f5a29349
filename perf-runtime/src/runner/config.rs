//! What a [`Runner`](super::Runner) is told, and what it tells back.

use std::num::NonZeroU32;
use std::time::Duration;

use super::ServiceConfig;
use crate::measure::{Reading, Rules};
use crate::outcome::QueryOutcome;
use crate::plan::{Role, Step};
use crate::side::SideConfig;
use crate::sql;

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
    /// How long a test has for its teardown once it is asked to stop; 60 s if absent.
    pub stop_grace: Option<Duration>,
    pub profile_time: Option<Duration>,
    pub profile_all_queries: bool,
    pub care: Care,
    pub services: ServiceConfig,
}

/// What may be done to a server that is not ours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Permissions {
    pub change_existing: bool,
    pub write_outside: bool,
    pub server_wide: bool,
    pub shell: bool,
}

/// Who looks after the objects on a server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Care {
    /// We do: statements are judged before they run, and leftovers are removed.
    #[default]
    Guarded,
    /// The test does, as under `perf.py`.
    AsWritten,
}

/// What happens during a test, as it happens.
pub enum Event<'a> {
    /// One of [`stage`] begins.
    Stage(&'a str),
    /// A statement of setup or teardown has succeeded.
    Executed {
        role: Role,
        sql: &'a str,
        elapsed: Duration,
    },
    QueryStarted {
        index: usize,
        position: usize,
        of: usize,
    },
    /// After the first measurement; confirmation may still change the outcome.
    QueryMeasured(&'a QueryOutcome),
}

/// The names in [`Event::Stage`], in the order of a test's course.
pub mod stage {
    pub const SERVICES: &str = "starting services";
    pub const START: &str = "starting the sides";
    pub const INIT: &str = "running --init";
    pub const OPENING_DROPS: &str = "clearing the way";
    pub const SETTINGS: &str = "applying settings";
    pub const SETUP: &str = "setting up";
    pub const SETTLE: &str = "settling";
    pub const MEASURE: &str = "measuring";
    pub const CONFIRM: &str = "confirming";
    pub const TEARDOWN: &str = "tearing down";
}

impl Permissions {
    pub const ALL: Permissions =
        Permissions { change_existing: true, write_outside: true, server_wide: true, shell: true };
}

impl RunConfig {
    pub(crate) fn side(&self, role: Role) -> Option<&SideConfig> {
        match role {
            Role::Reference => self.reference.as_ref(),
            Role::Tested => Some(&self.tested),
        }
    }

    pub(super) fn budget(&self) -> Duration {
        self.test_budget.unwrap_or(Duration::from_secs(4 * 60 * 60))
    }

    pub(super) fn grace(&self) -> Duration {
        self.stop_grace.unwrap_or(Duration::from_secs(60))
    }

    /// Existing tables are of no use without the `USE` and `SET` that lead to them.
    pub(super) fn runs_in_setup(&self, statement: &str) -> bool {
        !self.use_existing_tables || ["USE", "SET"].contains(&sql::keyword(statement).as_str())
    }

    pub(super) fn is_lenient(&self) -> bool {
        self.rules.reading == Reading::Lenient
    }
}
