//! Compares the size on disk of the tables that a test works on.

use std::collections::{BTreeSet, HashSet};

use futures_util::future::join_all;

use super::state::{SideState, TestRun, TestSessions};
use crate::outcome::{
    ColumnSize, Failure, FailureKind, Measure, MeasureKind, MeasureVerdict, Storage, TestOutcome,
};
use crate::plan::{Role, Sides};
use crate::runner::host::sizes::{self, NotMerged, Sizes};
use crate::runner::safety::Ownership;
use crate::runner::{DiskCheck, stage};
use crate::side::{QueryError, SessionConfig};
use crate::sql::{self, Object};
use crate::stats::counters::Tolerance;

/// Equal rows in equal tables come closer than this, however their merges stand.
const ALIKE: f64 = 0.01;
/// A part's own files differ by a few kilobytes between releases.
const LEAST_CHANGE: u64 = 64 << 10;
/// Unless the size can make the test red, no more than this is merged, which takes seconds.
const MOST_MERGED: u64 = 128 << 20;
const MOST_COLUMNS: usize = 10;

/// Whether the sizes must be taken before the queries. Otherwise they are taken after them, so that
/// no merge of ours comes before a timing.
pub fn is_due_first(test: &TestRun<'_>) -> bool {
    let mut queries = test.selected.iter().map(|&index| &test.plan.queries[index]);
    queries.any(|query| query.writes() || !query.reset.is_empty())
}

