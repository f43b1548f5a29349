//! The commands that run one test, or one query, again.

use itertools::Itertools;

use super::messages::without_password;
use super::options::{Layer, RawOption};
use crate::outcome::TestOutcome;
use crate::report::text::shell_word;

/// A rerun leaves out the options that select tests and queries, and those that would send its
/// results to where the whole run's are.
const NOT_REPEATED: &[&str] = &[
    "long",
    "queries-to-run",
    "max-queries",
    "soft-max-queries",
    "out",
    "history",
    "workflow-name",
    "report-url",
    "instance-type",
    "instance-id",
    "image",
];

/// Gives the test and each of its queries a command. `start` is the words that select the test.
pub fn annotate(test: &mut TestOutcome, start: Vec<String>, long: bool, given: &[RawOption]) {
    let words = start.into_iter().chain(long.then(|| "--long".into()));
    let words = words.chain(given.iter().flat_map(repeated_words));
    let command = words.map(|word| shell_word(&without_password(&word)).into_owned()).join(" ");
    let variables = given.iter().filter_map(password_variable).join(" and ");
    let note = if variables.is_empty() { variables } else { format!("  # needs {variables}") };
    for query in &mut test.queries {
        // A load is run again by selecting its queries.
        let indexes = if query.members.is_empty() { &[query.index] } else { &query.members[..] };
        query.rerun =
            Some(format!("{command} --queries-to-run={}{note}", indexes.iter().join(",")));
    }
    test.rerun = Some(format!("{command}{note}"));
}

fn repeated_words(given: &RawOption) -> Vec<String> {
    match given.layer {
        Layer::Flag if given.selects_ci_job() => Vec::new(),
        // A variable or key may still be in force, and would assign the one test to another batch.
        _ if given.selects_ci_job() => vec![format!("--{}=", given.name)],
        Layer::File => Vec::new(),
        _ if NOT_REPEATED.contains(&given.name.as_str()) => Vec::new(),
        _ => given.words(),
    }
}

/// Names the variable that replaces a password that was removed from a side's URL.
fn password_variable(given: &RawOption) -> Option<String> {
    let is_side = ["reference", "tested"].contains(&given.name.as_str());
    (is_side
        && given.layer != Layer::File
        && given.values.iter().any(|url| without_password(url) != *url))
    .then(|| format!("PERF_{}_PASSWORD", given.name.to_ascii_uppercase()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::QueryOutcome;

    #[test]
    fn a_command_keeps_what_matters_and_no_password() {
        let given = [
            (Layer::File, "runs", "9"),
            (Layer::Flag, "tested", "http://me:hunter2@db:8123"),
            (Layer::Flag, "out", "results"),
            (Layer::Variable, "batch", "1/4"),
            (Layer::Variable, "strict", "1"),
            (Layer::Flag, "param", "who=it's $HOME"),
        ];
        let given = given.map(|(layer, name, value)| RawOption {
            layer,
            name: name.into(),
            values: vec![value.into()],
            place: String::new(),
        });
        let query = QueryOutcome { index: 3, ..QueryOutcome::default() };
        let mut test = TestOutcome { queries: vec![query], ..TestOutcome::default() };
        annotate(&mut test, ["chperf", "run", "my test.xml"].map(Into::into).into(), true, &given);
        assert_eq!(
            test.queries[0].rerun.as_deref().unwrap(),
            "chperf run 'my test.xml' --long --tested=http://me@db:8123 --batch= --strict \
             '--param=who=it'\\''s $HOME' --queries-to-run=3  # needs PERF_TESTED_PASSWORD"
        );
    }
}
