//! Comments that speak to us: `-- chperf: name top users`.

use super::Mistake;
use super::purpose::Purpose;
use super::split::{Located, Statement};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Directive<'a> {
    Name(&'a str),
    Purpose(Purpose),
    Disabled,
    Param(&'a str, &'a str),
}

/// What the comments around one statement say.
#[derive(Debug, Default)]
pub struct Directives<'a> {
    pub name: Option<&'a str>,
    pub purpose: Option<Purpose>,
    pub disabled: bool,
    /// These hold for the whole file.
    pub parameters: Vec<(&'a str, &'a str)>,
}

impl<'a> Directives<'a> {
    pub fn of(statement: &Statement<'a>) -> Result<Directives<'a>, Mistake> {
        let mut found = Directives::read(&statement.comments)?;
        for &comment in &statement.inner_comments {
            let inner = Directives::read(&[comment])?;
            if inner.purpose.is_some() {
                let start = statement.code.line;
                let message = format!(
                    "this comment is inside the statement that starts on line {start}; end that one with `;`, or move the comment above it"
                );
                return Err(Mistake { line: comment.line, message });
            }
            found.parameters.extend(inner.parameters);
        }
        Ok(found)
    }

    pub fn read(comments: &[Located<'a>]) -> Result<Directives<'a>, Mistake> {
        let mut found = Directives::default();
        for comment in comments {
            let mistake = |message: String| Mistake { line: comment.line, message };
            let repeated = match parse(comment.text).map_err(mistake)? {
                Some(Directive::Name(name)) => found.name.replace(name).is_some(),
                Some(Directive::Purpose(purpose)) => found.purpose.replace(purpose).is_some(),
                Some(Directive::Disabled) => std::mem::replace(&mut found.disabled, true),
                Some(Directive::Param(name, value)) => {
                    found.parameters.push((name, value));
                    false
                }
                None => false,
            };
            let not_timed = found.purpose.is_some_and(|purpose| purpose != Purpose::Query);
            if repeated || not_timed && found.describe_a_query() {
                return Err(mistake(
                    "this comment contradicts an earlier one on the same statement; remove one"
                        .into(),
                ));
            }
        }
        if found.describe_a_query() {
            found.purpose = Some(Purpose::Query);
        }
        Ok(found)
    }

    fn describe_a_query(&self) -> bool {
        self.name.is_some() || self.disabled
    }
}

pub fn is_one(comment: &str) -> bool {
    parse(comment) != Ok(None)
}

fn parse(comment: &str) -> Result<Option<Directive<'_>>, String> {
    let inside = match comment.strip_prefix("/*") {
        Some(block) => block.trim_end_matches('/').trim_matches('*'),
        None => comment.trim_start_matches(['-', '#', '/']),
    };
    let addressed = inside.trim().split_at_checked("chperf".len());
    let Some((_, rest)) = addressed.filter(|(to, _)| to.eq_ignore_ascii_case("chperf")) else {
        return Ok(None);
    };
    match rest.trim_start().strip_prefix(':').map(str::trim) {
        Some(order) => directive(order).map(Some).ok_or_else(|| {
            format!("`chperf: {order}` is not understood; write `name TEXT`, `param NAME = VALUE`, `query`, `setup`, `teardown`, `reset` or `disabled`")
        }),
        None if directive(rest.trim()).is_some() => {
            Err("this comment lacks the colon of `chperf:`; add it, or reword the comment".into())
        }
        None => Ok(None),
    }
}

fn directive(order: &str) -> Option<Directive<'_>> {
    let (word, rest) =
        order.split_at(order.find(|c: char| !c.is_alphabetic()).unwrap_or(order.len()));
    let argument = rest.trim_start().trim_start_matches([':', '=']).trim_start();
    match (word.to_ascii_lowercase().as_str(), argument) {
        ("query", "") => Some(Directive::Purpose(Purpose::Query)),
        ("setup", "") => Some(Directive::Purpose(Purpose::Setup)),
        ("teardown", "") => Some(Directive::Purpose(Purpose::Teardown)),
        ("reset", "") => Some(Directive::Purpose(Purpose::Reset)),
        ("disabled", "") => Some(Directive::Disabled),
        ("name", name) if !name.is_empty() => Some(Directive::Name(name)),
        ("param", pair) => {
            pair.split_once('=').map(|(name, value)| Directive::Param(name.trim(), value.trim()))
        }
        _ => None,
    }
}
