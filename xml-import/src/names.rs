//! Rust identifiers for names that may be anything.

use std::collections::{HashMap, HashSet};

use heck::ToSnakeCase;
use itertools::Itertools;

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else \
    enum extern false final fn for gen if impl in let loop macro match mod move mut override priv \
    pub ref return self static struct super trait true try type typeof unsafe unsized use virtual \
    where while yield";

pub(crate) fn is_keyword(word: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword == word)
}

/// A snake-case ASCII identifier that resembles `name`, though it may be a keyword.
pub(crate) fn identifier(name: &str, noun: &str) -> String {
    let words = name.replace(|c: char| !c.is_ascii(), " ").to_snake_case();
    match words.chars().next() {
        None => noun.to_owned(),
        Some('0'..='9') => format!("{noun}_{words}"),
        Some(_) => words,
    }
}

/// Gives each name a distinct identifier: its stem, with a number where that is taken.
///
/// Names that are their own stem choose first, and the order given decides nothing.
pub(crate) fn distinct(
    names: &[&str],
    stem: impl Fn(&str) -> String,
    is_free: impl Fn(&str, &str) -> bool,
) -> Vec<String> {
    let mut chosen: Vec<_> = names.iter().map(|name| stem(name)).collect();
    let turns = (0..names.len()).sorted_by_key(|&at| (chosen[at] != names[at], names[at]));
    let (mut taken, mut next_numbers) = (HashSet::new(), HashMap::new());
    for at in turns {
        let stem = chosen[at].clone();
        while taken.contains(&chosen[at]) || !is_free(names[at], &chosen[at]) {
            let number = next_numbers.entry(stem.clone()).or_insert(1);
            *number += 1;
            chosen[at] = format!("{}_{number}", stem.trim_end_matches('_'));
        }
        taken.insert(chosen[at].clone());
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_needs_no_change_keeps_its_identifier() {
        let names = ["A-b", "a_b", "a_b_2", "1st", "é", "isValidASCII"];
        assert_eq!(
            distinct(&names, |name| identifier(name, "test"), |_, _| true),
            ["a_b_3", "a_b", "a_b_2", "test_1st", "test", "is_valid_ascii"]
        );
    }
}
