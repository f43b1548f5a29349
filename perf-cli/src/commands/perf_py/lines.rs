//! `perf.py`'s output: tab-separated lines, each beginning with its tag.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use perf_runtime::internal::outcome::{
    QueryOutcome, ResultDigest, Sample, SampleKind, Teardown, TestOutcome, Verdict, display_name,
};
use perf_runtime::internal::plan::{Plan, Role, Sides};
use perf_runtime::internal::runner::{Event, stage};
use perf_runtime::internal::stats;

use super::args::Server;
use super::determinism;

const FEWEST_RUNS_FOR_A_DIFF: usize = 3;
/// Our stages, and `perf.py`'s names for them.
const STAGES: [(&str, &str); 7] = [
    (stage::START, "connect"),
    (stage::OPENING_DROPS, "drop-1"),
    (stage::SETTINGS, "settings"),
    (stage::SETUP, "create"),
    (stage::SETTLE, "sync"),
    (stage::MEASURE, "run"),
    (stage::TEARDOWN, "drop-2"),
];

pub struct Lines<W> {
    out: W,
    /// A write error is kept for the end, since a closed pipe must not stop a test before teardown.
    written: io::Result<()>,
    servers: usize,
    started: Instant,
    stage_started: Instant,
    /// The current stage, as `perf.py` names it.
    stage: Option<&'static str>,
    profile_total: Duration,
    /// The servers hold different data, so their results may differ.
    has_random_data: bool,
}

impl<W: Write> Lines<W> {
    pub fn new(out: W, servers: usize) -> Lines<W> {
        let now = Instant::now();
        Lines {
            out,
            written: Ok(()),
            servers,
            started: now,
            stage_started: now,
            stage: None,
            profile_total: Duration::ZERO,
            has_random_data: false,
        }
    }

    pub fn end_stage(&mut self, name: &str) {
        let [own, total] = [self.stage_started, self.started]
            .map(|since| format!("{:.3}", since.elapsed().as_secs_f64()));
        self.stage_started = Instant::now();
        self.line("stage", &[&name, &own, &total]);
    }

    pub fn skipped(&mut self, reason: &str) {
        self.line("skipped", &[&reason]);
    }

    pub fn table_engine(&mut self, name: &str, tables: usize) {
        self.line("table-engine", &[&name, &tables]);
    }

    /// Prints the lines that come before any server is reached.
    pub fn opening(&mut self, plan: &Plan, servers: &[Server<'_>]) {
        self.has_random_data = determinism::has_random_data(plan);
        if let Some(threshold) = plan.attributes.max_ignored_relative_change {
            self.line("report-threshold", &[&float(threshold)]);
        }
        self.end_stage("before-connect");
        for (at, server) in servers.iter().enumerate() {
            let tls = if server.secure { "SSL" } else { "no-SSL" };
            self.line("server", &[&at, &server.host, &server.port, &server.user, &tls]);
        }
    }

    pub fn on_event(&mut self, plan: &Plan, event: Event<'_>) {
        match event {
            Event::Stage(next) => {
                if let Some((_, name)) = STAGES.into_iter().find(|(ours, _)| *ours == next) {
                    self.enter(Some(name));
                }
            }
            Event::Executed { role, sql, elapsed } => {
                let tag = if self.stage == Some("create") { "create" } else { "drop" };
                self.line(tag, &[&self.index(role), &seconds(elapsed), &sql]);
            }
            Event::QueryStarted { index, .. } => {
                let name = display_name(&plan.queries[index].text(Role::Tested), index);
                self.line("display-name", &[&index, &name]);
            }
            Event::QueryMeasured(query) => self.query(query),
        }
    }

    pub fn closing(&mut self, test: &TestOutcome) {
        let was_torn_down = self.stage == Some("drop-2");
        if was_torn_down {
            self.enter(None);
        }
        if let Some(reason) = &test.skip_reason {
            self.skipped(reason);
        }
        test.warnings.iter().for_each(|warning| self.line("warning", &[warning]));
        if was_torn_down && test.teardown == Teardown::Complete {
            self.line("teardown-complete", &[]);
        }
    }

    pub fn close(mut self) -> io::Result<()> {
        self.written.and_then(|()| self.out.flush())
    }

    fn enter(&mut self, next: Option<&'static str>) {
        let Some(ended) = std::mem::replace(&mut self.stage, next) else { return };
        if ended == "run" {
            self.line("profile-total", &[&seconds(self.profile_total)]);
        }
        self.end_stage(ended);
    }

    fn query(&mut self, query: &QueryOutcome) {
        let index = query.index;
        let prewarms = self.runs("prewarm", query, SampleKind::Prewarm);
        self.digests(query);
        if query.verdict == Verdict::Partial && self.servers > 1 {
            self.line("partial", &[&index, &"[1]"]);
            self.warn(index, query.partial_reason.as_slice());
        }
        let timed = self.runs("query", query, SampleKind::Alone);
        if query.verdict != Verdict::Error {
            let whole = query.elapsed.saturating_sub(prewarms).max(timed);
            self.line("client-time", &[&index, &seconds(whole), &seconds(timed)]);
            self.medians(query);
        }
        let profiled = self.runs("profile", query, SampleKind::Profile);
        self.profile_total += profiled;
        for failure in &query.failures {
            let server = self.index(failure.side.unwrap_or(Role::Tested));
            self.line("run-error", &[&index, &server, &failure.message]);
        }
        self.warn(index, &query.warnings);
    }

    /// Prints a line for each run of one kind, round by round, and returns their total time.
    fn runs(&mut self, tag: &str, query: &QueryOutcome, kind: SampleKind) -> Duration {
        let of_side = |role| samples(query, role, kind).enumerate().map(move |run| (run, role));
        let mut runs: Vec<_> = Role::BOTH.into_iter().flat_map(of_side).collect();
        runs.sort_by_key(|((round, _), _)| *round);
        for ((_, sample), role) in &runs {
            let fields: [&dyn Display; 4] =
                [&query.index, &sample.id, &self.index(*role), &seconds(sample.wall)];
            if kind == SampleKind::Profile && sample.censored {
                self.line("profile-timeout", &fields);
            }
            self.line(tag, &fields);
        }
        runs.iter().map(|((_, sample), _)| sample.wall).sum()
    }

    fn digests(&mut self, query: &QueryOutcome) {
        for (role, side) in query.sides.iter() {
            let (index, server) = (query.index, self.index(role));
            match &side.digest {
                Some(Ok(ResultDigest { rows, hash })) => {
                    self.line("result-digest", &[&index, &server, rows, &format!("{hash:016x}")]);
                }
                Some(Err(why)) => {
                    let why = why.lines().next().unwrap_or_default();
                    self.line("result-digest-skipped", &[&index, &server, &why]);
                }
                None => {}
            }
        }
        if let (Some(Ok(reference)), Some(Ok(tested))) =
            (&query.sides.reference.digest, &query.sides.tested.digest)
            && reference != tested
            && !self.has_random_data
            && !determinism::may_vary(&query.text)
        {
            self.line("result-mismatch", &[&query.index, &reference.rows, &tested.rows]);
        }
    }

    fn medians(&mut self, query: &QueryOutcome) {
        let times: Sides<Vec<_>> = Sides::from_fn(|role| {
            samples(query, role, SampleKind::Alone).map(|sample| sample.wall).collect()
        });
        let Sides { reference, tested } = times.each_ref().map(|times| stats::median(times));
        if let Some(first) = reference.or(tested) {
            self.line("median", &[&query.index, &seconds(first)]);
        }
        if let Some((reference, tested)) = reference.zip(tested)
            && times.reference.len() >= FEWEST_RUNS_FOR_A_DIFF
        {
            let change = float(tested.div_duration_f64(reference) - 1.0);
            let p = float(stats::welch_p(&times.reference, &times.tested).unwrap_or(f64::NAN));
            self.line("diff", &[&query.index, &seconds(reference), &seconds(tested), &change, &p]);
        }
    }

    fn warn(&mut self, index: usize, warnings: &[String]) {
        for warning in warnings {
            self.line("warning", &[&format_args!("query {index}: {warning}")]);
        }
    }

    fn index(&self, role: Role) -> usize {
        if role == Role::Tested { self.servers - 1 } else { 0 }
    }

    fn line(&mut self, tag: &str, fields: &[&dyn Display]) {
        let mut line = tag.to_owned();
        for field in fields {
            line.push('\t');
            line += &escaped(&field.to_string());
        }
        if self.written.is_ok() {
            self.written = writeln!(self.out, "{line}");
        }
    }
}

fn samples(query: &QueryOutcome, role: Role, kind: SampleKind) -> impl Iterator<Item = &Sample> {
    query.sides[role].samples.iter().filter(move |sample| sample.kind == kind)
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\t', "\\t").replace('\n', "\\n").replace('\r', "")
}

fn seconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e9
}

