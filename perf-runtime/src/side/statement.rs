//! What a session must understand of the statements and results that pass through it.

use crate::sql::unescaped;
pub(super) use crate::sql::{Change, change, ignores_database};

/// The values of a TabSeparated result. NULL stays `\N`.
pub(super) fn rows(result: &[u8]) -> Vec<Vec<String>> {
    let lines = result.split_inclusive(|byte| *byte == b'\n');
    let values = |line: &[u8]| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.split(|byte| *byte == b'\t').map(|value| unescaped(value, None)).collect()
    };
    lines.map(values).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_are_unescaped() {
        assert_eq!(rows(b"a\\tb\t\\N\n\n\\\\n''\n"), [&["a\tb", "\\N"][..], &[""], &["\\n''"]]);
        assert!(rows(b"").is_empty());
    }
}
