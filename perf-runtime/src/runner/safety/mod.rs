//! Checks every statement before the first one runs, so that nothing of the user's is lost.
//!
//! Everything here is a function of plain data. `host::checks` fetches that data from the sides.

mod rules;
#[cfg(test)]
mod tests;
mod work;

use std::collections::BTreeSet;

pub use work::Work;

use super::dependents::Dependents;
use super::inventory::{Inventory, Scope};
use crate::sql::Object;

/// How much of a side is ours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ownership {
    /// We started the server, so only its datasets need guarding.
    OurServer,
    /// We have a scratch database on someone's server.
    OurDatabase,
    /// We work in a database that the URL names.
    TheirDatabase,
    #[default]
    ReadOnly,
}

/// What some statements will do on one side, and what is there before they do.
#[derive(Default)]
pub struct Preflight {
    pub work: Work,
    pub ownership: Ownership,
    /// The database that the statements start in.
    pub database: String,
    pub scope: Scope,
    pub before: Inventory,
    /// These objects are in `before`, but an earlier run made them, so they are nobody's data.
    pub expendable: BTreeSet<Object>,
    /// The objects in `before` or elsewhere on the server that lead to what the work creates.
    pub dependents: Dependents,
}

impl Preflight {
    /// Whether the work leaves something that teardown does not remove, and that doing the work
    /// again would add to: files, or a change to a dataset.
    pub fn outlasts_teardown(&self) -> bool {
        let stays = |object| self.before.has(object) && !self.work.drops(object);
        self.work.leaves_files() || self.work.changed().any(stays)
    }

    /// The tables that were there before, that the work does not drop, and that are gone `now`.
    pub fn lost_tables(&self, now: &Inventory) -> Vec<Object> {
        let tables = self.before.objects.keys().filter(|object| object.database().is_some());
        let stays = |table: &&Object| !table.is_internal() && !self.work.drops(table);
        tables.filter(stays).filter(|table| !now.has(table)).cloned().collect()
    }

    /// The objects that may come to hold rows which were there before, through any chain of moves.
    pub fn move_targets(&self) -> BTreeSet<&Object> {
        let mut targets = BTreeSet::new();
        loop {
            let count = targets.len();
            for (from, to) in self.work.moves() {
                let was_there = self.before.may_have(from) && !self.expendable.contains(from);
                if was_there || targets.iter().any(|target: &&Object| target.overlaps(from)) {
                    targets.insert(to);
                }
            }
            if targets.len() == count {
                return targets;
            }
        }
    }
}
