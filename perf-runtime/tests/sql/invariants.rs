//! What must hold for any text at all. The fuzzer checks the same.

use super::{sql, sql_file};

pub fn check(text: &str) {
    tokens_cover_the_text(text);
    statements_split_no_further(text);
    assert_eq!(sql::unquoted(&sql::literal(text)), text);
    assert_eq!(sql::unquoted(&sql::identifier(text)), text);
    assert_eq!(sql::tokens(&sql::literal(text)).count(), 1);
    assert_eq!(sql::tokens(&sql::identifier(text)).count(), 1);

    if let Some(sql::Insert { clauses_at, data: Some(data), .. }) = sql::insert(text) {
        assert!(clauses_at <= data.keyword.offset && data.format.end() <= data.start);
        assert!(text.is_char_boundary(data.start));
    }
    let effects = sql::effects(text, "home");
    if !sql::writes(text) {
        assert!(effects.iter().all(|effect| *effect == sql::Effect::Touch(sql::Resource::Unknown)));
    }
    // Of the remaining readers we ask only that they do not panic.
    for effect in &effects {
        sql::Resumption::of(text, effect);
    }
    let _ = (sql::orders(text), sql::format_clause(text), sql::change(text));
    let _ = (sql::table_named(text, "home"), sql::ignores_database(text));
    if let Ok(plan) = sql_file::parse("a.sql".as_ref(), text) {
        let _ = sql_file::check_parameters(&plan);
    }
}

fn tokens_cover_the_text(text: &str) {
    let mut end = 0;
    for token in sql::tokens(text) {
        assert_eq!(&text[token.offset..token.end()], token.text);
        assert!(!token.text.is_empty() && is_blank(&text[end..token.offset]));
        end = token.end();
    }
    assert!(is_blank(&text[end..]));
}

fn is_blank(text: &str) -> bool {
    !text.contains(|c: char| c.is_ascii_graphic() || c.is_alphanumeric())
}

fn statements_split_no_further(text: &str) {
    for statement in sql::statements(text) {
        assert_eq!(&text[statement.offset..statement.end()], statement.text);
        assert_eq!(sql::single_statement(statement.text).map(|it| it.text), Some(statement.text));
    }
}
