//! Prints plans in place of running them.

use std::io::{self, Write};
use std::process::ExitCode;

use itertools::Itertools;

use super::messages::print_error;
use super::options::OutputOptions;
use crate::plan::{Plan, Query, Role};

#[derive(Clone, Copy)]
pub enum Listing {
    Plans,
    Queries,
    QueryTexts,
    Settings,
}

impl OutputOptions {
    pub fn listing(&self) -> Option<Listing> {
        let asked = [
            (self.list_queries, Listing::Queries),
            (self.print_queries, Listing::QueryTexts),
            (self.print_settings, Listing::Settings),
            (self.print_plan, Listing::Plans),
        ];
        asked.into_iter().find_map(|(on, listing)| on.then_some(listing))
    }
}

impl Listing {
    pub fn print<'a>(self, plans: impl IntoIterator<Item = &'a Plan>) -> ExitCode {
        print_lines(plans.into_iter().flat_map(|plan| self.lines(plan)))
    }

    fn lines(self, plan: &Plan) -> Vec<String> {
        let queries = plan.queries.iter();
        match self {
            Listing::Plans => vec![plan.to_json()],
            Listing::Queries => {
                queries.enumerate().map(|(at, query)| row(plan, at, query)).collect()
            }
            Listing::QueryTexts => queries.map(|query| query.text(Role::Tested)).collect(),
            Listing::Settings => {
                plan.settings.iter().map(|(name, value)| format!("--{name}={value}")).collect()
            }
        }
    }
}

/// Prints lines. A closed pipe, as after `head`, is not an error; a full disk is.
pub fn print_lines(mut lines: impl Iterator<Item = String>) -> ExitCode {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    match lines.try_for_each(|line| writeln!(stdout, "{line}")).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            print_error(format!("cannot write the listing: {error}"));
            ExitCode::from(3)
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Returns the test, index, name, values and text, separated by tabs.
fn row(plan: &Plan, index: usize, query: &Query) -> String {
    let values = query.values.iter().map(|(name, value)| format!("{name}={value}")).join(", ");
    let mark = if query.disabled { "(disabled) " } else { "" };
    let cells = [
        plan.name.clone(),
        index.to_string(),
        query.name.clone().unwrap_or_default(),
        values,
        format!("{mark}{}", query.text(Role::Tested)),
    ];
    cells.iter().map(|cell| cell.split_whitespace().join(" ")).join("\t")
}
