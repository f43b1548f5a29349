//! The lines under a query's row: why it is red, what moved, and what to do.

use itertools::Itertools;

use super::{cause, differences, figures, reproducer, setting, units};
use crate::outcome::{Confirmation, Failure, FailureKind, QueryOutcome, Verdict};
use crate::stats::DEFAULT_THRESHOLD;

pub struct Note {
    pub tone: Tone,
    /// Like any message, it may hold hidden characters.
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Failure,
    Caution,
    Plain,
}

/// What a query's row does not say by its figures, the most important first.
pub fn of(query: &QueryOutcome) -> Vec<Note> {
    let repeats_the_row = |failure: &Failure| {
        failure.kind == FailureKind::Regression
            && query.verdict == Verdict::Slower
            && !failure.message.contains("--fail-on")
    };
    let notes = |tone, texts: Vec<String>| texts.into_iter().map(move |text| Note { tone, text });
    let news = query.failures.iter().filter(|failure| !repeats_the_row(failure));
    notes(Tone::Failure, failures(news))
        .chain(notes(Tone::Caution, Vec::from_iter(caveat(query))))
        .chain(notes(Tone::Plain, explanations(query)))
        .chain(notes(Tone::Caution, warnings(&query.warnings)))
        .chain(notes(Tone::Plain, Vec::from_iter(figures::measured_note(query))))
        .collect()
}

/// What may explain a change.
fn explanations(query: &QueryOutcome) -> Vec<String> {
    let mut lines = cause::bisection(query);
    lines.extend(setting::lines(query));
    lines.extend(cause::headline(query).map(|cause| format!("cause: {cause}")));
    lines.extend(differences::of_query(query));
    if query.is_new && query.change.is_some() {
        lines.push("new: since it writes, the reference ran it too".into());
    }
    lines.extend(reproducer::line(query));
    lines
}

/// What qualifies the verdict, if anything does.
fn caveat(query: &QueryOutcome) -> Option<String> {
    if query.is_only_new() {
        return None;
    }
    if query.verdict == Verdict::Partial {
        let reason = query.partial_reason.as_ref().map(|reason| format!(": {reason}"));
        return Some(format!("measured on the tested side alone{}", reason.unwrap_or_default()));
    }
    if let Some(reason) = &query.unsure_reason {
        return Some(format!("unsure: {reason}"));
    }
    let is_noticeable = query.change.is_some_and(|change| change.abs() > DEFAULT_THRESHOLD);
    match query.confirmation {
        Some(Confirmation::Unconfirmed) => Some(
            "unconfirmed: seen twice, but the engines could not be restarted in between".into(),
        ),
        Some(Confirmation::Skipped) => Some("measured once, with no restart to confirm it".into()),
        _ if query.verdict == Verdict::Same
            && is_noticeable
            && query.threshold > DEFAULT_THRESHOLD =>
        {
            Some(format!("a change counts from {} here", units::percent(query.threshold)))
        }
        _ => None,
    }
}

pub fn warnings(warnings: &[String]) -> Vec<String> {
    warnings.iter().map(|warning| format!("warning: {warning}")).collect()
}

pub fn failure_kind(kind: FailureKind) -> &'static str {
    match kind {
        FailureKind::Regression => "regression",
        FailureKind::Expectation => "failed expectation",
        FailureKind::Strict => "red under --strict",
        FailureKind::Skipped => "skipped",
        FailureKind::Refused => "refused",
        FailureKind::Timeout => "timeout",
        FailureKind::Error => "error",
    }
}

/// `timeout on the tested side: …`, and once what both sides said alike. Like any message, these
/// may hold hidden characters.
pub fn failures<'a>(failures: impl IntoIterator<Item = &'a Failure>) -> Vec<String> {
    let all = failures.into_iter().collect_vec();
    let said_on = |failure: &Failure, side| {
        all.iter().any(|other| other.side == Some(side) && other.message == failure.message)
    };
    let describe = |failure: &&Failure| {
        let side = match failure.side.filter(|_| failure.kind != FailureKind::Regression) {
            Some(role) if said_on(failure, role.other()) => " on both sides".to_owned(),
            Some(role) => format!(" on the {role} side"),
            None => String::new(),
        };
        let status = failure.exit_status.map(|status| format!(" (status {status})"));
        let kind = failure_kind(failure.kind);
        format!("{kind}{side}{}: {}", status.unwrap_or_default(), failure.message)
    };
    all.iter().map(describe).unique().collect()
}
