//! Checks that both sides give the same answer.
//!
//! Most results are equal byte for byte, which a digest shows. The others are fetched again into
//! temporary files, and compared there by type.

mod comparison;
mod diff;
mod key;
mod table;
mod types;

use std::io::{self, BufWriter, Write};
use std::time::Instant;

use tempfile::NamedTempFile;

use self::comparison::{Aspect, Comparison};
use self::table::{Digest, Table};
use super::faults::{During, Fault};
use super::sampler::Sampler;
use crate::outcome::{Failure, FailureKind};
use crate::plan::{Body, Expectation, Role, Sides, Statement};
use crate::side::{Request, TSV_WITH_TYPES};
use crate::sql;

/// A difference stands once it has held in this many further runs of each side. A query with two
/// equally likely answers passes that about once in 100,000 times.
const REPEATS: usize = 8;
const UNORDERED_LIMIT: &str =
    "a LIMIT without ORDER BY may return any of the rows; add an ORDER BY";

enum Error {
    Run(Fault),
    Disk(io::Error),
}

/// One statement of the query whose results are compared.
struct Check<'s, 'a> {
    sampler: &'s mut Sampler<'a>,
    statements: &'s [Statement],
    position: usize,
}

/// Compares the results if the test or the run asks for it, and notes any difference.
pub async fn compare(sampler: &mut Sampler<'_>) -> Result<(), Fault> {
    let query = sampler.subject.query();
    let expected = query.expectations.contains(&Expectation::SameResult);
    let Body::Sql(statements) = &query.body else { return Ok(()) };
    if !expected && (!sampler.subject.rules.compare_results || query.writes()) {
        return Ok(());
    }
    let mut digests =
        Sides::from_fn(|_| Vec::from_iter(statements.iter().map(|_| Digest::default())));
    let ordered: Vec<_> = statements.iter().map(is_ordered).collect();
    for (role, digests) in digests.iter_mut() {
        fetch(sampler, role, statements, |at, chunk| digests[at].add(chunk, ordered[at])).await?;
    }
    for (position, (reference, tested)) in digests.reference.iter().zip(&digests.tested).enumerate()
    {
        let mut check = Check { sampler, statements, position };
        let checked = match reference.matches(tested) {
            true => check.warn_of_a_limit(reference.rows()).await,
            false => check.compare_by_type().await,
        };
        match checked {
            Ok(()) => {}
            Err(Error::Run(fault)) => return Err(fault),
            Err(Error::Disk(why)) => {
                let message = format!(
                    "cannot keep the results for comparing: {why}; point TMPDIR at a folder with more room"
                );
                sampler.outcome.failures.push(Failure::new(FailureKind::Error, None, message));
            }
        }
    }
    if expected {
        // Whoever expects the same result is not content with a part of it.
        sampler.outcome.failures.append(&mut sampler.outcome.undecided);
    }
    Ok(())
}

impl Check<'_, '_> {
    async fn warn_of_a_limit(&mut self, rows: u64) -> Result<(), Error> {
        if self.is_cut_by_a_limit(rows).await? {
            self.sampler
                .outcome
                .warnings
                .push(format!("{} are equal, but {UNORDERED_LIMIT}", self.subject()));
        }
        Ok(())
    }

    async fn compare_by_type(&mut self) -> Result<(), Error> {
        let reference = self.table(Role::Reference).await?;
        let tested = self.table(Role::Tested).await?;
        let ordered = is_ordered(&self.statements[self.position]);
        let mut comparison = Comparison::new(Sides { reference, tested }, ordered);
        let subject = self.subject();
        while let Some(aspect) = comparison.first_difference()? {
            let is_about_values = !matches!(aspect, Aspect::Types | Aspect::RowCount);
            if is_about_values && self.is_cut_by_a_limit(comparison.tables.reference.rows).await? {
                let message = format!("{subject} cannot be compared, because {UNORDERED_LIMIT}");
                self.sampler.outcome.undecided.push(failure(message));
                return Ok(());
            }
            if aspect == Aspect::Types || self.holds_when_repeated(&mut comparison, aspect).await? {
                let message = format!("{subject} differ: {}", comparison.describe(aspect)?);
                self.sampler.outcome.failures.push(failure(message));
                return Ok(());
            }
        }

        let outcome = &mut *self.sampler.outcome;
        let changed_types = comparison.changed_types(|reference, tested| reference != tested);
        if !comparison.varying.is_empty() {
            outcome.undecided.push(failure(format!(
                "{subject} cannot be compared in full, because they change from run to run in {}; make the query deterministic",
                comparison.describe_varying()
            )));
        } else if !changed_types.is_empty() {
            outcome.warnings.push(format!("{subject} hold equal values, but {changed_types}"));
        } else {
            outcome.warnings.push(format!("{subject} are not identical in every run, but agree when compared by type, which ignores the last digits of floats"));
        }
        Ok(())
    }

