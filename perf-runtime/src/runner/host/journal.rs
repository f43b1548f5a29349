//! Records which objects on a side were made by tests, to tell them from datasets.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::HostError;
use crate::plan::Role;
use crate::sql::Object;

/// Under `--data` the journal is a file there, so it outlasts the run as the tables do. Released
/// versions have written such files, so the file's name and its keys must stay.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CleanupJournal {
    /// What the running test sets out to create. Only a killed run leaves any on file.
    pub unfinished: BTreeSet<Object>,
    /// What `--keep-created-tables` has left.
    pub kept: BTreeSet<Object>,
    pub init: Option<InitRecord>,
    #[serde(skip)]
    file: Option<PathBuf>,
}

/// What the latest `--init` did.
#[derive(Debug, Serialize, Deserialize)]
pub struct InitRecord {
    /// The SHA-256 of its statements. It is set once they have all run.
    pub digest: Option<Vec<u8>>,
    pub made: BTreeSet<Object>,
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

    pub fn save(&self) -> Result<(), HostError> {
        let Some(file) = &self.file else { return Ok(()) };
        let replace = || -> io::Result<()> {
            let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(Path::new(".")))?;
            new.write_all(&serde_json::to_vec(self)?)?;
            new.persist(file)?;
            Ok(())
        };
        replace().map_err(|error| HostError::Write(file.clone(), error))
    }
}
