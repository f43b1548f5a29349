//! Checks that both sides give the same answer.

use super::faults::{During, Fault};
use super::fingerprint::{Digest, FLOAT_DIGITS, Fingerprint, Fingerprinter};
use super::sampler::Sampler;
use crate::outcome::{Failure, FailureKind};
use crate::plan::{Body, Expectation, Role, Sides, Statement};
use crate::side::Request;
use crate::sql;

/// Compares the results if the test or the run asks for it, and notes any difference.
pub async fn compare(sampler: &mut Sampler<'_>) -> Result<(), Fault> {
    let query = sampler.subject.query();
    let expected = query.expectations.contains(&Expectation::SameResult);
    let Body::Sql(statements) = &query.body else { return Ok(()) };
    if !expected && (!sampler.subject.rules.compare_results || query.writes()) {
        return Ok(());
    }
    let reference = fingerprints(sampler, Role::Reference, statements).await?;
    let tested = fingerprints(sampler, Role::Tested, statements).await?;

    for (at, statement) in statements.iter().enumerate() {
        let ordered = statement.iter().all(|(_, text)| sql::orders(text));
        let found = Sides { reference: reference[at], tested: tested[at] };
        let Some(difference) = difference(found, ordered) else {
            if !equal(found.map(|side| side.exact), ordered) {
                let warning = format!("the results' floats agree only to {FLOAT_DIGITS} digits");
                sampler.outcome.warnings.push(warning);
            }
            continue;
        };
        let again = fingerprints(sampler, Role::Reference, statements).await?[at];
        let repeats =
            equal(Sides { reference: found.reference.loose, tested: again.loose }, ordered);
        let message = match (repeats, statements.len()) {
            (true, 1) => format!("the results differ: {difference}"),
            (true, _) => format!("the results of statement {} differ: {difference}", at + 1),
            (false, _) => "the results cannot be compared, because the reference gives another one each time; make the query deterministic".to_owned(),
        };
        if repeats || expected {
            sampler.outcome.failures.push(Failure::new(FailureKind::Expectation, None, message));
        } else {
            sampler.outcome.warnings.push(message);
        }
        break;
    }
    Ok(())
}

fn equal(digests: Sides<Digest>, ordered: bool) -> bool {
    let key = digests.map(|digest| if ordered { digest.in_order } else { digest.in_any_order });
    key.reference == key.tested
}

fn difference(found: Sides<Fingerprint>, ordered: bool) -> Option<String> {
    let (Sides { reference, tested }, digests) =
        (found.map(|side| side.rows), found.map(|side| side.loose));
    if reference != tested {
        Some(format!("{reference} rows on the reference, {tested} on the tested side"))
    } else if !equal(digests, false) {
        Some("as many rows, with other values".to_owned())
    } else if !equal(digests, ordered) {
        Some("the same rows in another order; if they tie in ORDER BY, add a key that breaks the tie".to_owned())
    } else {
        None
    }
}

async fn fingerprints(
    sampler: &mut Sampler<'_>,
    role: Role,
    statements: &[Statement],
) -> Result<Vec<Fingerprint>, Fault> {
    sampler.prepare(role, During::UntimedRun).await?;
    let (id, limit) = (sampler.subject.query_id("result"), sampler.subject.prewarm_limit());
    let mut found = Vec::new();
    for statement in statements {
        let mut text = statement[role].clone();
        // `FORMAT Null` would make any two results equal.
        if let Some(name) = sql::format_clause(&statement[role]).filter(|_| !sql::writes(&text)) {
            text.replace_range(name.offset..name.offset + name.text.len(), "TabSeparated");
        }
        let request = Request { sql: &text, id: &id, limit, format: "TabSeparated" };
        let mut fingerprinter = Fingerprinter::default();
        let streamed = sampler
            .sessions
            .get_mut(role)
            .stream_tsv(request, &mut |chunk| fingerprinter.add(chunk))
            .await;
        streamed.map_err(|error| Fault { role, during: During::UntimedRun, error })?;
        found.push(fingerprinter.finish());
    }
    Ok(found)
}
