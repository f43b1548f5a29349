//! The recorder that a test's body is given.

use std::collections::HashSet;
use std::fmt::Display;
use std::panic::Location;

use super::query::Source;
use super::{IntoSql, Query, Subst, marker};
use crate::plan::{Failpoint, Plan, Problem};

/// Records what a test runs. Nothing is sent to ClickHouse until the body has returned.
///
/// Setup runs first, then the queries, then teardown, each in the order it was recorded. A fixture
/// is a plain function that takes `&mut Test`.
#[derive(Debug)]
pub struct Test {
    /// What needs no expansion.
    pub(super) plan: Plan,
    pub(super) setup: Vec<Setup>,
    pub(super) queries: Vec<Query>,
    pub(super) teardown: Vec<Recorded>,
    pub(super) problems: Vec<Problem>,
    pub(super) ranked: Option<Ranked>,
    substitutions: HashSet<String>,
}

/// What a test's candidates differ in.
#[derive(Debug)]
pub(super) enum Ranked {
    Values { substitution: String, labels: Vec<String> },
    Versions(Vec<String>),
}

/// A statement of a test's setup.
#[derive(Debug)]
pub struct Setup {
    pub(super) statement: Recorded,
    pub(super) do_not_check_in_pr: Option<u32>,
}

#[derive(Debug)]
pub(super) struct Recorded {
    pub sql: String,
    pub origin: String,
}

impl<T: Display> Subst<T> {
    /// What `#[values]` calls.
    #[doc(hidden)]
    #[track_caller]
    pub fn declare<const N: usize>(
        test: &mut Test,
        name: &str,
        values: [T; N],
        spellings: [Option<&'static str>; N],
    ) -> Self {
        test.register(name, N);
        Subst::new(name, values.into(), spellings.into())
    }
}

impl Test {
    pub(super) fn new(plan: Plan) -> Test {
        Test {
            plan,
            setup: Vec::new(),
            queries: Vec::new(),
            teardown: Vec::new(),
            problems: Vec::new(),
            ranked: None,
            substitutions: HashSet::new(),
        }
    }

    /// Adds a statement to setup, typically a CREATE.
    #[track_caller]
    pub fn create(&mut self, sql: impl IntoSql) -> &mut Setup {
        push(&mut self.setup, Setup { statement: Recorded::new(sql), do_not_check_in_pr: None })
    }

    /// Adds a statement to setup, typically an INSERT. It differs from [`create`](Test::create)
    /// only to the reader.
    #[track_caller]
    pub fn fill(&mut self, sql: impl IntoSql) -> &mut Setup {
        self.create(sql)
    }

    /// Times one statement.
    #[track_caller]
    pub fn query(&mut self, sql: impl IntoSql) -> &mut Query {
        self.time(Source::Sql(sql.into_text()))
    }

    /// Times statements separated by `;` as one query: `t.query_file(sql_file!("q15.sql"))`.
    ///
    /// CREATE and ALTER go to the end of setup, and DROP and TRUNCATE to the end of teardown. The
    /// others are expanded one by one; the n-th query runs the n-th expansion of each, and its time
    /// is their sum.
    #[track_caller]
    pub fn query_file(&mut self, sql: impl IntoSql) -> &mut Query {
        self.time(Source::File(sql.into_text()))
    }

    /// Times a Bash script, once for each side. `$CLICKHOUSE_CLIENT`, `$CLICKHOUSE_LOCAL`,
    /// `$CLICKHOUSE_CURL` and `$CLICKHOUSE_URL` reach that side. It takes no substitutions.
    #[track_caller]
    pub fn shell(&mut self, script: impl Into<String>) -> &mut Query {
        self.time(Source::Shell(script.into()))
    }

    /// Times a YCSB-style workload.
    #[cfg(feature = "workloads")]
    #[track_caller]
    pub fn workload(&mut self, properties: super::Properties) -> &mut Query {
        self.time(Source::Workload(properties))
    }

    /// Times a YCSB-style workload. A call compiles only with the feature `workloads`.
    #[cfg(not(feature = "workloads"))]
    pub fn workload(&mut self, _: impl crate::feature::Workloads) -> &mut Query {
        unreachable!("no type implements `Workloads`")
    }

    /// Adds a statement to teardown, which runs however the test ends. It also runs before setup,
    /// with errors ignored, to clear what an interrupted run left behind.
    #[track_caller]
    pub fn drop(&mut self, sql: impl IntoSql) {
        self.teardown.push(Recorded::new(sql));
    }

    /// Declares a substitution whose values are computed. Its name decides its place in the order
    /// of expansion, and need not be an identifier.
    #[track_caller]
    pub fn subst<T: Display>(
        &mut self,
        name: &str,
        values: impl IntoIterator<Item = T>,
    ) -> Subst<T> {
        let values: Vec<_> = values.into_iter().collect();
        self.register(name, values.len());
        Subst::new(name, values, Vec::new())
    }

