//! A workload file, in Java's properties format.

use std::path::Path;

use java_properties::{LineContent, PropertiesIter};

use super::text;
use crate::plan::Problem;

/// This is far above any real file, and small enough to be parsed quickly.
const MAX_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq)]
pub struct Property {
    pub name: String,
    /// Unlike Java, we trim the value, since a space at the end of a line is never meant.
    pub value: String,
    pub line: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("line {line} of the workload file: {message}")]
pub struct Fault {
    line: usize,
    message: &'static str,
}

pub fn read(path: &Path) -> Result<Vec<Property>, Problem> {
    parse(&text::read(path)?)
        .map_err(|fault| Problem::at(format!("{}:{}", path.display(), fault.line), fault.message))
}

/// Returns the properties in the file's order, repeated names included.
pub fn parse(text: &str) -> Result<Vec<Property>, Fault> {
    if text.len() > MAX_BYTES {
        return Err(Fault { line: 1, message: "a workload file may hold at most 1 MiB" });
    }
    let text = text::normalized(text);
    let lines: Vec<_> = text.lines().collect();
    if let Some(at) = lines.iter().position(|line| line.contains('\0')) {
        let message = "the line holds a NUL byte; save the file as UTF-8 text";
        return Err(Fault { line: at + 1, message });
    }
    // The parser loses a last line that ends in a backslash.
    let ended = format!("{text}\n");
    let mut properties = Vec::new();
    for parsed in PropertiesIter::new_with_encoding(ended.as_bytes(), encoding_rs::UTF_8) {
        match parsed.map(|parsed| (parsed.line_number(), parsed.consume_content())) {
            Ok((line, LineContent::KVPair(name, value))) => {
                let (name, value) = (name.trim().to_owned(), value.trim().to_owned());
                properties.push(Property { name, value, line });
            }
            Ok((_, LineContent::Comment(_))) => {}
            Err(error) => {
                let line = error.line_number().unwrap_or(1);
                // It also unescapes comments, where Java allows `C:\users`.
                if !lines[line - 1].trim_start().starts_with(['#', '!']) {
                    let message = r"`\u` needs four hex digits; write a backslash as `\\`";
                    return Err(Fault { line, message });
                }
            }
        }
    }
    Ok(properties)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_property_is_read() {
        let text =
            "\u{feff}# C:\\users\r! x\r\na = 1 \t\r\n  b:é\\u00e9\nc 3,\\\n   4\n\u{a0}d=5\\";
        let properties = parse(text).unwrap();
        let found: Vec<_> = properties.iter().map(|p| (&*p.name, &*p.value, p.line)).collect();
        assert_eq!(found, [("a", "1", 3), ("b", "éé", 4), ("c", "3,4", 5), ("d", "5", 7)]);
    }

    #[test]
    fn what_cannot_be_read_is_placed() {
        assert_eq!(parse("a=1\nb=C:\\users").unwrap_err().line, 2);
        assert_eq!(parse("a\0=\x001\0").unwrap_err().line, 1);
    }
}