/// Notes the sizes in the outcome. Nothing here fails the test.
pub async fn measure(
    test: &TestRun<'_>,
    sides: &mut [SideState<'_>],
    sessions: &TestSessions,
    outcome: &mut TestOutcome,
) {
    if test.config.disk == DiskCheck::Off || sessions.measured.reference.is_none() {
        return;
    }
    let read = join_all(sides.iter_mut().map(|side| read(test, side))).await;
    let mut sizes: Vec<_> = match read.into_iter().collect() {
        Ok(sizes) => sizes,
        Err(why) => {
            let caveat = Some(format!("cannot read system.parts: {why}"));
            outcome.storage = Some(Storage { caveat, columns: Vec::new() });
            return;
        }
    };
    if sizes.iter().all(Sizes::is_empty) {
        if test.config.disk == DiskCheck::FailOnGrowth {
            let warning =
                "--fail-on disk checked nothing: this test has no MergeTree table with rows";
            outcome.warnings.push(warning.to_owned());
        }
        return;
    }
    let caveat = finish_merges(test, sides, &mut sizes).await;
    let threshold = test.config.rules.threshold();
    let bytes = totals(&sizes);
    let verdict = match judge(bytes, threshold) {
        verdict if verdict.is_change() && caveat.is_some() => MeasureVerdict::Unsure,
        verdict => verdict,
    };
    let measure =
        Measure { reference: bytes.reference as f64, tested: bytes.tested as f64, verdict };
    let columns = sizes::differences(&[&sizes[0], &sizes[1]]).into_iter().take(MOST_COLUMNS);
    let columns = columns.map(|(name, bytes)| ColumnSize {
        name,
        bytes: Sides { reference: bytes[0], tested: bytes[1] },
    });
    outcome.measures.insert(MeasureKind::Disk, measure);
    outcome.storage = Some(Storage { caveat, columns: columns.collect() });
}

/// Applies `--fail-on disk`.
pub fn check(test: &TestRun<'_>, outcome: &mut TestOutcome) {
    let (DiskCheck::FailOnGrowth, Some(storage)) = (test.config.disk, &outcome.storage) else {
        return;
    };
    let why = storage.caveat.as_deref().unwrap_or_default();
    let unchecked = format!("--fail-on disk cannot be checked: {why}");
    let (kind, message) = match outcome.measures.get(&MeasureKind::Disk) {
        None => (FailureKind::Expectation, unchecked),
        Some(size) if size.verdict == MeasureVerdict::More => (
            FailureKind::Regression,
            "the tables are larger than on the reference, which --fail-on disk does not accept"
                .to_owned(),
        ),
        Some(size) if size.verdict != MeasureVerdict::Unsure || size.tested < size.reference => {
            return;
        }
        Some(_) if test.config.strict => (FailureKind::Strict, unchecked),
        Some(_) => return outcome.warnings.push(unchecked),
    };
    outcome.failures.push(Failure::new(kind, None, message));
}

/// A test's tables are those that it has made, and those that its queries name. A name may be that
/// of a view, so a test that makes nothing also gets the rest of that database, if it is ours.
async fn read(test: &TestRun<'_>, side: &mut SideState<'_>) -> Result<Sizes, QueryError> {
    let (role, preflight) = (side.host.role(), &side.preflight);
    let queries = test.selected.iter().flat_map(|&index| test.plan.queries[index].parts());
    let texts = queries.flat_map(|query| query.statements()).map(|sql| &sql[role]);
    let words = texts.flat_map(|text| sql::code(sql::without_data(text)));
    let names: HashSet<_> = words.filter_map(|word| word.name()).collect();
    let tables = preflight.before.objects.keys().filter(|object| object.database().is_some());
    let named: BTreeSet<_> = tables.filter(|table| names.contains(table.name())).collect();
    let creates = preflight.work.created().next().is_some();
    let is_required = test.config.disk == DiskCheck::FailOnGrowth;
    if named.is_empty() && !creates && !is_required {
        return Ok(Sizes::new());
    }
    let is_ours = |table: &Object| match preflight.ownership {
        Ownership::OurServer => true,
        Ownership::OurDatabase => table.database() == Some(&preflight.database),
        Ownership::TheirDatabase | Ownership::ReadOnly => false,
    };
    let is_wanted = |table: &Object| match preflight.before.may_have(table) {
        false => is_ours(table) || preflight.work.creates(table),
        true if creates || !is_ours(table) => named.contains(table),
        true => named.iter().any(|other| other.database() == table.database()),
    };
    let sizes = side.host.sizes(&preflight.scope, is_wanted).await?;
    // The queries may reach their tables through a view or a string, and a gate must not miss them.
    if sizes.is_empty() && is_required {
        return side.host.sizes(&preflight.scope, is_ours).await;
    }
    Ok(sizes)
}

/// Replaces each size with that of the merged table, where that may matter. Returns why some are
/// still those of unmerged parts.
async fn finish_merges(
    test: &TestRun<'_>,
    sides: &mut [SideState<'_>],
    sizes: &mut [Sizes],
) -> Option<String> {
    let unmerged = |sizes: &Sizes| {
        sizes.values().filter(|size| !size.is_merged()).map(|size| size.bytes()).sum::<u64>()
    };
    let most = sizes.iter().map(unmerged).max().filter(|bytes| *bytes > 0)?;
    let caveat = |why: &dyn std::fmt::Display| format!("merges had not finished, and {why}");
    if test.config.disk != DiskCheck::FailOnGrowth {
        if judge(totals(sizes), ALIKE) == MeasureVerdict::Same {
            return Some(caveat(&"the sizes are too close for them to matter"));
        } else if most > MOST_MERGED {
            return Some(caveat(&"tables this large are merged only under --fail-on disk"));
        }
    }
    test.begin(stage::SETTLE);
    let merges = sides.iter_mut().zip(sizes).map(async |(side, sizes)| {
        let mut merged = Ok::<_, NotMerged>(());
        for (table, size) in sizes.iter_mut().filter(|(_, size)| !size.is_merged()) {
            let config = SessionConfig {
                settings: test.plan.settings_on(side.host.role()).clone(),
                ..SessionConfig::default()
            };
            let limit = test.config.rules.prewarm_limit;
            let after = side.host.merged_size(table, size, config, limit).await;
            merged = merged.and(after.map(|after| *size = after));
        }
        side.host.flush_disk().await;
        merged
    });
    join_all(merges).await.into_iter().find_map(Result::err).map(|why| caveat(&why))
}

fn totals(sizes: &[Sizes]) -> Sides<u64> {
    Sides::from_fn(|role| sizes::total(&sizes[usize::from(role == Role::Tested)]))
}

fn judge(Sides { reference, tested }: Sides<u64>, threshold: f64) -> MeasureVerdict {
    let tolerance = Tolerance { relative: threshold, absolute: LEAST_CHANGE };
    if tolerance.is_passed(reference, tested) {
        MeasureVerdict::More
    } else if tolerance.is_passed(tested, reference) {
        MeasureVerdict::Less
    } else {
        MeasureVerdict::Same
    }
}
