//! Says where the two sides' SQL differs, which is the first thing to explain a change.

use std::fs::{self, File};
use std::io::{self, Read};
use std::iter::zip;

use itertools::Itertools;

use super::{text, units};
use crate::outcome::{Difference, QueryOutcome, TestOutcome};
use crate::plan::{NO_STATEMENT, Role, Sides, Step};
use crate::sql;

const MOST_STORED: usize = 20;
const MOST_SHOWN: usize = 3;
const START_WIDTH: usize = 60;
const EXCERPT_WIDTH: usize = 80;
/// An excerpt starts this many words before the first difference.
const CONTEXT: usize = 2;

pub fn in_steps<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Vec<Difference> {
    let texts = steps.into_iter().map(|step| step.sql.each_ref().map(String::as_str));
    let difference = |texts: Sides<&str>| match data_files(texts) {
        Some(files) => between_files(texts.tested, &files),
        None => between(texts),
    };
    let differing = texts.filter(|texts| texts.reference != texts.tested);
    differing.filter_map(difference).take(MOST_STORED).collect()
}

/// Each revision has its copy of a data file in a folder of its own. Returns the two paths, if the
/// statements differ in nothing else.
fn data_files(texts: Sides<&str>) -> Option<Sides<String>> {
    let parts = texts.map(|text| {
        let file = sql::infile(text)?;
        let ends = (&text[..file.offset], &text[file.offset + file.text.rfind('/')?..]);
        Some((ends, sql::unquoted(file.text)))
    });
    let ((ends, reference), (tested_ends, tested)) = parts.reference.zip(parts.tested)?;
    (ends == tested_ends).then_some(Sides { reference, tested })
}

fn between_files(statement: &str, files: &Sides<String>) -> Option<Difference> {
    if have_the_same_bytes(files).unwrap_or(false) {
        return None;
    }
    let excerpts = Sides::from_fn(|role| {
        let article = if role == Role::Reference { "a" } else { "another" };
        let size = fs::metadata(&files[role]).map(|it| format!(" of {}", units::bytes(it.len())));
        Some(format!("{article} file{}", size.unwrap_or_default()))
    });
    let start = &statement[..sql::infile(statement)?.offset];
    Some(Difference { statement: text::line(start, START_WIDTH), excerpts })
}

fn have_the_same_bytes(files: &Sides<String>) -> io::Result<bool> {
    const BLOCK: u64 = 1 << 20;
    let (reference, tested) = (File::open(&files.reference)?, File::open(&files.tested)?);
    let next = |file: &File| {
        let mut block = Vec::new();
        file.take(BLOCK).read_to_end(&mut block).map(|_| block)
    };
    loop {
        let (one, other) = (next(&reference)?, next(&tested)?);
        if one != other || one.is_empty() {
            return Ok(one == other);
        }
    }
}

/// A line for each of the first statements that differ.
pub fn of_test(test: &TestOutcome) -> Vec<String> {
    let line = |Difference { statement, excerpts }: &Difference| match excerpts.each_ref() {
        Sides { reference: Some(reference), tested: Some(tested) } => {
            format!("the sides differ in `{statement}`: `{reference}` → `{tested}`")
        }
        Sides { reference: None, .. } => format!("only the tested side runs `{statement}`"),
        Sides { tested: None, .. } => format!("only the reference runs `{statement}`"),
    };
    let more = (test.differences.len() > MOST_SHOWN).then(|| "further statements differ".into());
    let renamed =
        test.renamed_from.iter().map(|name| format!("the reference ran the test `{name}`"));
    renamed.chain(test.differences.iter().take(MOST_SHOWN).map(line)).chain(more).collect()
}

pub fn of_query(query: &QueryOutcome) -> Option<String> {
    let texts = Sides { reference: query.reference_text.as_deref()?, tested: &query.text };
    let Sides { reference, tested } = between(texts)?.excerpts;
    Some(format!("the query differs: `{}` → `{}`", reference?, tested?))
}

/// Returns `None` if the texts differ in white space at most. No secret is quoted.
fn between(texts: Sides<&str>) -> Option<Difference> {
    let hidden = texts.map(sql::without_secrets);
    if hidden.reference == hidden.tested && texts.reference != texts.tested {
        let excerpts = Sides { reference: "a secret", tested: "another secret" };
        let excerpts = excerpts.map(|words| Some(words.to_owned()));
        return Some(Difference { statement: head(&hidden.tested), excerpts });
    }
    let texts = hidden.each_ref().map(String::as_str);
    if let Some((absent, _)) = texts.iter().find(|(_, text)| **text == NO_STATEMENT) {
        let statement = text::line(texts[absent.other()], EXCERPT_WIDTH);
        let excerpts = Sides::from_fn(|role| (role != absent).then(|| statement.clone()));
        return Some(Difference { statement, excerpts });
    }
    let words = texts.map(|text| text.split_whitespace().collect_vec());
    let Sides { reference, tested } = &words;
    let start = zip(reference, tested).take_while(|(a, b)| a == b).count();
    let from_the_end = zip(reference[start..].iter().rev(), tested[start..].iter().rev());
    let end = from_the_end.take_while(|(a, b)| a == b).count();
    let excerpts = words.each_ref().map(|words| {
        let part = &words[start.saturating_sub(CONTEXT)..words.len() - end.saturating_sub(1)];
        Some(text::line(&part.join(" "), EXCERPT_WIDTH))
    });
    (reference != tested).then(|| Difference { statement: head(texts.tested), excerpts })
}

/// What stands before the first bracket is mostly the kind of statement and its table.
fn head(statement: &str) -> String {
    text::line(statement.split('(').next().unwrap_or_default(), START_WIDTH)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(statements: &[[&str; 2]]) -> Vec<String> {
        let step = |&[reference, tested]: &[&str; 2]| Step {
            sql: Sides { reference, tested }.map(str::to_owned),
            ..Step::default()
        };
        let differences = in_steps(&statements.iter().map(step).collect_vec());
        of_test(&TestOutcome { differences, ..TestOutcome::default() })
    }

    #[test]
    fn no_secret_is_quoted() {
        let fill = |key| format!("INSERT INTO t SELECT * FROM s3('https://h/b', 'id', '{key}')");
        assert_eq!(
            lines(&[
                [&fill("one"), &fill("two")],
                [NO_STATEMENT, "CREATE USER u IDENTIFIED BY 'one'"],
            ]),
            [
                "the sides differ in `INSERT INTO t SELECT * FROM s3`: `a secret` → `another secret`",
                "only the tested side runs `CREATE USER u IDENTIFIED BY '[HIDDEN]'`",
            ]
        );
    }

    #[test]
    fn only_the_words_that_differ_are_quoted() {
        assert_eq!(
            lines(&[
                ["SELECT 1", "SELECT\n  1"],
                ["CREATE t ORDER BY a TTL b + 1", "CREATE t ORDER BY (c, a) TTL b + 1"],
                ["SELECT a a", "SELECT a a a"],
                [NO_STATEMENT, "OPTIMIZE TABLE t"],
            ]),
            [
                "the sides differ in `CREATE t ORDER BY`: `ORDER BY a TTL` → `ORDER BY (c, a) TTL`",
                "the sides differ in `SELECT a a a`: `a a` → `a a a`",
                "only the tested side runs `OPTIMIZE TABLE t`",
            ]
        );
    }
}
