//! Decides whether `--init` may run on a `--data` folder that already holds tables.
//!
//! A table there may hold rows from elsewhere too, so it is never dropped to make room.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::journal::InitRecord;
use crate::runner::safety::Preflight;
use crate::sql::Object;

#[derive(Debug, thiserror::Error)]
#[error(
    "{reason} {}. To load that anew, have --init drop it first (DROP TABLE IF EXISTS …) and create \
     it, or give an empty --data folder. To use it as it is, {}",
    .tables.iter().join(", "),
    .reason.way_to_keep(.journal)
)]
pub struct Refusal {
    reason: Reason,
    tables: Vec<Object>,
    journal: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
enum Reason {
    #[error("an earlier --init on this --data did not finish, and may have half loaded")]
    Unfinished,
    #[error("--init has changed since it made")]
    Edited,
    #[error("--init would add its rows to those that are already in")]
    Repeated,
}

impl Reason {
    fn way_to_keep(self, journal: &Path) -> String {
        match self {
            Reason::Unfinished => format!("remove {} and leave out --init", journal.display()),
            Reason::Edited | Reason::Repeated => "take its statements out of --init".to_owned(),
        }
    }
}

/// Refuses `next` if a table would then hold other rows than after one run on an empty folder.
pub fn check(
    earlier: Option<&InitRecord>,
    next: &InitRecord,
    preflight: &Preflight,
    journal: &Path,
) -> Result<(), Refusal> {
    let Preflight { work, before, .. } = preflight;
    let created: BTreeSet<_> = work.created().collect();
    let reason = |table: &Object| {
        let made = earlier.is_some_and(|init| init.made.contains(table));
        let filled = earlier.is_some_and(|init| init.filled.contains(table));
        let digest = earlier.and_then(|init| init.digest.as_ref());
        if (made || filled) && digest.is_none() {
            Some(Reason::Unfinished)
        } else if made && created.contains(table) && digest != next.digest.as_ref() {
            Some(Reason::Edited)
        } else if next.filled.contains(table) && (filled || created.contains(table)) {
            Some(Reason::Repeated)
        } else {
            None
        }
    };
    let staying =
        before.objects.keys().filter(|it| it.database().is_some() && !work.starts_afresh(it));
    let found = staying.filter_map(|table| Some((reason(table)?, table.clone()))).collect_vec();
    let Some(&(reason, _)) = found.first() else { return Ok(()) };
    let tables = found.into_iter().filter(|it| it.0 == reason).map(|it| it.1).collect();
    Err(Refusal { reason, tables, journal: journal.to_owned() })
}

/// The tables that are there already, keep rows through a restart, and that an INSERT among these
/// statements may reach, by name or through a materialized view.
pub fn tables_with_rows(Preflight { work, before, .. }: &Preflight) -> BTreeSet<Object> {
    let engine = |table| before.objects.get(table).map(String::as_str);
    let views = work.created().filter(|view| engine(view) == Some("MaterializedView"));
    let tables = work.changed().filter(|it| !matches!(engine(it), None | Some("Memory" | "Null")));
    tables.chain(views).filter(|table| !work.starts_afresh(table)).cloned().collect()
}
