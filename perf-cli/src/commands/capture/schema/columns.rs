//! Makes the columns of a table, a view or a dictionary local.

use itertools::Itertools;
use perf_runtime::internal::sql::{self, Token};

use super::clauses::{cut_at, is_comment, is_keyword};
use crate::commands::capture::syntax::{self, is_at};

/// The words that start a part of a column's declaration.
const MODIFIERS: [&str; 13] = [
    "TTL",
    "CODEC",
    "STATISTICS",
    "SETTINGS",
    "PRIMARY",
    "FIRST",
    "AFTER",
    "DEFAULT",
    "EXPRESSION",
    "HIERARCHICAL",
    "BIDIRECTIONAL",
    "INJECTIVE",
    "IS_OBJECT_ID",
];

/// `removed` has further modifiers to take out.
pub fn list(
    text: &str,
    list: &[Token<'_>],
    removed: &[&str],
    rewrites: &mut Vec<String>,
) -> String {
    let items = syntax::arguments(list).into_iter();
    format!("({})", items.filter_map(|it| item(text, it, removed, rewrites)).join(", "))
}

/// One column, index, projection or constraint, or nothing if it is left out.
pub fn item(
    text: &str,
    tokens: &[Token<'_>],
    removed: &[&str],
    rewrites: &mut Vec<String>,
) -> Option<String> {
    if is_at(tokens, 0, "CONSTRAINT") && is_at(tokens, 2, "CHECK") {
        let name = tokens[1].text;
        rewrites
            .push(format!("the constraint {name} is removed, since generated rows may break it"));
        return None;
    }
    let starts_part = |&(at, (depth, token)): &(usize, (usize, Token))| {
        let is_modifier = token.is_any(&MODIFIERS) && is_keyword(tokens, at);
        at == 0 || depth == 0 && (is_modifier || is_comment(&tokens[at..]))
    };
    let starts = sql::with_depth(tokens.iter().copied()).enumerate().filter(starts_part);
    let starts: Vec<_> = starts.map(|(at, _)| at).collect();
    let is_index = tokens.first()?.is_any(&["INDEX", "PROJECTION"]);
    let mut kept = Vec::new();
    for (at, part) in cut_at(tokens, &starts).into_iter().enumerate() {
        // The server's configuration holds the keys of these codecs.
        let encrypts = part[0].is("CODEC") && part.iter().any(|it| it.text.starts_with("AES_"));
        if at == 0 || is_index {
            kept.push(part);
        } else if part[0].is("TTL") || part[0].is_any(removed) || encrypts {
            let (modifier, column) = (part[0].text.to_ascii_uppercase(), tokens[0].text);
            rewrites.push(format!("the {modifier} of the column {column} is removed"));
        } else if !is_comment(part) {
            kept.push(part);
        }
    }
    Some(kept.iter().map(|part| &text[syntax::span(part)]).join(" "))
}

/// A dictionary's attribute as the column of a table.
pub fn name_and_type<'a>(text: &'a str, attribute: &[Token<'_>]) -> &'a str {
    let length = attribute.iter().skip(1).take_while(|token| !token.is_any(&MODIFIERS)).count();
    &text[syntax::span(&attribute[..=length])]
}
