//! Finds the data that an engine of ours could not read when it started.

use std::fmt;
use std::path::Path;

use super::{QueryError, Session};

/// ClickHouse detaches a damaged part and starts without its rows, and only its log says so.
#[derive(Debug)]
pub struct BrokenParts(Vec<Vec<String>>);

impl BrokenParts {
    pub async fn find(session: &mut Session) -> Result<Option<BrokenParts>, QueryError> {
        let sql = "SELECT concat(database, '.', table), path FROM system.detached_parts \
                   WHERE startsWith(reason, 'broken') ORDER BY path";
        match session.rows(sql).await {
            Ok(parts) => Ok((!parts.is_empty()).then_some(BrokenParts(parts))),
            // An old server has no such list.
            Err(QueryError::Server { .. }) => Ok(None),
            Err(why) => Err(why),
        }
    }

    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter_map(|part| part.last()).map(Path::new)
    }
}

impl fmt::Display for BrokenParts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ClickHouse cannot read these parts, and has left their rows out:")?;
        self.0.iter().try_for_each(|part| write!(f, "\n  {}", part.join(": ")))
    }
}
