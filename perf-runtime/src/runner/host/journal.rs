//! Records which objects on a side were made by tests, to tell them from datasets.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Host, HostError, within};
use crate::draft;
use crate::plan::Role;
use crate::side::BrokenParts;
use crate::sql::Object;

/// Under `--data` the journal is a file there, so it outlasts the run as the tables do. Released
/// versions have written such files, so the file's name and its keys must stay.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CleanupJournal {
    /// What the running test or `--init` sets out to create. The next run drops any that is on file.
    pub unfinished: BTreeSet<Object>,
    /// What `--keep-created-tables` has left.
    pub kept: BTreeSet<Object>,
    pub init: Option<InitRecord>,
    #[serde(skip)]
    file: Option<PathBuf>,
}

/// What the latest `--init` did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InitRecord {
    /// The SHA-256 of its statements. It is set once they have all run.
    pub digest: Option<Vec<u8>>,
    pub made: BTreeSet<Object>,
    /// The tables that were there before, and that it may have added rows to.
    #[serde(default)]
    pub filled: BTreeSet<Object>,
}

impl CleanupJournal {
    pub fn open(data: &Path, role: Role) -> Result<CleanupJournal, HostError> {
        let file = data.join(format!("ledger-{role}.json"));
        let read = match std::fs::read(&file) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(io::Error::from),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(CleanupJournal::default()),
            Err(error) => Err(error),
        };
        let journal = read.map_err(|error| HostError::ReadJournal(file.clone(), error))?;
        Ok(CleanupJournal { file: Some(file), ..journal })
    }

    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    pub fn save(&self) -> Result<(), HostError> {
        let Some(file) = &self.file else { return Ok(()) };
        draft::replace_json(file, self).map_err(|error| HostError::Write(file.clone(), error))
    }
}

impl Host {
    /// Takes out of the journal the names that were never created, or else the next run would drop
    /// a table that the user makes under one of them. After a failure here it is as after a kill.
    pub async fn forget_uncreated(&mut self) {
        if self.journal.file.is_none() || self.journal.unfinished.is_empty() {
            return;
        }
        let mut scope = self.scope();
        self.journal.unfinished.iter().for_each(|object| scope.cover(object));
        let Ok(now) = self.inventory(&scope).await else { return };
        self.journal.unfinished.retain(|object| now.has(object));
        if let Some(init) = self.journal.init.as_mut().filter(|init| init.digest.is_none()) {
            init.made.retain(|object| object.database().is_none() || now.has(object));
        }
        _ = self.journal.save();
    }

    /// Lets the next test empty the tables that `--init` has made, as if they were its own.
    pub fn give_init_to_test(&mut self) {
        let CleanupJournal { kept, init, .. } = &mut self.journal;
        kept.extend(init.iter().flat_map(|init| init.made.iter().cloned()));
    }

    /// Fails if the engine has started without some of the rows in `--data`.
    pub(super) async fn check_data(&mut self) -> Result<(), HostError> {
        if self.journal.file.is_none() {
            return Ok(());
        }
        let broken = within(self.timeout, BrokenParts::find(&mut self.admin)).await?;
        broken.map_or(Ok(()), |parts| Err(HostError::Damaged(parts)))
    }
}
