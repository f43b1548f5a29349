//! Finds the first rows that two results do not share, and puts them into words.

use std::collections::BTreeSet;
use std::io;

use itertools::{EitherOrBoth, Itertools};

use super::key::{self, Key};
use super::table::{Column, Table};
use crate::plan::{Role, Sides};

const WAITING_ROWS: usize = 2000;
const SHOWN_ROWS: usize = 3;
const SHOWN_COLUMNS: usize = 4;
const SHOWN_CHARACTERS: usize = 60;

/// The first rows of each side that the other lacks, by their numbers.
pub type Unmatched = Sides<BTreeSet<u64>>;

pub fn unmatched(
    tables: Sides<&Table>,
    columns: &[Column],
    ordered: bool,
) -> io::Result<Unmatched> {
    let (reference, tested) = (tables.reference.keys(columns)?, tables.tested.keys(columns)?);
    let mut found = Unmatched::default();
    let mut note = |role: Role, key: Key| {
        found[role].insert(key.row);
        if found[role].len() > SHOWN_ROWS {
            found[role].pop_last();
        }
    };
    if ordered {
        for pair in reference.zip_longest(tested) {
            let (reference, tested) = pair.left_and_right();
            let (reference, tested) = (reference.transpose()?, tested.transpose()?);
            if !reference.as_ref().zip(tested.as_ref()).is_some_and(|(a, b)| a.matches(b)) {
                reference.into_iter().for_each(|key| note(Role::Reference, key));
                tested.into_iter().for_each(|key| note(Role::Tested, key));
            }
        }
        return Ok(found);
    }
    let order = |a: &io::Result<Key>, b: &io::Result<Key>| match (a, b) {
        (Ok(a), Ok(b)) if a.matches(b) => std::cmp::Ordering::Equal,
        _ => a.as_ref().ok().cmp(&b.as_ref().ok()),
    };
    // Equal rows can be sorted apart by rounding, so a row without a partner waits here for one.
    let (mut waiting, mut is_full) = (Sides::<Vec<Key>>::default(), false);
    for pair in key::sorted(reference)?.merge_join_by(key::sorted(tested)?, order) {
        let (role, key) = match pair {
            EitherOrBoth::Both(..) => continue,
            EitherOrBoth::Left(key) => (Role::Reference, key?),
            EitherOrBoth::Right(key) => (Role::Tested, key?),
        };
        is_full |= waiting[role].len() == WAITING_ROWS;
        if is_full {
            note(role, key);
        } else if let Some(at) = waiting[role.other()].iter().position(|other| other.matches(&key))
        {
            waiting[role.other()].swap_remove(at);
        } else {
            waiting[role].push(key);
        }
    }
    for (role, keys) in waiting.iter_mut() {
        keys.drain(..).for_each(|key| note(role, key));
    }
    Ok(found)
}

/// A line for each pair of rows, which names the columns that differ.
pub fn describe(tables: Sides<&Table>, columns: &[Column], rows: &Unmatched) -> io::Result<String> {
    let name = |at: usize| shown(tables.reference.names[at].as_bytes());
    let mut lines = String::new();
    for pair in rows.reference.iter().zip_longest(&rows.tested) {
        let (role, row) = match pair {
            EitherOrBoth::Both(&row, _) | EitherOrBoth::Left(&row) => (Role::Reference, row),
            EitherOrBoth::Right(&row) => (Role::Tested, row),
        };
        let own = tables[role].row(row)?;
        let values = |columns: &[&Column]| {
            let columns = columns.iter().take(SHOWN_COLUMNS);
            columns.map(|(at, _)| format!("{} = {}", name(*at), shown(&own[*at]))).join(", ")
        };
        let EitherOrBoth::Both(_, &other) = pair else {
            let values = values(&columns.iter().collect_vec());
            lines += &format!("\nrow {} is only on the {role} side: {values}", row + 1);
            continue;
        };
        let other = tables.tested.row(other)?;
        let (equal, differing): (Vec<_>, Vec<_>) = columns.iter().partition(|(at, kind)| {
            let key = |row: &[Vec<u8>]| Key::of(0, [(kind, &*row[*at])].into_iter());
            key(&own).matches(&key(&other))
        });
        let context =
            if equal.is_empty() { String::new() } else { format!(" ({})", values(&equal)) };
        let mut differences = differing.iter().take(SHOWN_COLUMNS).map(|(at, _)| {
            let [reference, tested] = excerpts(&own[*at], &other[*at]);
            format!("{} is {reference} on the reference, {tested} on the tested side", name(*at))
        });
        lines += &format!("\nrow {}{context}: {}", row + 1, differences.join("; "));
    }
    Ok(lines)
}

