//! The options of a [`Runner`](super::Runner).

use std::num::NonZeroU32;
use std::time::Duration;

use crate::dataset;
use crate::measure::{FailurePolicy, Rules};
use crate::plan::{Dataset, Plan, Role, Step};
use crate::services::ServiceConfig;
use crate::side::SideConfig;
use crate::sql;

#[derive(Clone, Debug, Default)]
pub struct RunConfig {
    /// This is absent if only the tested side is measured.
    pub reference: Option<SideConfig>,
    pub tested: SideConfig,
    pub rules: Rules,
    pub permissions: Permissions,
    /// These statements run once on each side, before the first test.
    pub init: Vec<Step>,
    /// It beats a test's own. [`RunConfig::generate_dataset`] makes its tables part of `init`.
    pub dataset: Option<Dataset>,
    pub pr_number: Option<NonZeroU32>,
    pub queries_to_run: Option<Vec<usize>>,
    pub max_queries: Option<usize>,
    pub soft_max_queries: bool,
    /// These two beat a test's own, and zero switches either off.
    pub concurrency: Option<usize>,
    pub rate: Option<f64>,
    pub stop_merges: bool,
    pub keep_created_tables: bool,
    pub use_existing_tables: bool,
    /// Changes are measured only once.
    pub skip_confirmation: bool,
    /// Whether to search for the settings behind a regression.
    pub diagnose: bool,
    pub strict: bool,
    pub disk: DiskCheck,
    /// How long one test may take. The default is 4 hours.
    pub test_budget: Option<Duration>,
    /// How long a test has for its teardown once it is asked to stop. The default is 60 s.
    pub stop_grace: Option<Duration>,
    pub profile_time: Option<Duration>,
    pub profile_all_queries: bool,
    /// Profile runs also sample allocations, as under `perf.py`.
    pub profile_allocations: bool,
    pub safety: Safety,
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

/// What is done about the size on disk of a test's tables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DiskCheck {
    #[default]
    Off,
    Report,
    FailOnGrowth,
}

/// Whether the runner protects the objects on a server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Safety {
    /// Statements are checked before they run, and leftovers are removed.
    #[default]
    Checked,
    /// The test runs as it is written, as under `perf.py`.
    Unchecked,
}

impl Permissions {
    pub const ALL: Permissions =
        Permissions { change_existing: true, write_outside: true, server_wide: true, shell: true };
}

impl RunConfig {
    /// Starts `init` with the dataset's tables that it or one of the tests uses. A `--data` folder
    /// gets them all, since later runs may select other tests.
    pub fn generate_dataset(&mut self, plans: &[&Plan]) {
        let Some(wanted) = self.dataset else { return };
        let is_needed = |table: &str| {
            self.tested.data.is_some()
                || dataset::steps_use(&self.init, table)
                || plans.iter().any(|plan| dataset::uses(plan, table))
        };
        let steps = dataset::steps(wanted, is_needed);
        self.init.splice(..0, steps);
    }

    pub(super) fn side(&self, role: Role) -> Option<&SideConfig> {
        match role {
            Role::Reference => self.reference.as_ref(),
            Role::Tested => Some(&self.tested),
        }
    }

    pub(crate) fn sides(&self) -> impl Iterator<Item = (Role, &SideConfig)> {
        Role::BOTH.into_iter().filter_map(|role| Some((role, self.side(role)?)))
    }

    pub(super) fn budget(&self) -> Duration {
        self.test_budget.unwrap_or(Duration::from_secs(4 * 60 * 60))
    }

    pub(super) fn grace(&self) -> Duration {
        self.stop_grace.unwrap_or(Duration::from_secs(60))
    }

    /// Existing tables are of no use without the `USE` and `SET` that lead to them.
    pub(super) fn runs_in_setup(&self, statement: &str) -> bool {
        !self.use_existing_tables || sql::kind(statement).is_set_or_use()
    }

    pub(super) fn is_lenient(&self) -> bool {
        self.rules.failure_policy == FailurePolicy::Lenient
    }
}
