//! Takes one test through its stages, which [`run`] lists in order.

mod confirmation;
mod criterion_bridge;
mod diagnosis;
mod disk;
mod matching;
mod preflight;
mod queries;
mod settle;
mod setup;
mod state;
mod teardown;
mod trials;

use itertools::Itertools;

pub use criterion_bridge::{Requests, RunRequest};
use state::SideState;
pub use state::TestRun;
use teardown::Keep;

use super::abort::Abort;
use super::events::stage;
use super::host::{self, Host};
use super::signals::{Budget, Signals};
use crate::outcome::{Teardown, TestOutcome};
use crate::plan::{Role, Sides};

/// A signal or the budget may drop the stages at any `await`. They therefore only borrow `sides`,
/// `sessions` and `outcome`, which hold all that teardown must undo and the report must show.
pub async fn run(
    test: &TestRun<'_>,
    hosts: &mut Sides<Option<Host>>,
    signals: &Signals,
    requests: Option<Requests>,
    outcome: &mut TestOutcome,
) -> Result<(), Abort> {
    let budget = Budget::starting_now(test.config.budget());
    let takes_part = |host: &&mut Host| host.role() == Role::Tested || !test.plan.is_new;
    let mut sides = host::present(hosts).filter(takes_part).map(SideState::new).collect_vec();
    let mut sessions = None;

    let stages = async {
        let (sides, warnings) = (&mut sides, &mut outcome.warnings);
        preflight::run(test, sides).await?;
        let sessions = sessions.insert(setup::begin(test, sides, None, warnings).await?);
        setup::complete(test, sides, sessions, setup::Tables::ToCreate, warnings).await?;
        if let Some(requests) = requests {
            return criterion_bridge::serve(test, sides, sessions, requests, outcome).await;
        }
        if disk::is_due_first(test) {
            Box::pin(disk::measure(test, sides, sessions, outcome)).await;
        }
        Box::pin(queries::measure_all(test, sides, sessions, outcome)).await?;
        if !disk::is_due_first(test) {
            Box::pin(disk::measure(test, sides, sessions, outcome)).await;
        }
        Box::pin(confirmation::run(test, sides, sessions, outcome)).await?;
        Box::pin(diagnosis::run(test, sides, sessions, outcome, budget.remaining() / 2)).await;
        Ok(())
    };
    // These futures are large, and a debug build would copy them into every frame on the way.
    let ended = signals.supervise(Box::pin(stages), Some(budget)).await;
    disk::check(test, outcome);

    let was_over_budget = budget.is_spent();
    let teardown = Box::pin(async {
        test.begin(stage::TEARDOWN);
        let keep = if test.config.keep_created_tables { Keep::Everything } else { Keep::Nothing };
        teardown::run(test, &mut sides, sessions.as_mut(), keep, outcome).await;
    });
    if let Err(killed) = signals.supervise_teardown(teardown, budget, test.config.grace()).await {
        outcome.teardown = Teardown::Incomplete;
        outcome.failures.push(killed);
    } else if budget.is_spent() && !was_over_budget {
        outcome.failures.push(budget.failure());
    }

    // The next test gets a new engine in place of a crashed one, and with it `--init` again.
    let crashed =
        sides.iter().filter(|side| side.crashed).map(|side| side.host.role()).collect_vec();
    for host in crashed.into_iter().filter_map(|role| hosts[role].take()) {
        host.side.stop().await;
    }
    ended
}
