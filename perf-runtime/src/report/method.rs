//! How a query's verdict was reached, for the page and JUnit.

use super::units;
use crate::outcome::{Confirmation, Evidence, QueryOutcome};

pub fn sentences(query: &QueryOutcome) -> Vec<String> {
    let Some(evidence) = query.evidence else { return Vec::new() };
    let (runs, threshold) = (units::several(query.runs, "run"), units::percent(query.threshold));
    let mut all = vec![
        format!(
            "Each side made {runs}, by the method {}. The threshold is {threshold}.",
            query.method
        ),
        clock(evidence).to_owned(),
    ];
    let within = |what: &str, [low, high]: [f64; 2]| {
        let [low, high] = [low, high].map(units::change);
        format!("{what} lies between {low} and {high}, with 95% confidence.")
    };
    all.extend(query.interval.map(|ends| within("The change in time", ends)));
    all.extend(query.wall_interval.map(|ends| within("By wall time alone, it", ends)));
    all.extend(
        query
            .paired_reason
            .as_ref()
            .map(|reason| format!("The sides did not share a core, because {reason}.")),
    );
    let medians = query.sides.reference.time.zip(query.sides.tested.time);
    all.extend(medians.filter(|_| query.metrics.is_empty()).map(|(reference, tested)| {
        let [reference, tested] = [reference, tested].map(units::time);
        format!("The plain medians are {reference} and {tested}. The row's times are fitted to the change, and leave out any wait for a core.")
    }));
    all.extend(query.process_sd.map(|spread| {
        format!(
            "From one start of the engines to the next, it varies by about {}.",
            units::percent(spread)
        )
    }));
    all.extend(match query.confirmation {
        Some(Confirmation::Confirmed) => Some("It was confirmed on restarted engines.".to_owned()),
        Some(Confirmation::Cleared) => {
            Some("A change in the first measurement did not come back.".to_owned())
        }
        _ => None,
    });
    all
}

fn clock(evidence: Evidence) -> &'static str {
    match evidence {
        Evidence::CpuTime => "CPU time decided, with both sides running at once on one core.",
        Evidence::WallTime => "Wall time decided.",
        Evidence::Waiting => "Wall time decided, because the query spends part of it waiting.",
        Evidence::Parallelism => "Wall time decided, because one side keeps more cores busy.",
        Evidence::Disagreement => "Wall time decided, because it contradicts CPU time.",
    }
}
