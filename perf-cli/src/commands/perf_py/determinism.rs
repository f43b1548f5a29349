//! Tells, as `perf.py` does, whether two servers should give the same result.

use itertools::Itertools;
use perf_runtime::internal::plan::{Plan, Role};
use perf_runtime::internal::sql::{self, Token};

/// These functions give each server other data. A name that ends in `*` is a prefix.
const RANDOM_DATA: [&str; 10] = [
    "rand*",
    "generateUUID*",
    "generateULID*",
    "generateSnowflake*",
    "fuzzBits",
    "now*",
    "today",
    "yesterday",
    "serverUUID",
    "hostName",
];

/// The results of these depend on the run, even where the data is the same.
const UNSTABLE: [&str; 17] = [
    "uptime",
    "queryID",
    "initialQueryID",
    "blockNumber",
    "rowNumberIn*",
    "runningDifference*",
    "runningAccumulate",
    "neighbor",
    "any",
    "anyLast",
    "anyHeavy",
    "groupArray*",
    "groupUniqArray*",
    "topK*",
    "first_value",
    "last_value",
    "sleep*",
];

pub fn has_random_data(plan: &Plan) -> bool {
    plan.setup.iter().any(|step| calls(&step.sql[Role::Tested], &RANDOM_DATA))
}

pub fn may_vary(query: &str) -> bool {
    let is_open_ended =
        |(word, next): (Token, Token)| word.is("LIMIT") || word.names("system") && next.is(".");
    calls(query, &RANDOM_DATA)
        || calls(query, &UNSTABLE)
        || sql::code(query).tuple_windows().any(is_open_ended)
}

fn calls(statement: &str, functions: &[&str]) -> bool {
    let matches = |name: &str, pattern: &str| match pattern.strip_suffix('*') {
        Some(prefix) => name.get(..prefix.len()).is_some_and(|it| it.eq_ignore_ascii_case(prefix)),
        None => name.eq_ignore_ascii_case(pattern),
    };
    let mut called = sql::code(statement).tuple_windows().filter(|(_, next)| next.is("("));
    called.any(|(name, _)| functions.iter().any(|pattern| matches(name.text, pattern)))
}