    /// Whether the reference keeps to its answer, and the tested side never gives it. Otherwise
    /// the aspect is added to those that vary. The reference runs last, so that a clock which
    /// moved between the sides has also moved between its own runs.
    async fn holds_when_repeated(
        &mut self,
        comparison: &mut Comparison,
        aspect: Aspect,
    ) -> Result<bool, Error> {
        let (start, known) = (Instant::now(), comparison.varying.len());
        for repeat in 0..=REPEATS {
            let mut holds = true;
            if repeat > 0 {
                holds = comparison.differs(aspect, &self.table(Role::Tested).await?)?;
            }
            let again = self.table(Role::Reference).await?;
            comparison.exclude_varying_columns(&again)?;
            if comparison.varying.len() > known {
                // What is left to compare has changed, so the caller starts over.
                return Ok(false);
            }
            if !holds || comparison.differs(aspect, &again)? {
                comparison.varying.push(aspect);
                return Ok(false);
            }
            if start.elapsed() > self.sampler.subject.budget() {
                break;
            }
        }
        Ok(true)
    }

    /// Whether a LIMIT without ORDER BY has left rows out of a result of this size.
    async fn is_cut_by_a_limit(&mut self, rows: u64) -> Result<bool, Error> {
        let text = &self.statements[self.position].reference;
        let Some(limit) = sql::unordered_limit(text) else { return Ok(false) };
        let Some((count, span)) = limit.plain_count else { return Ok(true) };
        if rows < count {
            return Ok(false);
        }
        // The result may have just as many rows as the limit allows, which one more would show.
        let mut statements = self.statements.to_vec();
        statements[self.position].reference.replace_range(span, &(count + 1).to_string());
        let mut digest = Digest::default();
        let position = self.position;
        let count_rows = |at, chunk: &[u8]| {
            if at == position {
                digest.add(chunk, false);
            }
        };
        fetch(self.sampler, Role::Reference, &statements, count_rows).await?;
        Ok(digest.rows() > rows)
    }

    async fn table(&mut self, role: Role) -> Result<Table, Error> {
        let (mut file, mut written) = (BufWriter::new(NamedTempFile::new()?), Ok(()));
        let position = self.position;
        let store = |at, chunk: &[u8]| {
            if at == position && written.is_ok() {
                written = file.write_all(chunk);
            }
        };
        fetch(self.sampler, role, self.statements, store).await?;
        written?;
        Ok(Table::open(file.into_inner().map_err(io::Error::from)?)?)
    }

    fn subject(&self) -> String {
        match self.statements.len() {
            1 => "the results".to_owned(),
            _ => format!("the results of statement {}", self.position + 1),
        }
    }
}

/// Runs the query once, and hands over each chunk of a result with its statement's position.
async fn fetch(
    sampler: &mut Sampler<'_>,
    role: Role,
    statements: &[Statement],
    mut sink: impl FnMut(usize, &[u8]) + Send,
) -> Result<(), Fault> {
    sampler.prepare(role, During::UntimedRun).await?;
    let (id, limit) = (sampler.subject.query_id("result"), sampler.subject.prewarm_limit());
    for (at, statement) in statements.iter().enumerate() {
        let mut text = statement[role].clone();
        // `FORMAT Null` would make any two results equal.
        if let Some(name) = sql::format_clause(&statement[role]).filter(|_| !sql::writes(&text)) {
            text.replace_range(name.offset..name.offset + name.text.len(), TSV_WITH_TYPES);
        }
        let request = Request { sql: &text, id: &id, limit, format: TSV_WITH_TYPES };
        let session = sampler.sessions.get_mut(role);
        let streamed = session.stream_tsv(request, &mut |chunk| sink(at, chunk)).await;
        streamed.map_err(|error| Fault { role, during: During::UntimedRun, error })?;
    }
    Ok(())
}

fn is_ordered(statement: &Statement) -> bool {
    statement.iter().all(|(_, text)| sql::orders(text))
}

/// A difference in results belongs to neither side.
fn failure(message: String) -> Failure {
    Failure::new(FailureKind::Expectation, None, message)
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        Error::Run(fault)
    }
}

impl From<io::Error> for Error {
    fn from(why: io::Error) -> Error {
        Error::Disk(why)
    }
}