/// Long values are shown from just before their first difference.
fn excerpts(reference: &[u8], tested: &[u8]) -> [String; 2] {
    let shared = reference.iter().zip(tested).take_while(|(a, b)| a == b).count();
    let is_long = reference.len().max(tested.len()) > SHOWN_CHARACTERS;
    [reference, tested].map(|value| match shared.checked_sub(SHOWN_CHARACTERS / 2) {
        Some(start @ 1..) if is_long => shown(&["…".as_bytes(), &value[start..]].concat()),
        _ => shown(value),
    })
}

pub fn shown(value: &[u8]) -> String {
    let text = String::from_utf8_lossy(value);
    match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use rand::rngs::StdRng;
    use rand::seq::SliceRandom;
    use rand::{RngExt, SeedableRng};

    use super::super::types::Type;
    use super::*;

    fn difference(types: &str, reference: &str, tested: &str, ordered: bool) -> String {
        let names = ["a", "b", "c"][..types.split('\t').count()].join("\t");
        let tables = Sides { reference, tested }.map(|rows| {
            let mut file = tempfile::NamedTempFile::new().unwrap();
            write!(file, "{names}\n{types}\n{rows}").unwrap();
            Table::open(file, Default::default()).unwrap()
        });
        let columns = types.split('\t').map(Type::parse).enumerate().collect_vec();
        let rows = unmatched(tables.each_ref(), &columns, ordered).unwrap();
        describe(tables.each_ref(), &columns, &rows).unwrap()
    }

    #[test]
    fn only_a_floats_last_digits_are_forgiven() {
        let equal = |kind, a, b| difference(kind, a, b, false).is_empty();
        assert!(equal("Array(Float64)", "[0.30000000000000004,-0]\n", "[0.3,0]\n"));
        assert!(equal("Float64", "0.12345678904999999\n", "0.12345678905000001\n"));
        assert!(
            equal("Float64", "2\n", "1.9999999999999998\n")
                && equal("Float32", "1\n", "1.0000001\n")
        );
        assert!(!equal("Float64", "0.30001\n", "0.3\n") && !equal("Float64", "1\n", "1.0000001\n"));
        assert!(!equal("Float64", "1\n", "-1\n") && !equal("Float64", "nan\n", "inf\n"));
        assert!(!equal("Array(Array(Float64))", "[[1],[2]]\n", "[[1,2],[]]\n"));
        assert!(!equal("Float64\tUInt64", "1.5\t12345678901234567\n", "1.5\t12345678901234568\n"));
    }

    #[test]
    fn a_repeated_row_counts_each_time_and_order_only_where_asked() {
        assert_eq!(difference("String", "ab\ncd\n", "cd\nab\n", false), "");
        assert_ne!(difference("String", "ab\ncd\n", "cd\nab\n", true), "");
        assert_eq!(
            difference("String", "x\nx\ny\n", "y\nx\n", false),
            "\nrow 2 is only on the reference side: `a` = `x`"
        );
    }

    #[test]
    fn one_wrong_value_is_found_among_shuffled_rows_with_noisy_floats() {
        let mut random = StdRng::seed_from_u64(1);
        let rows = (0..2000).map(|n| (n % 3, f64::from(n % 7) / 3.0, f64::from(n))).collect_vec();
        let mut text = |rows: &[(i32, f64, f64)]| {
            let mut noisy = |x: f64| x * (1.0 + random.random_range(-1e-15..1e-15));
            rows.iter().map(|(a, b, c)| format!("{a}\t{}\t{c}\n", noisy(*b))).join("")
        };
        let mut other = rows.clone();
        other[1400].2 += 0.5;
        other.shuffle(&mut StdRng::seed_from_u64(2));
        assert_eq!(
            difference("UInt8\tFloat64\tFloat64", &text(&rows), &text(&other), false),
            "\nrow 1401 (`a` = `2`, `b` = `0`): `c` is `1400` on the reference, `1400.5` on the tested side"
        );
    }

    #[test]
    fn equal_rows_that_are_rounded_apart_still_match() {
        let rows = |flip: u32| {
            let float = |n: u32| f32::from_bits(1_f32.to_bits() + n / 2 + (n + flip) % 2);
            (0..3000).map(|n| format!("{}\t{n}\n", float(n))).join("")
        };
        assert_eq!(difference("Float32\tFloat32", &rows(0), &rows(1), false), "");
    }

    #[test]
    fn a_long_value_is_shown_where_it_differs() {
        let [a, b] = ["1", "2"].map(|end| format!("{}{end}\n", "x".repeat(500)));
        let found = difference("String", &a, &b, false);
        assert!(found.contains("x1` on the reference") && found.len() < 200, "{found}");
    }
}
