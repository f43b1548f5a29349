//! The digest of a result that `perf.py` prints. It ignores the order of rows, and rounds floats.

use std::hash::{DefaultHasher, Hash, Hasher};

use tokio::sync::Notify;

use super::fetch;
use super::types::{Piece, Type};
use crate::measure::sampler::Sampler;
use crate::outcome::ResultDigest;
use crate::plan::{Body, Role, Statement};
use crate::sql;

/// A statement with a larger result has no digest.
const MAX_ROWS: u64 = 200_000;

/// Runs a reading query once more on each side that was timed. A failure is only noted.
pub async fn digest(sampler: &mut Sampler<'_>) {
    let query = sampler.planned.query();
    let Body::Sql(statements) = &query.body else { return };
    if query.writes() {
        return;
    }
    let statements: Vec<Statement> =
        statements.iter().map(|statement| statement.each_ref().map(|sql| with_rows(sql))).collect();
    for role in Role::BOTH {
        if sampler.outcome.sides[role].time.is_some() {
            sampler.outcome.sides[role].digest = digest_on(sampler, role, &statements).await;
        }
    }
}

/// The rows of a `FORMAT Null` query may be far too many to send, so the server sums them up.
fn with_rows(statement: &str) -> String {
    let is_null = sql::format_clause(statement).is_some_and(|format| format.names("Null"));
    let Some(select) = sql::select_of(statement).filter(|_| is_null) else {
        return statement.to_owned();
    };
    let end = sql::code(&select).filter(|token| !token.is(";")).last().map_or(0, |it| it.end());
    format!("SELECT count(), sum(cityHash64(toString(tuple(*)))) FROM ({})", &select[..end])
}

async fn digest_on(
    sampler: &mut Sampler<'_>,
    role: Role,
    statements: &[Statement],
) -> Option<Result<ResultDigest, String>> {
    let mut results: Vec<_> = statements.iter().map(|_| Rows::default()).collect();
    let too_large = Notify::new();
    let add = |at: usize, chunk: &[u8]| {
        results[at].add(at, chunk);
        if results[at].count > MAX_ROWS {
            too_large.notify_one();
        }
    };
    let fetched = tokio::select! {
        fetched = fetch(sampler, role, statements, add) => fetched,
        () = too_large.notified() => Ok(()),
    };
    if results.iter().any(|rows| rows.count > MAX_ROWS) {
        // This kills the query, which would otherwise go on beside the next one.
        _ = sampler.sessions.get_mut(role).ready().await;
        return None;
    }
    let digest = ResultDigest {
        rows: results.iter().map(|rows| rows.count).sum(),
        hash: results.iter().fold(0, |sum, rows| sum.wrapping_add(rows.sum)),
    };
    Some(fetched.map(|()| digest).map_err(|fault| fault.error.to_string()))
}

/// Reads TabSeparatedWithNamesAndTypes.
#[derive(Default)]
struct Rows {
    line: Vec<u8>,
    has_names: bool,
    types: Option<Vec<Type>>,
    count: u64,
    sum: u64,
}

impl Rows {
    fn add(&mut self, statement: usize, chunk: &[u8]) {
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(piece);
            if self.line.pop_if(|byte| *byte == b'\n').is_some() {
                self.end_line(statement);
                self.line.clear();
            }
        }
    }

    fn end_line(&mut self, statement: usize) {
        let cells = self.line.split(|&byte| byte == b'\t');
        let Some(types) = &self.types else {
            let types = cells.map(|name| Type::parse(&sql::unescaped(name, None)));
            self.types = self.has_names.then(|| types.collect());
            self.has_names = true;
            return;
        };
        let mut hasher = DefaultHasher::new();
        statement.hash(&mut hasher);
        for (kind, cell) in types.iter().zip(cells) {
            kind.split(cell, &mut |piece| match piece {
                Piece::Text(text) => text.hash(&mut hasher),
                Piece::Float64(float) => format!("{float:.5e}").hash(&mut hasher),
                Piece::Float32(float) | Piece::RoughFloat(float) => {
                    format!("{float:.5e}").hash(&mut hasher);
                }
            });
        }
        self.count += 1;
        self.sum = self.sum.wrapping_add(hasher.finish());
    }
}
