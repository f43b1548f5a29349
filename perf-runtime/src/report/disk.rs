//! A test's size on disk in words, where it has changed.

use super::sections::Remark;
use super::{text, units};
use crate::outcome::{MeasureKind, MeasureVerdict, Report, TestOutcome};
use crate::plan::Sides;

const MOST_COLUMNS: usize = 3;
const NAME_WIDTH: usize = 60;

/// The sizes and their verdict, and then a line for each of the columns that changed most.
pub fn lines(test: &TestOutcome) -> Vec<String> {
    let measure = test.measures.get(&MeasureKind::Disk);
    let Some(measure) = measure.filter(|it| it.verdict != MeasureVerdict::Same) else {
        return Vec::new();
    };
    let storage = test.storage.clone().unwrap_or_default();
    let bytes = Sides { reference: measure.reference as u64, tested: measure.tested as u64 };
    let caveat = storage.caveat.map(|why| format!(": {}", text::visible(&why))).unwrap_or_default();
    let headline = format!("size on disk {}, {}{caveat}", change(bytes), measure.verdict);
    let columns = storage.columns.iter().take(MOST_COLUMNS);
    let columns = columns.map(|column| {
        format!("· {} {}", text::line(&column.name, NAME_WIDTH), change(column.bytes))
    });
    [headline].into_iter().chain(columns).collect()
}

/// The same lines for each test of a report.
pub fn remarks(report: &Report) -> Vec<Remark<'_>> {
    let remark = |test: &TestOutcome| {
        let message = Some(lines(test).join("\n")).filter(|message| !message.is_empty())?;
        Some(Remark { place: test.name.clone(), message, rerun: None, not_run: Default::default() })
    };
    report.tests.iter().filter_map(remark).collect()
}

fn change(Sides { reference, tested }: Sides<u64>) -> String {
    let sizes = format!("{} → {}", units::bytes(reference), units::bytes(tested));
    match reference {
        0 => sizes,
        _ => format!("{sizes} ({})", units::change(tested as f64 / reference as f64 - 1.0)),
    }
}
