//! Flame graphs of each side's stacks, and of their difference.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;

use crate::outcome::{QueryOutcome, SampleKind};
use crate::plan::{Role, Sides};
use crate::report::text;

type Stacks = BTreeMap<String, u64>;

#[derive(Default)]
pub struct Flames {
    pub graphs: Vec<Graph>,
    /// Why stacks that were gathered are not drawn.
    pub notes: Vec<String>,
}

/// An SVG document with a script of its own, for a frame to show.
pub struct Graph {
    pub title: &'static str,
    pub base64: String,
    pub height: u32,
}

pub fn of(query: &QueryOutcome) -> Flames {
    let Some(cause) = &query.cause else { return Flames::default() };
    let runs = query.sides.each_ref().map(|side| {
        side.samples.iter().filter(|sample| sample.kind == SampleKind::Profile).count().max(1)
    });
    let own = |role: Role| {
        cause.stacks[role]
            .iter()
            .map(|(stack, count)| format!("{} {count}", frames(stack)))
            .collect()
    };
    let all: [(_, Vec<String>); 3] = [
        ("The reference", own(Role::Reference)),
        ("The tested side", own(Role::Tested)),
        ("The difference in one run: red grew, blue shrank", difference(&cause.stacks, runs)),
    ];
    let drawn = all.into_iter().filter(|(_, lines)| !lines.is_empty()).map(|(title, lines)| {
        let svg = draw(&lines).map_err(|why| format!("no flame graph: {why}"))?;
        Ok(Graph {
            title,
            height: height(&svg).unwrap_or(600),
            base64: BASE64_STANDARD.encode(svg),
        })
    });
    let (graphs, mut notes): (_, Vec<_>) = drawn.partition_result();
    notes.dedup();
    Flames { graphs, notes }
}

/// `stack before after`, with the reference's counts scaled to the tested side's number of runs.
fn difference(stacks: &Sides<Stacks>, runs: Sides<usize>) -> Vec<String> {
    if stacks.iter().any(|(_, stacks)| stacks.is_empty()) {
        return Vec::new();
    }
    let scale = runs.tested as f64 / runs.reference as f64;
    let line = |stack: &String| {
        let counts = stacks.each_ref().map(|side| side.get(stack).copied().unwrap_or(0));
        format!("{} {:.0} {}", frames(stack), counts.reference as f64 * scale, counts.tested)
    };
    stacks.reference.keys().merge(stacks.tested.keys()).dedup().map(line).collect()
}

/// Without plain spaces, after which a frame's last word could be read as a count.
fn frames(stack: &str) -> String {
    text::visible(stack).replace(char::is_whitespace, "\u{a0}")
}

fn height(svg: &str) -> Option<u32> {
    svg.split_once(" height=\"")?.1.split_once('"')?.0.parse().ok()
}

#[cfg(feature = "flamegraph")]
fn draw(lines: &[String]) -> Result<String, Box<dyn std::error::Error>> {
    let mut options = inferno::flamegraph::Options::default();
    options.title = String::new();
    options.deterministic = true;
    // A percentage; narrower frames cannot be seen, and are most of the bytes.
    options.min_width = 0.2;
    let mut svg = Vec::new();
    inferno::flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)?;
    Ok(String::from_utf8(svg)?)
}

#[cfg(not(feature = "flamegraph"))]
fn draw(_: &[String]) -> Result<String, &'static str> {
    Err("perf-runtime was built without its `flamegraph` feature; `chperf report` draws the \
         stacks that report.json holds")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_difference_is_for_an_equal_number_of_runs() {
        let stacks =
            |pairs: &[(&str, u64)]| pairs.iter().map(|&(s, n)| (s.to_owned(), n)).collect();
        let stacks = Sides {
            reference: stacks(&[("main;gone", 4), ("main;read 2", 100)]),
            tested: stacks(&[("main;new", 7), ("main;read 2", 50)]),
        };
        assert_eq!(
            difference(&stacks, Sides { reference: 10, tested: 5 }),
            ["main;gone 2 0", "main;new 0 7", "main;read\u{a0}2 50 50"]
        );
    }
}
