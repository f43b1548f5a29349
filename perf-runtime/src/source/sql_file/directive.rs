//! The comments that are addressed to chperf, such as `-- chperf: name top users`.

use super::purpose::Purpose;
use super::{Located, Mistake, Statement};
use crate::plan::{CapturedData, Dataset, Expectation, Limit, Share};
use crate::source::quantity;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Directive<'a> {
    Name(&'a str),
    Purpose(Purpose),
    Disabled,
    Expect(Expectation),
    Param(&'a str, &'a str),
    Share(Share),
    Concurrency(usize),
    Rate(f64),
    Captured(CapturedData),
    Dataset(Dataset),
    NoDiagnose,
}

/// What the comments around one statement say.
#[derive(Debug, Default)]
pub struct Directives<'a> {
    pub name: Option<&'a str>,
    pub purpose: Option<Purpose>,
    pub disabled: bool,
    pub expectations: Vec<Expectation>,
    pub share: Option<Share>,
    /// These hold for the whole file.
    pub parameters: Vec<(&'a str, &'a str)>,
    pub concurrency: Option<usize>,
    pub rate: Option<f64>,
    pub captured: Option<CapturedData>,
    pub dataset: Option<Dataset>,
    pub no_diagnose: bool,
}

impl<'a> Directives<'a> {
    pub fn of(statement: &Statement<'a>) -> Result<Directives<'a>, Mistake> {
        let mut found = Directives::read(&statement.comments)?;
        for &comment in &statement.inner_comments {
            let inner = Directives::read(&[comment])?;
            if inner.purpose.is_some() || inner.concurrency.is_some() || inner.rate.is_some() {
                let start = statement.code.line;
                let message = format!(
                    "this comment is inside the statement that starts on line {start}; end that one with `;`, or move the comment above it"
                );
                return Err(Mistake { line: comment.line, message });
            }
            found.parameters.extend(inner.parameters);
            found.no_diagnose |= inner.no_diagnose;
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
                Some(Directive::Expect(expectation)) => {
                    found.expectations.push(expectation);
                    false
                }
                Some(Directive::Param(name, value)) => {
                    found.parameters.push((name, value));
                    false
                }
                Some(Directive::Share(share)) => found.share.replace(share).is_some(),
                Some(Directive::Concurrency(clients)) => {
                    found.concurrency.replace(clients).is_some()
                }
                Some(Directive::Rate(rate)) => found.rate.replace(rate).is_some(),
                Some(Directive::Captured(data)) => found.captured.replace(data).is_some(),
                Some(Directive::Dataset(dataset)) => found.dataset.replace(dataset).is_some(),
                Some(Directive::NoDiagnose) => std::mem::replace(&mut found.no_diagnose, true),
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
        self.name.is_some()
            || self.disabled
            || self.share.is_some()
            || !self.expectations.is_empty()
    }
}

pub fn is_directive(comment: &str) -> bool {
    parse(comment) != Ok(None)
}

pub fn is_captured(comment: &str) -> bool {
    matches!(parse(comment), Ok(Some(Directive::Captured(_))))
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
        Some(text) => directive(text).map(Some),
        None if directive(rest.trim()).is_ok() => {
            Err("this comment lacks the colon of `chperf:`; add it, or reword the comment".into())
        }
        None => Ok(None),
    }
}

fn directive(text: &str) -> Result<Directive<'_>, String> {
    let (word, argument) = word_and_argument(text);
    let misread = |fix| format!("`chperf: {text}` is not understood; write {fix}");
    let value = argument.trim_end_matches(';').trim_end();
    let count = |text| quantity::count(text).and_then(|count| u32::try_from(count).ok());
    Ok(match (word.as_str(), argument, argument.split_once('=')) {
        ("query", "", _) => Directive::Purpose(Purpose::Query),
        ("setup", "", _) => Directive::Purpose(Purpose::Setup),
        ("teardown", "", _) => Directive::Purpose(Purpose::Teardown),
        ("reset", "", _) => Directive::Purpose(Purpose::Reset),
        ("disabled", "", _) => Directive::Disabled,
        ("no_diagnose", "", _) => Directive::NoDiagnose,
        ("name", name, _) if !name.is_empty() => Directive::Name(name),
        ("param", _, Some((name, value))) => Directive::Param(name.trim(), value.trim()),
        ("captured", "stand-in", _) => Directive::Captured(CapturedData::StandIn),
        ("captured", "sample", _) => Directive::Captured(CapturedData::Sample),
        ("captured", ..) => return Err(misread("`captured stand-in` or `captured sample`")),
        ("dataset", ..) => {
            Directive::Dataset(value.parse::<Dataset>().map_err(|why| why.to_string())?)
        }
        ("expect", ..) => Directive::Expect(expectation(value).map_err(misread)?),
        ("concurrency", ..) => Directive::Concurrency(
            count(value).ok_or_else(|| misread("a number of clients, as in `concurrency 8`"))?
                as usize,
        ),
        ("rate", ..) => Directive::Rate(
            quantity::number(value)
                .ok_or_else(|| misread("the queries a second, as in `rate 200`"))?,
        ),
        ("weight", ..) => Directive::Share(Share::Weight(
            count(value).ok_or_else(|| misread("a whole number, as in `weight 3`"))?,
        )),
        ("background", ..) => {
            let (word, queries) = word_and_argument(value);
            let every =
                count(queries.trim_end_matches("queries").trim_end()).filter(|_| word == "every");
            let fix = "`background every 20`, to run it once for every 20 queries";
            Directive::Share(Share::Background { every: every.ok_or_else(|| misread(fix))? })
        }
        _ => {
            return Err(format!(
                "`chperf: {text}` is not understood; write `name TEXT`, `param NAME = VALUE`, `expect WHAT`, `query`, `setup`, `teardown`, `reset`, `disabled`, `no_diagnose`, `dataset NAME`, `concurrency N`, `rate N`, `weight N` or `background every N`"
            ));
        }
    })
}

