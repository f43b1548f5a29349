//! Text as Rust literals.

use std::fmt::Write;

/// The plainest literal with exactly this value. Line breaks stay as they are.
pub fn string(text: &str) -> String {
    const MAX_HASHES: usize = 255;
    let hashes_after = |rest: &str| rest.len() - rest.trim_start_matches('#').len();
    let hashes = text.split('"').skip(1).map(|rest| 1 + hashes_after(rest)).max().unwrap_or(0);
    if text.contains(['"', '\\']) && !text.contains(is_hidden) && hashes <= MAX_HASHES {
        let fence = "#".repeat(hashes);
        format!("r{fence}\"{text}\"{fence}")
    } else {
        format!("\"{}\"", visible(&text.replace('\\', r"\\").replace('"', "\\\"")))
    }
}

/// With escapes in place of the characters that rustc or clippy refuse, or a reader would miss.
pub(super) fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) {
            let _ = write!(shown, "{}", c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

fn is_hidden(c: char) -> bool {
    let formats = matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}');
    formats || (c.is_control() && c != '\n' && c != '\t')
}

/// Whether the text is how a number of this type displays: `007` and `+1` are not.
pub(super) fn is_plain<T: std::str::FromStr + ToString>(text: &str) -> bool {
    text.parse::<T>().is_ok_and(|number| number.to_string() == text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_is_raw_only_where_that_helps_and_works() {
        assert_eq!(string("a\n\t'é'"), "\"a\n\t'é'\"");
        assert_eq!(string(r"\d"), r#"r"\d""#);
        assert_eq!(string(r##"a "#b" "##), r###"r##"a "#b" "##"###);
        assert_eq!(string("\"\\\r\u{202e}"), r#""\"\\\r\u{202e}""#);
        assert!(string(&format!("\"{}", "#".repeat(255))).starts_with("\"\\\"#"));
    }
}
