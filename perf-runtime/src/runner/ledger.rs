//! Tells what tests have left on a side from the datasets that are there to stay.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::plan::Role;
use crate::sql::Object;

/// Under `--data` it is a file there, and so outlasts the run as the tables do.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Ledger {
    /// What the running test sets out to create. Only a killed run leaves any on file.
    pub unfinished: BTreeSet<Object>,
    /// Left by `--keep-created-tables`.
    pub kept: BTreeSet<Object>,
    pub init: Option<Loaded>,
    #[serde(skip)]
    file: Option<PathBuf>,
}

/// The latest `--init`.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Loaded {
    /// Of its statements, once they have all run.
    pub digest: Option<Vec<u8>>,
    pub made: BTreeSet<Object>,
}

impl Ledger {
    pub fn open(data: &Path, role: Role) -> Result<Ledger, String> {
        let file = data.join(format!("ledger-{role}.json"));
        let read = match std::fs::read(&file) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(io::Error::from),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Ledger::default()),
            Err(error) => Err(error),
        };
        let ledger = read.map_err(|error| {
            format!(
                "cannot read {}: {error}; remove it, and every table there counts as a dataset",
                file.display()
            )
        })?;
        Ok(Ledger { file: Some(file), ..ledger })
    }

    pub fn save(&self) -> Result<(), String> {
        let Some(file) = &self.file else { return Ok(()) };
        let replace = || -> io::Result<()> {
            let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(Path::new(".")))?;
            new.write_all(&serde_json::to_vec(self)?)?;
            new.persist(file)?;
            Ok(())
        };
        replace().map_err(|error| format!("cannot write {}: {error}", file.display()))
    }
}
