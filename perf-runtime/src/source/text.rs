//! Reads text files in the encodings and line endings in which users save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::plan::Problem;

/// The largest file that is read.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// A user's file, [`normalized`]. It is UTF-8, or UTF-16 with a byte-order mark.
pub fn read(path: &Path) -> Result<String, Problem> {
    let problem = |message: String| Problem::at(path.display(), message);
    let unreadable = |error: io::Error| problem(format!("cannot read the file: {error}"));
    let mut bytes = Vec::new();
    let file = File::open(path).map_err(unreadable)?;
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(problem(format!("the file is larger than {limit} MiB; split it")));
    }
    let decoded = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes).map_err(|bad| String::from_utf8_lossy(bad.as_bytes()).into()),
    };
    let (Ok(text) | Err(text)) = &decoded;
    let text = normalized(text);
    if decoded.is_err() {
        let line = 1 + text.lines().position(|line| line.contains('\u{fffd}')).unwrap_or(0);
        let origin = format!("{}:{line}", path.display());
        return Err(Problem::at(origin, "the file is not UTF-8; save it with that encoding"));
    }
    Ok(text)
}

/// Decodes UTF-16. The error holds the text with U+FFFD for each invalid unit.
fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd_byte) = bytes.as_chunks();
    // A lone surrogate stands for half a unit at the end.
    let units =
        Vec::from_iter(pairs.iter().copied().map(unit).chain(odd_byte.iter().map(|_| 0xd800)));
    String::from_utf16(&units).map_err(|_| String::from_utf16_lossy(&units))
}

/// Removes any byte-order mark, and makes every line end in `\n`.
pub fn normalized(text: &str) -> String {
    text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n").replace('\r', "\n")
}

/// Trims white space as Python defines it, since the XML format inherits that definition.
pub fn trim(text: &str) -> &str {
    text.trim_matches(is_space)
}

pub(super) fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_bytes(bytes: &[u8]) -> Result<String, Problem> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path())
    }

    #[test]
    fn a_byte_order_mark_and_line_endings_change_nothing() {
        assert_eq!(read_bytes("\u{feff}a\r\nb\rc\n".as_bytes()).unwrap(), "a\nb\nc\n");
        assert_eq!(read_bytes(b"\xff\xfe\xe9\0\r\0\n\0").unwrap(), "é\n");
        assert_eq!(read_bytes(b"\xfe\xff\0\xe9").unwrap(), "é");
        assert!(read_bytes(b"\xff\xfea\0b").is_err());
    }

    #[test]
    fn another_encoding_is_named_with_its_line() {
        let message = read_bytes(b"a\ncaf\xe9").unwrap_err().to_string();
        assert!(message.ends_with(":2: the file is not UTF-8; save it with that encoding"));
    }
}
