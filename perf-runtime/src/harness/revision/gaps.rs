//! Says in a test's outcome what was not compared with the revision.

use itertools::Itertools;

use crate::outcome::{Failure, FailureKind, Revision, Status, TestOutcome, Verdict};
use crate::plan::{Plan, Query};

/// `all` are the tests of this run, and `plan` is the one that `test` is the outcome of.
pub fn note(revision: &Revision, all: &[&Plan], plan: &Plan, strict: bool, test: &mut TestOutcome) {
    if let Some(base) = &plan.base {
        test.removed.clone_from(&base.removed);
        test.renamed_from = Some(base.name.clone()).filter(|name| *name != plan.name);
    }
    if test.queries.is_empty() {
        return;
    }
    warn_after_a_failed_write(plan, test);
    match possible_edit(revision, all, plan) {
        Some(doubt) if strict => fail(test, FailureKind::Strict, doubt),
        doubt => test.warnings.extend(doubt),
    }
    let has_lost_a_query =
        test.queries.iter().any(|it| it.verdict == Verdict::Partial && !it.is_new);
    if has_lost_a_query && !revision.missing_init.is_empty() {
        let (name, files) = (&revision.name, revision.missing_init.join(", "));
        let message = format!(
            "the reference cannot run some of its own queries, and {name} has no {files}; if that \
             was moved, move it in a change of its own, or list the init files in perf.toml"
        );
        fail(test, FailureKind::Refused, message);
    }
}

/// What is new may be an edit of what is removed, and then a regression would go unseen.
fn possible_edit(revision: &Revision, all: &[&Plan], plan: &Plan) -> Option<String> {
    if let Some(base) = &plan.base {
        let is_mixed = !base.removed.is_empty() && plan.queries.iter().any(|query| query.is_new);
        return is_mixed.then(|| {
            "some queries are new and some are removed; an edited query is compared with its old \
             text only if it has the same name in both revisions"
                .to_owned()
        });
    }
    let is_paired = |name: &str| all.iter().flat_map(|it| &it.base).any(|base| base.name == name);
    let removed = revision.removed_tests.iter().filter(|name| !is_paired(name)).join(", ");
    (!removed.is_empty()).then(|| {
        format!(
            "this test is new and others are gone ({removed}); a renamed test is compared with its \
             old version only if most of its queries keep their names or texts"
        )
    })
}

fn warn_after_a_failed_write(plan: &Plan, test: &mut TestOutcome) {
    let mut failed = None;
    for query in &mut test.queries {
        if let Some(index) = failed.filter(|_| query.verdict != Verdict::Partial) {
            query.warnings.push(format!(
                "the reference could not run #{index}, which writes, so the sides' data may differ"
            ));
        }
        let writes = plan.queries.get(query.index).is_some_and(Query::writes);
        failed = failed.or((writes && query.partial_reason.is_some()).then_some(query.index));
    }
}

fn fail(test: &mut TestOutcome, kind: FailureKind, message: String) {
    test.failures.push(Failure::new(kind, None, message));
    test.status = Status::Red;
}
