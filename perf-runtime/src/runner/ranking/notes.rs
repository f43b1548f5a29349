//! Gives a ranking the failures and warnings of its pairs, each under its candidates' names.

use itertools::Itertools;

use super::Entry;
use crate::outcome::{Failure, FailureKind, TestOutcome, Verdict};
use crate::plan::{Plan, Role};

/// Something that was said of a candidate. A warning has no kind.
#[derive(Clone, PartialEq)]
struct Note {
    kind: Option<FailureKind>,
    query: Option<usize>,
    /// Whether it is about the candidate and the first one together.
    is_of_both: bool,
    message: String,
}

/// A candidate that is slower than the first is no failure. What several share is said once.
pub fn gather(plan: &Plan, entries: &[Entry], outcome: &mut TestOutcome) {
    let first = plan.candidates[0].name.as_str();
    let mut grouped: Vec<(Note, Vec<&str>)> = Vec::new();
    for (candidate, entry) in plan.candidates.iter().zip(entries) {
        for (side, note) in notes(&entry.compared) {
            let name = if side == Some(Role::Reference) { first } else { &candidate.name };
            match grouped.iter_mut().find(|(known, _)| *known == note) {
                Some((_, names)) => names.push(name),
                None => grouped.push((note, vec![name])),
            }
        }
    }
    grouped.sort_by_key(|(note, _)| note.query);
    for (Note { kind, query, is_of_both, message }, names) in grouped {
        let query = query.map(|index| format!("#{index} on ")).unwrap_or_default();
        let mut names = names.into_iter().unique().join(", ");
        if is_of_both {
            names += &format!(" (tested) against {first} (reference)");
        }
        let message = format!("{query}{names}: {message}");
        match kind {
            Some(kind) => outcome.failures.push(Failure::new(kind, None, message)),
            None => outcome.warnings.push(message),
        }
    }
}

/// Puts a candidate's name in place of the side that it failed on.
pub fn named(name: &str, failures: Vec<Failure>) -> Vec<Failure> {
    let rename = |it: Failure| Failure::new(it.kind, None, format!("{name}: {}", message(&it)));
    failures.into_iter().map(rename).collect()
}

fn notes(compared: &TestOutcome) -> Vec<(Option<Role>, Note)> {
    let mut notes = Vec::new();
    let mut add = |query: Option<usize>, failures: &[Failure], warnings: &[String]| {
        for failure in failures.iter().filter(|it| it.kind != FailureKind::Regression) {
            let is_of_both = query.is_some() && failure.kind <= FailureKind::Strict;
            let note =
                Note { kind: Some(failure.kind), query, is_of_both, message: message(failure) };
            notes.push((failure.side, note));
        }
        for message in warnings.iter().cloned() {
            notes.push((None, Note { kind: None, query, is_of_both: query.is_some(), message }));
        }
    };
    add(None, &compared.failures, &compared.warnings);
    for query in &compared.queries {
        add(Some(query.index), &query.failures, &query.warnings);
        // An ordinary test may go on without its reference, but here that leaves nothing to rank.
        if let (Verdict::Partial, Some(why)) = (query.verdict, &query.partial_reason) {
            let failure = Failure::new(FailureKind::Error, Some(Role::Reference), why);
            add(Some(query.index), &[failure], &[]);
        }
    }
    notes
}

/// A candidate's setup runs as `--init` does, but the user need not have given that option.
fn message(failure: &Failure) -> String {
    failure.message.trim_start_matches("--init: ").to_owned()
}