/// The names are those of the `expect_` methods of [`crate::Query`]. An error says what to write.
fn expectation(text: &str) -> Result<Expectation, &'static str> {
    use Expectation::*;
    use Limit::*;
    let (name, value) = word_and_argument(text);
    let factor = || quantity::number(value).ok_or("a number after the name, such as 2 or 1.05");
    match name.as_str() {
        "same_result" if value.is_empty() => Ok(SameResult),
        "same_result" => Err("nothing after `same_result`, and one comment for each expectation"),
        "speedup" => factor().map(Speedup),
        // A bare 50 that was meant as milliseconds would let everything pass.
        "max_time" => match quantity::seconds(value) {
            Ok(time) if value.ends_with(char::is_alphabetic) => Ok(MaxTime(time)),
            _ => Err("a time with its unit, such as 50ms or 2s"),
        },
        "max_time_ratio" => factor().map(|ratio| Speedup(ratio.recip())),
        "max_rows_read" => quantity::count(value)
            .map(|rows| MaxRowsRead(Absolute(rows)))
            .ok_or("a whole number of rows, such as 8192 or 1_000_000"),
        "max_rows_read_ratio" => factor().map(|ratio| MaxRowsRead(TimesReference(ratio))),
        "max_peak_memory" => quantity::bytes(value)
            .map(|bytes| MaxPeakMemory(Absolute(bytes)))
            .ok_or("a number of bytes, or a size such as 100MB or 1.5GiB"),
        "max_peak_memory_ratio" => factor().map(|ratio| MaxPeakMemory(TimesReference(ratio))),
        _ => Err(
            "`expect` and one of `same_result`, `speedup`, `max_time`, `max_time_ratio`, `max_rows_read`, `max_rows_read_ratio`, `max_peak_memory` or `max_peak_memory_ratio`",
        ),
    }
}

/// The first word in lower case, and the rest without a `:` or `=` before it.
fn word_and_argument(text: &str) -> (String, &str) {
    let end = text.find(|c: char| !c.is_alphabetic() && c != '_').unwrap_or(text.len());
    let argument = text[end..].trim_start().trim_start_matches([':', '=']).trim_start();
    (text[..end].to_ascii_lowercase(), argument)
}
