//! Skips or refuses a test before it changes anything.

use itertools::Itertools;

use super::state::{SideState, TestRun};
use crate::dataset;
use crate::plan::{Plan, Requirement};
use crate::runner::abort::{Abort, error};
use crate::runner::host::{Host, checks};
use crate::runner::safety::{Ownership, Work};
use crate::sql::{self, Object};

pub async fn run(test: &TestRun<'_>, sides: &mut [SideState<'_>]) -> Result<(), Abort> {
    let TestRun { plan, selected, config, .. } = *test;
    for SideState { host, preflight, .. } in sides.iter_mut() {
        let role = host.role();
        host.renew_lease(config.budget()).await.map_err(|why| error(role, why))?;
        let datasets = datasets(plan, &host.database);
        let work = Work::of_test(plan, selected, config, role, &host.database);
        let tables = datasets.iter().map(|(_, table)| table);
        let taken = checks::preflight(host, work, tables, config).await;
        *preflight = taken.map_err(|why| error(role, why))?;
        if let Some((name, _)) = datasets.iter().find(|(_, it)| !preflight.before.may_have(it)) {
            return Err(Abort::Skipped(missing_dataset(name, host)));
        }
    }
    let sides = sides.iter_mut().map(|side| (&mut *side.host, &side.preflight));
    checks::enforce(&mut sides.collect_vec(), config).await
}

/// The tables that the test requires. A table function there is left to the queries that use it.
fn datasets<'p>(plan: &'p Plan, database: &str) -> Vec<(&'p str, Object)> {
    let tables = plan.requires.iter().filter_map(|requirement| match requirement {
        Requirement::Table(name) => Some((name.as_str(), sql::table_named(name, database)?)),
        _ => None,
    });
    tables.collect()
}

fn missing_dataset(name: &str, host: &Host) -> String {
    let other_way = match host.ownership() {
        Ownership::OurServer => "keep it in --data DIR",
        _ => "name the database that holds it in the side's URL (…/DATABASE)",
    };
    let role = host.role();
    let generate =
        if dataset::has(name) { "generate a stand-in with --dataset hits, " } else { "" };
    format!(
        "the {role} side has no table {name}; {generate}load it with --init FILE.sql, or {other_way}"
    )
}
