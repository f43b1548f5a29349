//! The settings that cure a regression, in words.

use itertools::Itertools;

use super::{figures, units};
use crate::outcome::{
    Cure, MeasureVerdict, Proof, QueryOutcome, Setting, SettingLevel, SettingSearch, Symptom,
    Verdict,
};
use crate::sql;

/// What each search found, and then ClickHouse's note on each setting that it names.
pub fn lines(query: &QueryOutcome) -> Vec<String> {
    let searches = query.cause.as_ref().map_or(&[][..], |cause| &cause.searches);
    let findings = searches.iter().map(|search| {
        // With one symptom, the line above has just named it.
        let subject = match search.symptom {
            _ if searches.len() == 1 => "it".to_owned(),
            Symptom::Time => "the slowdown".to_owned(),
            Symptom::Result => "the changed result".to_owned(),
            Symptom::Measure(kind) => format!("the growth in {kind}"),
        };
        let parts = [finding(search, &subject)].into_iter();
        format!("setting: {}", parts.chain(search.notes.iter().cloned()).join("; "))
    });
    let settings = searches.iter().flat_map(|search| &search.settings);
    let notes = settings.filter_map(|Setting { name, change, .. }| {
        let change = change.as_ref().filter(|change| !change.reason.is_empty())?;
        Some(format!("ClickHouse {} on {name}: {}", change.version, change.reason))
    });
    findings.chain(notes.unique()).collect()
}

fn finding(search: &SettingSearch, subject: &str) -> String {
    let (Cure::Full | Cure::Partial, Some(proof)) = (search.cure, &search.proof) else {
        return match (search.cure, search.candidates) {
            (Cure::None, 0) if search.notes.is_empty() => "none differs between the sides".into(),
            (Cure::None, 1) => format!("the one that differs does not cure {subject}"),
            (Cure::None, count @ 2..) => format!("none of the {count} that differ cures {subject}"),
            _ if subject == "it" => "not found".to_owned(),
            _ => format!("not found for {subject}"),
        };
    };
    let is_left = match proof.measure {
        Some(measure) => measure.verdict == MeasureVerdict::More,
        None => proof.verdict == Verdict::Slower,
    };
    let extent = match search.cure {
        Cure::Partial if search.symptom == Symptom::Time && proof.verdict != Verdict::Slower => {
            "at least a part of "
        }
        Cure::Partial => "only a part of ",
        _ if is_left && search.symptom != Symptom::Result => "nearly all of ",
        _ => "",
    };
    format!("{} cures {extent}{subject}{}", to_paste(&search.settings), outcome(search, proof))
}

fn to_paste(settings: &[Setting]) -> String {
    let levels = settings.iter().into_group_map_by(|setting| setting.level);
    let clauses = levels.into_iter().sorted_by_key(|(level, _)| *level).map(|(level, settings)| {
        let list = sql::assignments(settings.iter().map(|it| (&*it.name, &*it.values.reference)));
        match level {
            SettingLevel::Query => format!("`SETTINGS {list}`"),
            SettingLevel::Table => format!("`SETTINGS {list}` in CREATE TABLE"),
            SettingLevel::Setup => format!("`SET {list}` before the tables are filled"),
        }
    });
    clauses.format(" with ").to_string()
}

fn outcome(search: &SettingSearch, proof: &Proof) -> String {
    let times = figures::agreeing(proof.times, proof.change).map(|time| time.map(figures::seconds));
    let time = times.tested.zip(times.reference).map(|(tested, reference)| {
        let change = proof.change.map(units::change).unwrap_or_default();
        let verdict = match proof.verdict {
            Verdict::Unsure => "no clear difference".to_owned(),
            verdict => verdict.to_string(),
        };
        format!("{tested} against the reference's {reference} ({change}, {verdict})")
    });
    let first = match (search.symptom, proof.measure) {
        (Symptom::Result, _) => Some("the same result".to_owned()),
        (Symptom::Measure(kind), Some(measure)) => {
            let [tested, reference] =
                [measure.tested, measure.reference].map(|value| units::measure(kind, value));
            Some(format!("{kind} {tested} against {reference}"))
        }
        _ => None,
    };
    format!(": {}", first.into_iter().chain(time).join(", in "))
}
