//! The settings that let a statement do more than its text shows.

use super::references::text;
use super::{Effect, Resource};
use crate::sql::cursor::Cursor;
use crate::sql::{Token, TokenKind};

/// Settings that change what a statement's text means. Over HTTP, `query` goes in front of it. A
/// `role` may reach tables that were hidden from the inventory.
pub const REDIRECTING_SETTINGS: [&str; 4] = ["database", "dialect", "query", "role"];

/// The effect of giving this setting any value.
pub fn setting_effect(name: &str) -> Option<Effect> {
    match name {
        "stream_like_engine_allow_direct_select" => Some(Effect::Touch(Resource::Streams)),
        _ => REDIRECTING_SETTINGS.contains(&name).then_some(Effect::Touch(Resource::Unknown)),
    }
}

/// The effects of a SET, or of a statement's SETTINGS clauses.
pub fn effects(statement: Cursor<'_>) -> Vec<Effect> {
    let names: Vec<_> = match statement.sees("SET") && !statement.sees("SET DEFAULT ROLE") {
        true => statement.rest.iter().collect(),
        false => statement.after_each("SETTINGS").flat_map(assigned_names).collect(),
    };
    let names = names.into_iter().filter(|token| token.kind != TokenKind::String);
    names.filter_map(|name| setting_effect(&text(name)?)).collect()
}

/// The name in each `name = value` that comes next. A value that is a list has commas of its own.
fn assigned_names(mut at: Cursor<'_>) -> Vec<&Token<'_>> {
    let mut names = Vec::new();
    loop {
        if let [name, equals, ..] = at.rest
            && equals.is("=")
        {
            names.push(name);
        }
        at.skip_to(&[",", ")", "SELECT", "VALUES", "FROM", "SETTINGS"]);
        if !at.eat(",") {
            return names;
        }
    }
}
