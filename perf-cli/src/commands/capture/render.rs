//! The text of the folder's files, and of the command's summary.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use perf_runtime::internal::plan::CapturedData;
use perf_runtime::internal::report::text;
use perf_runtime::internal::sql;

use super::log::Log;
use super::queries::{Query, Selection};
use super::schema::Created;
use super::{settings, syntax};

pub struct Contents<'a> {
    pub data: CapturedData,
    pub log: &'a Log,
    pub selection: Selection<'a>,
    pub objects: Vec<Created>,
    /// These hold for every query.
    pub settings: BTreeMap<String, String>,
    /// The definitions need these.
    pub switches: BTreeSet<String>,
    pub now: &'a str,
    pub skipped_statements: Vec<String>,
    pub data_notes: Vec<String>,
}

impl Contents<'_> {
    pub fn schema(&self) -> String {
        let switches = self.switches.iter().map(|name| format!("SET {name} = 1;\n"));
        let objects = self.objects.iter().map(|object| {
            let rewrites =
                object.rewrites.iter().map(|rewrite| format!("--   {}\n", one_line(rewrite)));
            let original = one_line(&syntax::qualified(&object.original));
            format!("\n-- From {original}\n{}{};\n", rewrites.format(""), object.sql)
        });
        let head = "-- Each side creates these in its own database, from which chperf removes them after the run.\n";
        format!("{head}{}", switches.chain(objects).format(""))
    }

    pub fn queries(&self) -> String {
        let data = if self.data == CapturedData::Sample { "sample" } else { "stand-in" };
        let queries = &self.selection.queries;
        let parameters: BTreeMap<_, _> =
            queries.iter().flat_map(|query| &query.parameters).collect();
        let parameters = parameters
            .iter()
            .map(|(name, value)| format!("param_{name} = {}", sql::literal(value)));
        let settings = self.settings.iter().map(|(name, value)| settings::assignment(name, value));
        let sets = settings.chain(parameters).map(|assignment| format!("SET {assignment};\n"));
        let queries = queries.iter().map(|query| self.query(query));
        format!(
            "-- chperf: captured {data}\n-- A query's weight is the number of its runs in the log.\n{}",
            sets.chain(queries).format("")
        )
    }

    fn query(&self, query: &Query) -> String {
        let mut own = query.settings.clone();
        own.retain(|name, value| self.settings.get(name) != Some(value));
        format!(
            "\n-- {} of the log's time\n-- chperf: name {}\n-- chperf: weight {}\n{};\n",
            self.share(query.total_milliseconds),
            query.name,
            query.runs.min(u32::MAX.into()),
            settings::added_to(&query.text, &own),
        )
    }

    fn share(&self, milliseconds: u64) -> String {
        format!("{:.1}%", 100.0 * milliseconds as f64 / self.log.total_milliseconds as f64)
    }

    pub fn summary(&self) -> String {
        let queries = &self.selection.queries;
        let share = self.share(queries.iter().map(|query| query.total_milliseconds).sum());
        let rewrites = self.rewrites().len();
        let data = match self.data {
            CapturedData::StandIn => "a stand-in, generated when the test runs",
            CapturedData::Sample => "a sample of the server's own rows",
        };
        format!(
            "queries: {} of {} distinct SELECTs, with {share} of their time\n\
             objects: {}\nrewrites: {rewrites}\ndata: {data}\n",
            queries.len(),
            self.log.distinct,
            self.objects.len(),
        )
    }

    /// A query is shown without its strings, since it may have been left out for one of them.
    pub fn omissions(&self) -> Vec<String> {
        let queries = self.selection.left_out.iter().map(|(logged, reason)| {
            let start = text::line(&syntax::without_strings(&logged.text), 80);
            format!(
                "{start} ({} of the time) is left out: {reason}",
                self.share(logged.total_milliseconds)
            )
        });
        queries.chain(self.skipped_statements.iter().cloned()).map(|line| one_line(&line)).collect()
    }

    fn rewrites(&self) -> Vec<String> {
        let of_objects = self.objects.iter().flat_map(|object| {
            object
                .rewrites
                .iter()
                .map(|it| format!("{}: {it}", syntax::qualified(&object.original)))
        });
        let queries = &self.selection.queries;
        let of_queries = queries
            .iter()
            .flat_map(|query| query.rewrites.iter().map(|it| format!("{}: {it}", query.name)));
        let removed =
            queries.iter().flat_map(|query| &query.removed_settings).sorted().dedup().join(", ");
        let removed =
            (!removed.is_empty()).then(|| format!("the queries lose these settings: {removed}"));
        of_objects.chain(of_queries).chain(removed).collect()
    }

    /// Names and messages stand in indented blocks, where Markdown takes them as they are.
    pub fn readme(&self) -> String {
        let block = |lines: &[String]| {
            lines.iter().map(|line| format!("    {}\n", one_line(line))).join("")
        };
        let section = |title: &str, lines: Vec<String>| match lines.is_empty() {
            true => String::new(),
            false => format!("\n## {title}\n\n{}", block(&lines)),
        };
        format!(
            "# A captured workload\n\n\
             `chperf capture` wrote this folder, and you may edit it. To compare two releases, run in it:\n\n    \
             chperf run . --reference embedded:26.3 --tested embedded:26.7\n\n\
             It holds:\n\n{}\n\
             Names have lost their databases, and comments are removed. The clock stands at {}.\n{}{}{}",
            block(&self.summary().lines().map(str::to_owned).collect_vec()),
            self.now,
            section("Left out", self.omissions()),
            section("Rewrites", self.rewrites()),
            section("Data", self.data_notes.clone()),
        )
    }
}

fn one_line(text: &str) -> String {
    text::line(text, 2000)
}
