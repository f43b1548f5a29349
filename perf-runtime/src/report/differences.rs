//! Says where the two sides' SQL differs, which is the first thing to explain a change.

use std::iter::zip;

use itertools::Itertools;

use super::text;
use crate::outcome::{Difference, QueryOutcome, TestOutcome};
use crate::plan::{NO_STATEMENT, Sides, Step};
use crate::sql;

const MOST_STORED: usize = 20;
const MOST_SHOWN: usize = 3;
const START_WIDTH: usize = 60;
const EXCERPT_WIDTH: usize = 80;
/// An excerpt starts this many words before the first difference.
const CONTEXT: usize = 2;

pub fn in_steps<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Vec<Difference> {
    let texts = steps.into_iter().map(|step| step.sql.each_ref().map(String::as_str));
    texts.filter(|texts| !loads_one_file(*texts)).filter_map(between).take(MOST_STORED).collect()
}

/// Each revision has its copy of a data file in a folder of its own.
fn loads_one_file(texts: Sides<&str>) -> bool {
    let ends = texts.map(|text| {
        let file = sql::infile(text)?;
        Some((&text[..file.offset], &text[file.offset + file.text.rfind('/')?..]))
    });
    ends.tested.is_some() && ends.reference == ends.tested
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
    test.differences.iter().take(MOST_SHOWN).map(line).chain(more).collect()
}

pub fn of_query(query: &QueryOutcome) -> Option<String> {
    let texts = Sides { reference: query.reference_text.as_deref()?, tested: &query.text };
    let Sides { reference, tested } = between(texts)?.excerpts;
    Some(format!("the query differs: `{}` → `{}`", reference?, tested?))
}

/// Returns `None` if the texts differ in white space at most.
fn between(texts: Sides<&str>) -> Option<Difference> {
    if texts.reference == texts.tested {
        return None;
    }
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
    // What stands before the first bracket is mostly the kind of statement and its table.
    let head = texts.tested.split('(').next().unwrap_or_default();
    let statement = text::line(head, START_WIDTH);
    (reference != tested).then_some(Difference { statement, excerpts })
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
