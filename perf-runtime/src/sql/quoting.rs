//! Quotes text for SQL, and reads quoted text back.

/// `text` as a string literal.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

/// `name` as an identifier.
pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('\\', "\\\\").replace('`', "\\`"))
}

/// What a string or a quoted name stands for.
pub fn unquoted(quoted: &str) -> String {
    let inside = &quoted.as_bytes()[1..quoted.len() - 1];
    unescaped(inside, Some(quoted.as_bytes()[0]))
}

/// Undoes ClickHouse's backslash escapes, and the doubling of `quote`.
pub fn unescaped(text: &[u8], quote: Option<u8>) -> String {
    String::from_utf8_lossy(&unescaped_bytes(text, quote)).into_owned()
}

fn unescaped_bytes(text: &[u8], quote: Option<u8>) -> Vec<u8> {
    if quote.is_none() && !text.contains(&b'\\') {
        return text.to_vec();
    }
    let (mut plain, mut rest) = (Vec::with_capacity(text.len()), text);
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    loop {
        let (byte, length) = match rest {
            [] => return plain,
            [b'\\', b'x', high, low, ..] => match hex(high).zip(hex(low)) {
                Some((high, low)) => ((high * 16 + low) as u8, 4),
                None => (b'\\', 1),
            },
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b'0', ..] => (0, 2),
            [b'\\', b'b', ..] => (8, 2),
            [b'\\', b'f', ..] => (12, 2),
            [b'\\', byte @ (b'\\' | b'\'' | b'"' | b'`'), ..] => (*byte, 2),
            [byte, next, ..] if Some(*byte) == quote && byte == next => (*byte, 2),
            [byte, ..] => (*byte, 1),
        };
        plain.push(byte);
        rest = &rest[length..];
    }
}

/// The values of a TabSeparated result. NULL stays `\N`.
pub fn tsv_rows(result: &[u8]) -> Vec<Vec<String>> {
    tsv_values(result, unescaped)
}

/// Like [`tsv_rows`], for values that need not be UTF-8.
pub fn tsv_byte_rows(result: &[u8]) -> Vec<Vec<Vec<u8>>> {
    tsv_values(result, unescaped_bytes)
}

fn tsv_values<T>(result: &[u8], read: fn(&[u8], Option<u8>) -> T) -> Vec<Vec<T>> {
    let lines = result.split_inclusive(|byte| *byte == b'\n');
    let values = |line: &[u8]| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.split(|byte| *byte == b'\t').map(|value| read(value, None)).collect()
    };
    lines.map(values).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_are_unescaped() {
        assert_eq!(tsv_rows(b"a\\tb\t\\N\n\n\\\\n''\n"), [&["a\tb", "\\N"][..], &[""], &["\\n''"]]);
        assert!(tsv_rows(b"").is_empty());
    }
}
