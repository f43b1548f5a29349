//! Checks that both sides give the same answer.
//!
//! Most results are equal byte for byte, which a digest shows. The others are written to
//! temporary files, and compared there by type.

mod comparison;
mod diff;
mod key;
mod rounded;
mod table;
mod types;

use std::io::{self, BufWriter, Write};
use std::time::Instant;

use tempfile::NamedTempFile;

use self::comparison::{Aspect, Comparison};
pub use self::rounded::digest;
use self::table::{Digest, Table};
use super::faults::{During, Fault};
use super::sampler::Sampler;
use crate::outcome::{Failure, FailureKind, Results};
use crate::plan::{Body, Expectation, Role, Sides, Statement};
use crate::side::{Request, TSV_WITH_TYPES};
use crate::sql;

/// A difference stands once the reference has kept to one answer while the tested side gave
/// another this many times in a row, or twice as many times in all. A query whose answer varies
/// alike on both sides passes either test about once in 100,000 times.
const REPEATS: usize = 8;
const MAX_REPEATS: usize = 64;
/// A result up to this size is kept from its first run. A larger one is fetched again if needed.
const KEPT_BYTES: usize = 4 << 20;
const UNORDERED_LIMIT: &str =
    "a LIMIT without ORDER BY may return any of the rows; add an ORDER BY";

enum Error {
    Run(Fault),
    Disk(io::Error),
}

/// How often the tested side gave another answer than a reference that kept to one.
enum Repeated {
    Always,
    Often,
    Seldom,
    ReferenceVaries,
}

/// One statement of the query whose results are compared.
struct Check<'s, 'a> {
    sampler: &'s mut Sampler<'a>,
    statements: &'s [Statement],
    position: usize,
}

