//! What an opened row shows below the query's text.

use askama::Template;
use similar::{ChangeTag, TextDiff};

use super::flames::{self, Flames};
use super::samples::{self, Series};
use crate::outcome::{Bisection, QueryOutcome, Verdict};
use crate::report::cause::{self, Comparison};
use crate::report::sections::Entry;
use crate::report::text::visible;
use crate::report::{differences, method, notes};

#[derive(Template)]
#[template(path = "details.html")]
pub struct Details<'a> {
    query: &'a QueryOutcome,
    differences: Vec<String>,
    series: Vec<Series>,
    usage: Table<'a>,
    moved_events: Table<'a>,
    all_events: Table<'a>,
    plan: Option<Plan>,
    flames: Flames,
}

#[derive(Template)]
#[template(path = "comparisons.html")]
struct Table<'a> {
    heading: &'static str,
    rows: Vec<Comparison<'a>>,
}

struct Plan {
    title: &'static str,
    lines: Vec<(ChangeTag, String)>,
}

impl<'a> Details<'a> {
    pub fn of(entry: Entry<'a>) -> Details<'a> {
        let query = entry.query;
        // Most of a large report is `same`, and its events would be most of the page.
        let is_notable = query.verdict != Verdict::Same
            || !query.failures.is_empty()
            || query.has_a_changed_measure();
        let (moved, all) = match is_notable {
            true => (cause::moved_events(query), cause::events(query)),
            false => Default::default(),
        };
        Details {
            query,
            differences: differences::of_test(entry.test),
            series: samples::of(query),
            usage: Table { heading: "", rows: cause::usage(query) },
            moved_events: Table { heading: "events that moved most", rows: moved },
            all_events: Table { heading: "event", rows: all },
            plan: plan(query),
            flames: flames::of(query),
        }
    }

    fn bisection(&self) -> Option<&Bisection> {
        self.query.cause.as_ref()?.bisection.as_ref()
    }

    /// Why a plan or a flame graph is missing.
    fn notes(&self) -> impl Iterator<Item = &str> {
        let gathered = self.query.cause.iter().flat_map(|cause| &cause.notes);
        gathered.chain(&self.flames.notes).map(String::as_str)
    }

    fn reproducer(&self) -> Option<&str> {
        self.query.cause.as_ref()?.reproducer.as_ref()?.sql.as_deref()
    }
}

fn plan(query: &QueryOutcome) -> Option<Plan> {
    let plans = query.cause.as_ref()?.plans.each_ref().map(Option::as_deref);
    let (title, reference, tested) = match (plans.reference, plans.tested) {
        (Some(one), Some(other)) if one == other => {
            ("The plan, the same on both sides", one, other)
        }
        (Some(one), Some(other)) => ("The plans differ: - reference, + tested", one, other),
        (Some(one), None) => ("The reference's plan", one, one),
        (None, Some(one)) => ("The tested side's plan", one, one),
        (None, None) => return None,
    };
    let [reference, tested] = [reference, tested].map(|plan| format!("{}\n", plan.trim_end()));
    let diff = TextDiff::from_lines(&reference, &tested);
    let lines =
        diff.iter_all_changes().map(|line| (line.tag(), visible(line.value()).into_owned()));
    Some(Plan { title, lines: lines.collect() })
}