    /// Makes each value of the substitution a candidate, and ranks them by each query's time, insert
    /// time and size on disk. Each is built once, on an engine of its own, with the statements that
    /// its value gives. A slower candidate does not fail the test, but a different result does.
    ///
    /// ```
    /// # use perf_runtime::prelude::*;
    /// #[perf_test]
    /// fn codecs(t: &mut Test, #[values("LZ4", "ZSTD", "Delta, ZSTD")] codec: Subst) {
    ///     t.rank(&codec);
    ///     t.create(sql!("CREATE TABLE tab (id UInt64 CODEC({codec})) ENGINE = MergeTree ORDER BY id"));
    ///     t.fill(sql!("INSERT INTO tab SELECT number FROM numbers(10000000)"));
    ///     t.query(sql!("SELECT sum(id) FROM tab"));
    /// }
    /// ```
    #[track_caller]
    pub fn rank<T>(&mut self, candidates: &Subst<T>) {
        let (substitution, labels) = (candidates.name.clone(), candidates.labels.clone());
        self.rank_by(Ranked::Values { substitution, labels });
    }

    /// As [`rank`](Test::rank), for versions that chperf starts, such as `embedded:26.3` or
    /// `release:25.8`.
    #[track_caller]
    pub fn rank_versions(&mut self, versions: impl IntoIterator<Item = impl Into<String>>) {
        let versions = Vec::from_iter(versions.into_iter().map(Into::into));
        if versions.is_empty() {
            self.report_problem("there are no versions to rank; give at least two".to_owned());
        }
        self.rank_by(Ranked::Versions(versions));
    }

    /// Sets a ClickHouse setting for the whole test, in place of any earlier value.
    #[track_caller]
    pub fn set(&mut self, name: &str, value: impl Display) {
        let fix = "vary it in the query's SETTINGS clause";
        if let Some(value) = self.fixed("a setting", fix, name, value) {
            self.plan.settings.insert(name.to_owned(), value);
        }
    }

    /// Gives a value to one of ClickHouse's own parameters, which `sql!` spells `{{name:Type}}`.
    #[track_caller]
    pub fn param(&mut self, name: &str, value: impl Display) {
        if let Some(value) = self.fixed("a parameter", "put it into the SQL itself", name, value) {
            self.plan.parameters.insert(name.to_owned(), value);
        }
    }

    /// Enables a failpoint before setup, and disables it after teardown. A ClickHouse without
    /// failpoints skips the test.
    pub fn enable_failpoint(&mut self, name: &str) {
        self.plan.failpoints.push(Failpoint { name: name.to_owned(), enable: true });
    }

    /// Disables a failpoint before setup.
    pub fn disable_failpoint(&mut self, name: &str) {
        self.plan.failpoints.push(Failpoint { name: name.to_owned(), enable: false });
    }

    #[track_caller]
    fn rank_by(&mut self, ranked: Ranked) {
        if self.ranked.replace(ranked).is_some() {
            self.report_problem(
                "a test has one ranking; put the other in a test of its own".into(),
            );
        }
    }

    #[track_caller]
    fn register(&mut self, name: &str, values: usize) {
        if values == 0 {
            self.report_problem(format!(
                "the substitution `{name}` has no values; give it at least one"
            ));
        }
        if !self.substitutions.insert(name.to_owned()) {
            self.report_problem(format!("two substitutions are named `{name}`; rename one"));
        }
    }

    #[track_caller]
    fn time(&mut self, source: Source) -> &mut Query {
        push(&mut self.queries, Query::new(source, caller()))
    }

    /// The value's text, unless it or the name varies.
    #[track_caller]
    fn fixed(&mut self, what: &str, fix: &str, name: &str, value: impl Display) -> Option<String> {
        let value = value.to_string();
        if marker::is_in(name) || marker::is_in(&value) {
            self.report_problem(format!("{what} cannot hold a `Subst` or `Sides`; {fix}"));
            return None;
        }
        Some(value)
    }

    #[track_caller]
    fn report_problem(&mut self, message: String) {
        self.problems.push(Problem::at(caller(), message));
    }
}

impl Setup {
    /// Lets the reference fail this statement in the pull request with this number, the one that
    /// brings the feature. Only the tested side is then measured.
    pub fn do_not_check_in_pr(&mut self, number: u32) -> &mut Setup {
        self.do_not_check_in_pr = Some(number);
        self
    }
}

impl Recorded {
    #[track_caller]
    fn new(sql: impl IntoSql) -> Recorded {
        Recorded { sql: sql.into_text(), origin: caller() }
    }
}

#[track_caller]
fn caller() -> String {
    let location = Location::caller();
    format!("{}:{}", location.file(), location.line())
}

fn push<T>(list: &mut Vec<T>, item: T) -> &mut T {
    list.push(item);
    list.last_mut().expect("an item was just pushed")
}
