//! What a session must understand of the statements and results that pass through it.

use crate::sql::{self, unescaped};
pub(super) use crate::sql::{Change, change};

/// The values of a TabSeparated result. NULL stays `\N`.
pub(super) fn rows(result: &[u8]) -> Vec<Vec<String>> {
    let lines = result.split_inclusive(|byte| *byte == b'\n');
    let values = |line: &[u8]| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.split(|byte| *byte == b'\t').map(|value| unescaped(value, None)).collect()
    };
    lines.map(values).collect()
}

/// Whether the statement is known to mean the same in any current database.
pub(super) fn ignores_database(text: &str) -> bool {
    let words: Vec<_> = sql::code(text).filter(|word| !word.is_any(&["IF", "EXISTS"])).collect();
    match words[..] {
        [verb, object, ..] if object.is("DATABASE") => verb.is_any(&["CREATE", "DROP"]),
        [verb, _, _, dot, ..] if verb.is("DROP") && dot.is(".") => {
            !words.iter().any(|word| word.is(","))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_are_unescaped() {
        assert_eq!(rows(b"a\\tb\t\\N\n\n\\\\n''\n"), [&["a\tb", "\\N"][..], &[""], &["\\n''"]]);
        assert!(rows(b"").is_empty());
    }

    #[test]
    fn an_unqualified_name_needs_its_database() {
        for text in ["DROP TABLE IF EXISTS a.b", "create database if not exists a"] {
            assert!(ignores_database(text), "{text}");
        }
        for text in ["DROP TABLE IF EXISTS b", "DROP TABLE a.b, c", "CREATE TABLE a.b AS c"] {
            assert!(!ignores_database(text), "{text}");
        }
    }
}
