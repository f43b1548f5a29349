//! Which tables to generate, as `--dataset` names them.

use std::fmt;
use std::str::FromStr;

const DEFAULT_ROWS: u64 = 1_000_000;
const MOST_ROWS: u64 = 1_000_000_000;

/// Stand-ins for the `hits` tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dataset {
    pub rows: u64,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DatasetError {
    #[error("there is no dataset `{0}`; write `hits`, or `hits:ROWS`")]
    Unknown(String),
    #[error("`{0}` is not a number of rows from 1 to {MOST_ROWS}; write one as in `hits:1000000`")]
    Rows(String),
}

impl FromStr for Dataset {
    type Err = DatasetError;

    fn from_str(text: &str) -> Result<Dataset, DatasetError> {
        match text.split_once(':') {
            None if text == "hits" => Ok(Dataset { rows: DEFAULT_ROWS }),
            Some(("hits", rows)) => match rows.replace('_', "").parse() {
                Ok(rows @ 1..=MOST_ROWS) => Ok(Dataset { rows }),
                _ => Err(DatasetError::Rows(rows.to_owned())),
            },
            _ => Err(DatasetError::Unknown(text.to_owned())),
        }
    }
}

impl fmt::Display for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hits:{}", self.rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rows_are_optional_and_bounded() {
        assert_eq!("hits".parse(), Ok(Dataset { rows: DEFAULT_ROWS }));
        assert_eq!("hits:10_000".parse(), Ok(Dataset { rows: 10_000 }));
        for rows in ["", "0", "1e6", "-1", "1000000001"] {
            let parsed = format!("hits:{rows}").parse::<Dataset>();
            assert_eq!(parsed, Err(DatasetError::Rows(rows.into())));
        }
        assert_eq!("tpch:1".parse::<Dataset>(), Err(DatasetError::Unknown("tpch:1".into())));
    }
}
