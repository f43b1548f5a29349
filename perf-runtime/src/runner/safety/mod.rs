//! Judges every statement before the first one runs, so that nothing of the user's is lost.

mod judge;
#[cfg(test)]
mod tests;
mod work;

use std::collections::BTreeSet;

use itertools::Itertools;

use judge::Ground;
pub(super) use judge::Territory;
pub(super) use work::Work;

use super::course::Ending;
use super::host::{Host, within};
use super::inventory::{Inventory, Scope};
use super::{Care, RunConfig};
use crate::outcome::{Failure, FailureKind};
use crate::sql::Object;

/// What some statements will do on one side, and what is there before they do.
pub(super) struct Survey {
    pub work: Work,
    pub scope: Scope,
    pub before: Inventory,
    /// There before, but made by an earlier run of such statements, and so nobody's data.
    pub expendable: BTreeSet<Object>,
}

impl Survey {
    pub async fn take<'a>(
        host: &mut Host,
        work: Work,
        also: impl IntoIterator<Item = &'a Object>,
    ) -> Result<Survey, Ending> {
        let mut scope = host.scope();
        work.objects().chain(&host.ledger.kept).for_each(|object| scope.cover(object));
        also.into_iter().for_each(|object| scope.cover(object));
        let role = host.role();
        let failed = |why| Ending::error(Some(role), why);
        let mut before = host.inventory(&scope).await.map_err(failed)?;
        let is_theirs = |object: &&Object| match host.territory() {
            Territory::OurDatabase => object.database() != Some(&host.database),
            territory => territory == Territory::TheirDatabase,
        };
        for object in BTreeSet::from_iter(work.created().filter(is_theirs)) {
            let asked = within(host.patience, before.ask_if_detached(&mut host.admin, object));
            asked.await.map_err(|why| failed(format!("cannot look for {object}: {why}")))?;
        }
        Ok(Survey { work, scope, before, expendable: host.ledger.kept.clone() })
    }

    /// Whether the work leaves something that teardown does not remove, and that doing the work
    /// again would add to: files, or a change to a dataset.
    pub fn outlasts_teardown(&self) -> bool {
        let stays = |object| self.before.has(object) && !self.work.drops(object);
        self.work.leaves_files() || self.work.changed().any(stays)
    }

    /// What may come to hold rows that were there before, under a new name.
    pub fn heirs(&self) -> BTreeSet<&Object> {
        let mut heirs = BTreeSet::new();
        loop {
            let count = heirs.len();
            for (from, to) in self.work.moves() {
                let was_there = self.before.may_have(from) && !self.expendable.contains(from);
                if was_there || heirs.iter().any(|heir: &&Object| heir.overlaps(from)) {
                    heirs.insert(to);
                }
            }
            if heirs.len() == count {
                return heirs;
            }
        }
    }
}

/// Refuses the work unless all of it is allowed on every side.
pub(super) async fn check(
    hosts: &mut [&mut Host],
    surveys: &[&Survey],
    config: &RunConfig,
) -> Result<(), Ending> {
    if config.care == Care::AsWritten {
        return Ok(());
    }
    let refuse = |side, message| Failure::new(FailureKind::Refused, side, message);
    let judged = hosts.iter().zip(surveys).map(|(host, survey)| {
        let ground = Ground {
            territory: host.territory(),
            home: &host.database,
            before: &survey.before,
            expendable: &survey.expendable,
        };
        let judged = judge::judge(&survey.work, &ground, config.permissions);
        judged.map_err(|message| refuse(Some(host.role()), message))
    });
    Ending::unless_all(judged.collect())?;

    if let ([reference, tested], [left, right]) = (hosts, surveys)
        && !reference.is_ours()
        && !tested.is_ours()
        && let Some(shared) = left.work.created().find(|one| right.work.created().contains(one))
        && identity(reference).await? == identity(tested).await?
    {
        let message = format!(
            "both sides are one server, and both would create {shared}; give each side a database \
             of its own, or name none in the URLs, and leave table names unqualified"
        );
        return Err(Ending::Failed(vec![refuse(None, message)]));
    }
    Ok(())
}

/// The same for two addresses of one server: its host, and where it keeps its system database.
async fn identity(host: &mut Host) -> Result<Vec<Vec<String>>, Ending> {
    let sql = "SELECT hostName(), version(), * FROM system.databases WHERE name = 'system'";
    let rows = within(host.patience, host.admin.rows(sql)).await;
    rows.map_err(|why| Ending::error(Some(host.role()), format!("cannot identify it: {why}")))
}
