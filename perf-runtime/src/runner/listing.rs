//! Reads a list off the server, whole or not at all.

use itertools::Itertools;

use crate::side::{QueryError, Session};

/// The rows of `source`. They travel as one value, since a setting such as `limit` would silently
/// cut a result of many rows, and a table that a list leaves out is no longer protected.
pub(super) async fn list<const N: usize>(
    session: &mut Session,
    columns: [&str; N],
    source: &str,
) -> Result<Vec<[String; N]>, QueryError> {
    let row = columns.iter().map(|column| format!("hex({column}), ','")).join(", ");
    let sql = format!(
        "SELECT concat('=', arrayStringConcat(groupArray(listed))) \
         FROM (SELECT concat({row}) AS listed FROM {source} UNION ALL SELECT '' AS listed)"
    );
    let answer = session.rows(&sql).await?.concat().concat();
    decode(&answer).ok_or_else(|| QueryError::Server {
        code: None,
        message:
            "the list came back cut short; connect as a user whose profile has no setting that \
                  trims results, such as `offset`"
                .to_owned(),
    })
}

fn decode<const N: usize>(answer: &str) -> Option<Vec<[String; N]>> {
    let text = |hex: &str| {
        let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
        let bytes: Option<Vec<_>> = (0..hex.len()).step_by(2).map(byte).collect();
        Some(String::from_utf8_lossy(&bytes?).into_owned())
    };
    let values: Option<Vec<_>> =
        answer.strip_prefix('=')?.split_terminator(',').map(text).collect();
    values?.chunks(N).map(|row| row.to_vec().try_into().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_list_is_told_from_a_missing_or_broken_one() {
        assert_eq!(decode("=2C09,,"), Some(vec![[",\t".to_owned(), String::new()]]));
        assert_eq!(decode::<2>("="), Some(Vec::new()));
        for answer in ["", "=61,", "=6,61,"] {
            assert_eq!(decode::<2>(answer), None, "{answer}");
        }
    }
}
