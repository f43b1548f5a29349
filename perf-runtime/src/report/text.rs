//! Makes users' text safe to show: SQL, names and error messages may hold any character.

use std::borrow::Cow;
use std::collections::BTreeMap;

use itertools::Itertools;

/// `text` with every character that could steer a terminal, reorder a line or break XML spelled
/// out as an escape. Newlines and tabs stay.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_hidden(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    Cow::Owned(shown)
}

fn is_hidden(c: char) -> bool {
    let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let not_xml = matches!(c, '\u{fffe}' | '\u{ffff}');
    (c.is_control() && c != '\n' && c != '\t') || reorders || not_xml
}

/// The start of `text`, [`visible`] and on one line of at most `width` characters.
pub fn line(text: &str, width: usize) -> String {
    let spaced = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars()));
    let start: String = spaced.skip(1).take(width + 1).collect();
    let start = visible(&start);
    if start.chars().count() <= width {
        return start.into_owned();
    }
    start.chars().take(width.saturating_sub(1)).chain(['…']).collect()
}

/// `a=1, b=2`. History stores this, and follows a query by it.
pub fn pairs(map: &BTreeMap<String, String>) -> String {
    map.iter().map(|(name, value)| format!("{name}={value}")).join(", ")
}

/// Quotes a word for a POSIX shell. Unlike `shlex`, this leaves `--name=value` bare.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    if !word.is_empty()
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-=:/.,@+%".contains(c))
    {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''")).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_characters_are_spelled_out() {
        assert_eq!(visible("a\x1b[2J\r\n\tб\0\u{9b}\r"), "a\\u{1b}[2J\n\tб\\u{0}\\u{9b}\\r");
        assert_eq!(visible("\u{202e}\u{ffff}"), "\\u{202e}\\u{ffff}");
    }

    #[test]
    fn a_line_is_cut_by_characters() {
        assert_eq!(line("  SELECT\n\t1 ", 8), "SELECT 1");
        assert_eq!(line("ВЫБРАТЬ 1", 5), "ВЫБР…");
        assert_eq!(line("\x07\x07", 6), "\\u{7}…");
    }
}
