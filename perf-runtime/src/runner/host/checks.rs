//! Asks the sides for what the safety checks need to know, and applies those checks.

use std::collections::BTreeSet;

use super::{Host, HostError, within};
use crate::outcome::Failure;
use crate::runner::abort::{Abort, error, refused};
use crate::runner::dependents::{self, Dependents};
use crate::runner::inventory::Inventory;
use crate::runner::safety::{Ownership, Preflight, Work};
use crate::runner::{RunConfig, Safety};
use crate::sql::Object;

/// Looks up the objects that `work` names, and those in `also`. It changes nothing.
pub async fn preflight<'a>(
    host: &mut Host,
    work: Work,
    also: impl IntoIterator<Item = &'a Object>,
    config: &RunConfig,
) -> Result<Preflight, HostError> {
    let (ownership, database, mut scope) = (host.ownership(), host.database.clone(), host.scope());
    work.objects().chain(&host.journal.kept).for_each(|object| scope.cover(object));
    also.into_iter().for_each(|object| scope.cover(object));
    let mut before = host.inventory(&scope).await?;
    let is_theirs = |object: &&Object| match ownership {
        Ownership::OurDatabase => object.database() != Some(&database),
        _ => ownership == Ownership::TheirDatabase,
    };
    for object in BTreeSet::from_iter(work.created().filter(is_theirs)) {
        let asked = within(host.timeout, before.ask_if_detached(&mut host.admin, object)).await;
        asked.map_err(|why| HostError::Lookup(object.clone(), why))?;
    }
    let expendable = host.journal.kept.clone();
    let dependents = dependents(host, &work, &before, config).await?;
    Ok(Preflight { work, ownership, database, scope, before, expendable, dependents })
}

/// This reads definitions from the whole server, so it is left out where it could refuse nothing.
async fn dependents(
    host: &mut Host,
    work: &Work,
    before: &Inventory,
    config: &RunConfig,
) -> Result<Dependents, HostError> {
    let granted = config.permissions;
    let is_allowed =
        config.safety == Safety::Unchecked || granted.change_existing && granted.write_outside;
    let scratch = match host.ownership() {
        Ownership::OurDatabase if !is_allowed => Some(host.database.as_str()),
        Ownership::TheirDatabase if !is_allowed => None,
        _ => return Ok(Dependents::new()),
    };
    let new = work.created().filter(|object| !before.has(object)).collect();
    let found = dependents::find(&mut host.admin, before, &new, scratch);
    within(host.timeout, Box::pin(found)).await.map_err(HostError::Dependents)
}

/// Refuses the work unless all of it is allowed on every side.
pub async fn enforce(
    sides: &mut [(&mut Host, &Preflight)],
    config: &RunConfig,
) -> Result<(), Abort> {
    if config.safety == Safety::Unchecked {
        return Ok(());
    }
    Abort::if_any(sides.iter().filter_map(|(host, preflight)| {
        Some(refused(host.role(), preflight.check(config.permissions).err()?))
    }))?;
    if let [(reference, left), (tested, right)] = sides
        && !reference.is_ours()
        && !tested.is_ours()
        && let Some(shared) = left.work.created().find(|object| right.work.creates(object))
        && identity(reference).await? == identity(tested).await?
    {
        let message = format!(
            "both sides are one server, and both would create {shared}; give each side a database \
             of its own, or name none in the URLs, and leave table names unqualified"
        );
        return Err(refused(None, message).into());
    }
    Ok(())
}

/// Two addresses of one server give the same host name and the same system database.
async fn identity(host: &mut Host) -> Result<Vec<Vec<String>>, Failure> {
    let sql = "SELECT hostName(), version(), * FROM system.databases WHERE name = 'system'";
    host.rows(sql).await.map_err(|why| error(host.role(), format!("cannot identify it: {why}")))
}
