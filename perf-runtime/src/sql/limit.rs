//! A LIMIT that leaves it to the server which rows a statement returns.

use std::ops::Range;

use itertools::Itertools;

use super::top_level;

#[derive(Debug, PartialEq)]
pub struct UnorderedLimit {
    /// For a lone `LIMIT 10`: the number, and where it stands in the text.
    pub plain_count: Option<(u64, Range<usize>)>,
}

/// The statement's own LIMIT, not a subquery's, if no ORDER BY goes with it.
pub fn unordered_limit(sql: &str) -> Option<UnorderedLimit> {
    let tokens: Vec<_> = top_level(sql).collect();
    let is_limit = |at: &usize| {
        // A column may be called `limit` too, but no number follows it then.
        let is_count = |text: &str| text.starts_with(|c: char| c.is_ascii_digit() || c == '{');
        tokens[*at].is("LIMIT") && tokens.get(at + 1).is_some_and(|next| is_count(next.text))
    };
    let is_unordered = |at: &usize| {
        let select = tokens[..*at].iter().rev().take_while(|token| !token.is("SELECT"));
        !select.tuple_windows().any(|(by, order)| order.is("ORDER") && by.is("BY"))
    };
    let at = (0..tokens.len()).filter(is_limit).find(is_unordered)?;
    let count = tokens[at + 1];
    let is_plain = tokens.get(at + 2).is_none_or(|next| next.is_any(&["SETTINGS", "FORMAT", ";"]));
    let span = count.offset..count.offset + count.text.len();
    let plain_count = count.text.parse().ok().filter(|_| is_plain).map(|count| (count, span));
    Some(UnorderedLimit { plain_count })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_statements_own_limit_counts() {
        let count = |sql| unordered_limit(sql).map(|limit| limit.plain_count);
        assert_eq!(count("SELECT 1 LIMIT 25 FORMAT Null"), Some(Some((25, 15..17))));
        assert_eq!(count("SELECT 1 LIMIT 1 BY 1"), Some(None));
        assert_eq!(count("SELECT 1 LIMIT {n:UInt8}"), Some(None));
        assert_eq!(count("SELECT 1 ORDER BY 1 LIMIT 5"), None);
        assert_eq!(count("SELECT 1 UNION ALL SELECT 2 ORDER BY 1 LIMIT 5"), None);
        assert_eq!(count("SELECT limit FROM (SELECT 1 AS limit LIMIT 5)"), None);
    }
}
