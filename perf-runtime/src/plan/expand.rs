//! The order in which a template takes the values of its substitutions.

use std::collections::BTreeMap;

use itertools::Itertools;

/// The most statements that one template may expand to.
pub const MAX_EXPANSIONS: usize = 10_000;
/// The most text that one template may expand to.
pub const MAX_EXPANDED_BYTES: usize = 64 << 20;

/// For each substitution, the position of the value that it takes.
pub type Combination<'a> = BTreeMap<&'a str, usize>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TooLarge {
    #[error(
        "this expands to more than {MAX_EXPANSIONS} statements ({factors}); use fewer values or split it"
    )]
    Statements { factors: String },
    #[error(
        "this expands to more than {} MiB of text; use fewer or shorter values",
        MAX_EXPANDED_BYTES >> 20
    )]
    Bytes,
}

/// Every combination of values, with the last name in sorted order changing fastest.
///
/// `counts` has the number of values of each substitution that the template uses, and
/// `longest_bytes` is the length of its longest expansion.
pub fn combinations<'a>(
    counts: &BTreeMap<&'a str, usize>,
    longest_bytes: usize,
) -> Result<Vec<Combination<'a>>, TooLarge> {
    let total = counts.values().fold(1_usize, |total, &count| total.saturating_mul(count));
    if total > MAX_EXPANSIONS {
        let factors = counts.iter().map(|(name, count)| format!("{count} of `{name}`")).join(" × ");
        return Err(TooLarge::Statements { factors });
    }
    let name_bytes: usize = counts.keys().map(|name| name.len()).sum();
    if total.saturating_mul(longest_bytes.saturating_add(name_bytes)) > MAX_EXPANDED_BYTES {
        return Err(TooLarge::Bytes);
    }
    let rows = counts.values().map(|&count| 0..count).multi_cartesian_product();
    Ok(rows.map(|row| counts.keys().copied().zip(row).collect()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_name_changes_fastest() {
        let rows = combinations(&BTreeMap::from([("b", 2), ("a", 2)]), 0).unwrap();
        let rows: Vec<_> = rows.iter().map(|row| (row["a"], row["b"])).collect();
        assert_eq!(rows, [(0, 0), (0, 1), (1, 0), (1, 1)]);
    }

    #[test]
    fn a_template_without_substitutions_expands_once() {
        assert_eq!(combinations(&BTreeMap::new(), 9), Ok(vec![Combination::new()]));
    }

    #[test]
    fn huge_products_are_refused() {
        let overflowing = BTreeMap::from([("a", usize::MAX), ("b", 2)]);
        assert!(matches!(combinations(&overflowing, 1), Err(TooLarge::Statements { .. })));
        assert_eq!(combinations(&BTreeMap::from([("a", 100)]), 1 << 20), Err(TooLarge::Bytes));
    }
}