/// Compares the results if the test or the run asks for it, and notes any difference.
pub async fn compare(sampler: &mut Sampler<'_>) -> Result<(), Fault> {
    let query = sampler.planned.query();
    let expected = query.expectations.contains(&Expectation::SameResult);
    let Body::Sql(statements) = &query.body else { return Ok(()) };
    if !expected && (!sampler.planned.compares_results() || query.writes()) {
        return Ok(());
    }
    let mut firsts = Sides::from_fn(|_| {
        Vec::from_iter(statements.iter().map(|_| (Digest::default(), Vec::new())))
    });
    let ordered: Vec<_> = statements.iter().map(is_ordered).collect();
    for (role, results) in firsts.iter_mut() {
        let keep = |at: usize, chunk: &[u8]| {
            let (digest, start) = &mut results[at];
            digest.add(chunk, ordered[at]);
            if start.len() <= KEPT_BYTES {
                start.extend_from_slice(chunk);
            }
        };
        fetch(sampler, role, statements, keep).await?;
    }
    let undecided = sampler.outcome.undecided.len();
    sampler.outcome.results = Some(Results::Same);
    for (position, (reference, tested)) in
        firsts.reference.into_iter().zip(firsts.tested).enumerate()
    {
        let mut check = Check { sampler, statements, position };
        let checked = match reference.0.matches(&tested.0) {
            true => check.warn_of_a_limit(reference.0.rows()).await,
            false => check.compare_by_type(Sides { reference, tested }).await,
        };
        match checked {
            Ok(()) => {}
            Err(Error::Run(fault)) => return Err(fault),
            Err(Error::Disk(why)) => {
                let message = format!(
                    "cannot keep the results for comparing: {why}; point TMPDIR at a folder with more room"
                );
                sampler.outcome.failures.push(Failure::new(FailureKind::Error, None, message));
                sampler.outcome.results = sampler.outcome.results.max(Some(Results::Unsure));
            }
        }
    }
    if sampler.outcome.undecided.len() > undecided {
        sampler.outcome.results = sampler.outcome.results.max(Some(Results::Unsure));
    }
    if expected {
        // If the test expects the same result, an incomplete comparison is a failure.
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

    async fn compare_by_type(&mut self, firsts: Sides<(Digest, Vec<u8>)>) -> Result<(), Error> {
        let reference = self.first_table(Role::Reference, firsts.reference).await?;
        let tested = self.first_table(Role::Tested, firsts.tested).await?;
        let subject = self.subject();
        if reference.digest.matches(&tested.digest) {
            let message = format!("{subject} differed once, but were equal in the next run");
            self.sampler.outcome.undecided.push(failure(message));
            return Ok(());
        }
        let ordered = is_ordered(&self.statements[self.position]);
        let mut comparison = Comparison::new(Sides { reference, tested }, ordered);
        let mut varies_on = "";
        while let Some(aspect) = comparison.first_difference()? {
            let is_about_values = !matches!(aspect, Aspect::Types | Aspect::RowCount);
            if is_about_values && self.is_cut_by_a_limit(comparison.tables.reference.rows).await? {
                let message = format!("{subject} cannot be compared, because {UNORDERED_LIMIT}");
                self.sampler.outcome.undecided.push(failure(message));
                return Ok(());
            }
            let how_often = match self.repeat(&mut comparison, aspect).await? {
                Repeated::Always => "",
                Repeated::Often => " in some runs of the tested side",
                Repeated::Seldom => {
                    comparison.varying.push(aspect);
                    varies_on = " on the tested side";
                    continue;
                }
                Repeated::ReferenceVaries => continue,
            };
            let message = format!("{subject} differ{how_often}: {}", comparison.describe(aspect)?);
            self.sampler.outcome.failures.push(failure(message));
            self.sampler.outcome.results = Some(Results::Different);
            return Ok(());
        }

        let outcome = &mut *self.sampler.outcome;
        let changed_types = comparison.changed_types(|reference, tested| reference != tested);
        if !comparison.varying.is_empty() {
            outcome.undecided.push(failure(format!(
                "{subject} cannot be compared in full, because they change from run to run{varies_on} in {}; make the query deterministic",
                comparison.names(&comparison.varying)
            )));
        } else if !comparison.coarsened.is_empty() {
            let columns = comparison.names(&comparison.coarsened);
            outcome.warnings.push(format!("{subject} agree, but only to the first few digits in {columns}, which changes from run to run"));
        } else if !changed_types.is_empty() {
            outcome.warnings.push(format!("{subject} hold equal values, but {changed_types}"));
        } else {
            outcome.warnings.push(format!("{subject} agree but for the last digits of floats"));
        }
        Ok(())
    }

    /// Runs both sides again, to see whether a difference is more than chance. The reference runs
    /// last, so that a clock which moved between the sides has also moved between its own runs.
    async fn repeat(
        &mut self,
        comparison: &mut Comparison,
        aspect: Aspect,
    ) -> Result<Repeated, Error> {
        if aspect == Aspect::Types {
            return Ok(Repeated::Always);
        }
        let (start, mut differences) = (Instant::now(), 0);
        for repeats in 0..MAX_REPEATS {
            if comparison.exclude_what_varies(aspect, &self.table(Role::Reference).await?)? {
                return Ok(Repeated::ReferenceVaries);
            }
            match differences {
                REPEATS if repeats == REPEATS => return Ok(Repeated::Always),
                _ if differences == 2 * REPEATS => return Ok(Repeated::Often),
                _ if differences < repeats && start.elapsed() > self.sampler.planned.budget() => {
                    break;
                }
                _ => {}
            }
            let again = self.table(Role::Tested).await?;
            let is_as_before = again.digest.matches(&comparison.tables.tested.digest);
            differences += usize::from(is_as_before || comparison.differs(aspect, &again)?);
        }
        Ok(Repeated::Seldom)
    }

    /// Whether a LIMIT without ORDER BY has left rows out of a result of this size.
    async fn is_cut_by_a_limit(&mut self, rows: u64) -> Result<bool, Error> {
        let text = &self.statements[self.position].reference;
        let Some(clause) = sql::unordered_limit(text) else { return Ok(false) };
        let mut statements = self.statements.to_vec();
        statements[self.position].reference.replace_range(clause, &format!("LIMIT {}", rows + 1));
        let (mut digest, position) = (Digest::default(), self.position);
        let count_rows = |at, chunk: &[u8]| {
            if at == position {
                digest.add(chunk, false);
            }
        };
        fetch(self.sampler, Role::Reference, &statements, count_rows).await?;
        Ok(digest.rows() > rows)
    }

    async fn first_table(
        &mut self,
        role: Role,
        (digest, start): (Digest, Vec<u8>),
    ) -> Result<Table, Error> {
        if start.len() > KEPT_BYTES {
            return self.table(role).await;
        }
        let mut file = NamedTempFile::new()?;
        file.write_all(&start)?;
        Ok(Table::open(file, digest)?)
    }

    async fn table(&mut self, role: Role) -> Result<Table, Error> {
        let (mut file, mut written) = (BufWriter::new(NamedTempFile::new()?), Ok(()));
        let (mut digest, position) = (Digest::default(), self.position);
        let ordered = is_ordered(&self.statements[position]);
        let store = |at, chunk: &[u8]| {
            if at == position && written.is_ok() {
                digest.add(chunk, ordered);
                written = file.write_all(chunk);
            }
        };
        fetch(self.sampler, role, self.statements, store).await?;
        written?;
        Ok(Table::open(file.into_inner().map_err(io::Error::from)?, digest)?)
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
    let (id, limit) = (sampler.planned.query_id("result"), sampler.planned.prewarm_limit());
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
