//! Explains why a text is not XML.

use std::sync::Arc;

use roxmltree::Error;

use crate::diagnostic::{Diagnostics, Source};

const ESCAPE_LESS: &str =
    "in SQL, write `<` as `&lt;`, or put the whole text between `<![CDATA[` and `]]>`";

pub(super) fn explain(error: &Error, source: &Arc<Source>, diagnostics: &mut Diagnostics) {
    let text = &source.text;
    let mut span = source.point(error.pos().row as usize, error.pos().col as usize);
    let mut cause = error.to_string().replace(&format!(" at {}", error.pos()), "");
    let mut point_at = |at: usize| span = source.span(at..at);
    let fix = match error {
        Error::DtdDetected => {
            point_at(text.find("<!DOCTYPE").unwrap_or(0));
            cause = "a DOCTYPE is refused, because its entities can expand without bound".into();
            "remove it; repeat text with <substitutions> or <include>"
        }
        Error::UnclosedRootNode | Error::UnexpectedEndOfStream => {
            point_at(text.trim_end().len());
            cause = "the file ends inside an element, a comment or a CDATA section".into();
            "close it, and check that the file was not cut short"
        }
        Error::NoRootNode => "a test is one <test> element",
        Error::NodesLimitReached => {
            cause = format!("more than {} elements, texts and comments", super::tree::MAX_NODES);
            "split the test"
        }
        Error::UnknownEntityReference(..) | Error::MalformedEntityReference(_) => {
            "in SQL, write `&` as `&amp;`, or put the whole text between `<![CDATA[` and `]]>`"
        }
        Error::UnexpectedCloseTag(..) => {
            "close each element in order; if a `<` in SQL was read as a tag, write it as `&lt;` or use CDATA"
        }
        Error::UnexpectedDeclaration(_) => "`<?xml …?>` must be the very first thing in the file",
        Error::InvalidComment(_) => "an XML comment cannot hold `--` or end with `-`",
        Error::InvalidCharacterData(_) => "write its `>` as `&gt;`",
        Error::NonXmlChar(..) => "remove it; in an SQL string, write it as an escape such as \\x01",
        Error::DuplicatedAttribute(..) => "keep one of the two",
        Error::InvalidAttributeValue(_) => "write it as `&lt;`",
        Error::UnknownToken(_) => "only comments may stand outside the one root element",
        Error::InvalidChar2("a quote", ..) => "put the attribute's value in straight quotes",
        _ => ESCAPE_LESS,
    };
    diagnostics.error(&span, format!("not valid XML: {cause}"), fix);
}
