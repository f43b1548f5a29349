//! The part of a migration's ALTER that changes a table's definition.

use perf_runtime::internal::sql::Token;

use super::columns;
use super::local::Rewrite;
use crate::commands::capture::syntax::{self, is_at};

/// The words that start a command. After any other comma, the same command goes on.
const VERBS: [&str; 19] = [
    "ADD",
    "DROP",
    "MODIFY",
    "ALTER",
    "RENAME",
    "RESET",
    "REMOVE",
    "CLEAR",
    "COMMENT",
    "MATERIALIZE",
    "UPDATE",
    "DELETE",
    "ATTACH",
    "DETACH",
    "FETCH",
    "MOVE",
    "REPLACE",
    "FREEZE",
    "APPLY",
];

/// `tokens` follow the table's name. Commands that act on rows or parts are left out.
pub fn commands(rewrite: &mut Rewrite<'_>, text: &str, tokens: &[Token<'_>]) -> Vec<String> {
    split(tokens).into_iter().filter_map(|it| command(rewrite, text, it)).collect()
}

fn split<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut commands: Vec<&[Token]> = Vec::new();
    for item in syntax::split_at_commas(tokens) {
        let item = syntax::brackets(item).map_or(item, |all| &all[1..all.len() - 1]);
        let starts_one = item.first().is_some_and(|first| first.is_any(&VERBS));
        match commands.last_mut() {
            Some(last) if !starts_one || is_at(last, 1, "QUERY") => {
                let position = |offset| tokens.partition_point(|token| token.offset < offset);
                let end = syntax::span(item).end.max(last[0].end());
                *last = &tokens[position(last[0].offset)..position(end)];
            }
            _ if item.is_empty() => {}
            _ => commands.push(item),
        }
    }
    commands
}

fn command(rewrite: &mut Rewrite<'_>, text: &str, tokens: &[Token<'_>]) -> Option<String> {
    let as_it_is = text[syntax::span(tokens)].to_owned();
    let [verb, subject] = [tokens.first()?, tokens.get(1)?].map(|it| it.text.to_ascii_uppercase());
    match (verb.as_str(), subject.as_str()) {
        // What it takes away has been taken away already.
        ("MODIFY", "COLUMN") if is_at(tokens, tokens.len() - 2, "REMOVE") => {
            (!tokens[tokens.len() - 1].is_any(&["TTL", "COMMENT"])).then_some(as_it_is)
        }
        ("ADD" | "MODIFY" | "ALTER", "COLUMN") => {
            let name_at = tokens.iter().take(5).position(|it| it.is("EXISTS")).unwrap_or(1) + 1;
            let column =
                columns::item(text, &tokens[name_at..], &[], &mut rewrite.history.rewrites)?;
            let head = &text[syntax::span(&tokens[..name_at])];
            (syntax::tokens(&column).len() > 1).then(|| format!("{head} {column}"))
        }
        ("ADD" | "DROP" | "MODIFY", "INDEX" | "PROJECTION" | "STATISTICS")
        | ("DROP" | "RENAME", "COLUMN")
        | ("MODIFY", "ORDER" | "SAMPLE")
        | ("RESET", "SETTING") => Some(as_it_is),
        ("MODIFY", "QUERY") => Some(rewrite.select(text, tokens)),
        ("MODIFY", "SETTING") => {
            let clause = format!("SETTINGS {}", &text[syntax::span(&tokens[2..])]);
            let kept = rewrite.table_settings(&clause, true);
            Some(format!("MODIFY SETTING{}", kept.strip_prefix("SETTINGS")?))
        }
        ("MODIFY", "TTL") => {
            rewrite.note("the TTL is removed, so that no row expires");
            None
        }
        _ => None,
    }
}
