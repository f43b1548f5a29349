//! The syntax of Python's `str.format`, as far as tests use it: `{name}`, `{{` and `}}`.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Piece<'a> {
    /// Braces in it are literal.
    Text(&'a str),
    Placeholder {
        name: &'a str,
        offset: usize,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Mistake {
    pub range: Range<usize>,
    pub cause: String,
    pub fix: &'static str,
}

pub(crate) const LITERAL_BRACES: &str = "write a literal brace twice: `{{` or `}}`";

pub(crate) fn parse(template: &str) -> Result<Vec<Piece<'_>>, Mistake> {
    let mut pieces = Vec::new();
    let mut at = 0;
    while let Some(offset) = template[at..].find(['{', '}']).map(|found| at + found) {
        let (brace, after) = template[offset..].split_at(1);
        if after.starts_with(brace) {
            pieces.push(Piece::Text(&template[at..=offset]));
            at = offset + 2;
            continue;
        }
        let end =
            after.find(['{', '}']).filter(|&end| brace == "{" && after[end..].starts_with('}'));
        let Some(name) = end.map(|end| &after[..end]) else {
            let cause = format!("a lone `{brace}` in SQL");
            return Err(Mistake { range: offset..offset + 1, cause, fix: LITERAL_BRACES });
        };
        let range = offset..offset + name.len() + 2;
        if let Some((cause, fix)) = name_mistake(name) {
            return Err(Mistake { range, cause: cause.to_owned(), fix });
        }
        pieces.extend([Piece::Text(&template[at..offset]), Piece::Placeholder { name, offset }]);
        at = range.end;
    }
    pieces.push(Piece::Text(&template[at..]));
    Ok(pieces)
}

fn name_mistake(name: &str) -> Option<(&'static str, &'static str)> {
    if name.chars().all(|c| c.is_ascii_digit()) {
        Some(("these braces hold no substitution's name", LITERAL_BRACES))
    } else if name.contains([':', '!', '.', '[']) {
        let fix = "for JSON or a parameter such as `{{id:UInt8}}`, write each brace twice; \
                   to pad or quote a value, do so in its <value>";
        Some(("these braces hold more than a substitution's name", fix))
    } else {
        None
    }
}

/// Each placeholder's name, in order, with repeats.
pub(crate) fn names<'a>(pieces: &[Piece<'a>]) -> impl Iterator<Item = &'a str> {
    pieces.iter().filter_map(|piece| match *piece {
        Piece::Text(_) => None,
        Piece::Placeholder { name, .. } => Some(name),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn show(template: &str) -> String {
        let show = |piece| match piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Placeholder { name, .. } => format!("<{name}>"),
        };
        parse(template).unwrap().into_iter().map(show).collect()
    }

    #[test]
    fn doubled_braces_are_literal() {
        assert_eq!(show("{{{a}}} {{b}} {a-b c}é"), "{<a>} {b} <a-b c>é");
    }

    #[test]
    fn a_mistake_is_located() {
        for (template, range) in
            [("a {", 2..3), ("a } {b}", 2..3), ("{a{b}}", 0..1), ("é{}", 2..4), ("{0}", 0..3)]
        {
            assert_eq!(parse(template).unwrap_err().range, range, "{template}");
        }
        assert!(parse("{id:UInt8}").unwrap_err().fix.contains("{{id:UInt8}}"));
    }
}