/// Formats a number as Python does: `1.0`, `2e-9`, `nan`.
fn float(number: f64) -> String {
    format!("{number:?}").to_lowercase()
}

#[cfg(test)]
mod tests {
    use perf_runtime::internal::outcome::Measured;

    use super::*;

    fn printed(verdict: Verdict, millis: Sides<&[u64]>, servers: usize) -> String {
        let sample = |(run, &millis)| Sample {
            id: format!("t.query4.run{run}"),
            wall: Duration::from_millis(millis),
            ..Sample::default()
        };
        let sides = millis.map(|millis| Measured {
            samples: millis.iter().enumerate().map(sample).collect(),
            ..Measured::default()
        });
        let elapsed = Duration::from_secs(9);
        let mut lines = Lines::new(Vec::new(), servers);
        lines.query(&QueryOutcome { index: 4, verdict, sides, elapsed, ..Default::default() });
        String::from_utf8(lines.out).unwrap().replace('\t', " ")
    }

    #[test]
    fn a_comparison_ends_in_its_medians_their_change_and_welchs_p() {
        let millis = Sides { reference: &[250, 125, 375][..], tested: &[500, 375, 625] };
        let text = printed(Verdict::Slower, millis, 2);
        assert!(text.starts_with("query 4 t.query4.run0 0 0.25\nquery 4 t.query4.run0 1 0.5\n"));
        // t = 2.449 on four degrees of freedom.
        let end = "client-time 4 9 2.25\nmedian 4 0.25\ndiff 4 0.25 0.5 1.0 0.0704";
        assert!(text.contains(end), "{text}");
    }

    #[test]
    fn the_tested_side_alone_is_partial_only_if_there_is_a_reference() {
        let printed =
            |servers| printed(Verdict::Partial, Sides { reference: &[], tested: &[500] }, servers);
        let end = "client-time 4 9 0.5\nmedian 4 0.5\n";
        assert_eq!(printed(1), format!("query 4 t.query4.run0 0 0.5\n{end}"));
        assert_eq!(printed(2), format!("partial 4 [1]\nquery 4 t.query4.run0 1 0.5\n{end}"));
    }

    #[test]
    fn a_name_is_cut_by_characters_and_stays_one_field() {
        assert_eq!(display_name(&"я".repeat(1000), 7), "я".repeat(1000));
        assert_eq!(display_name(&"я".repeat(1001), 7), "я".repeat(1000) + "...(7)");
        assert_eq!(escaped("a\\n\tb\r\n"), r"a\\n\tb\n");
    }
}
