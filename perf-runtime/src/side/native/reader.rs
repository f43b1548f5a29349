//! Turns the blocks of a result into TabSeparated.
//!
//! We write only plain types ourselves. For any other the server writes each row, with `formatRow`,
//! which takes a second run of the query, since only the first shows the types.

use std::mem;

use itertools::Itertools;

use super::codec::Codec;
use super::error::{Failure, needs_http};
use super::packets::{Column, Packets};
use super::{compression, text};
use crate::side::call::Sink;
use crate::sql::{self, TokenKind};

/// From this major release on, a server has `formatRow`.
pub const FORMATS_ROWS: u64 = 21;

/// The types whose text is the same in every release, and which klickhouse decodes.
const PLAIN_TYPES: [&str; 14] = [
    "Int8",
    "Int16",
    "Int32",
    "Int64",
    "UInt8",
    "UInt16",
    "UInt32",
    "UInt64",
    "Float32",
    "Float64",
    "String",
    "Array",
    "Nullable",
    "LowCardinality",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// We write every type that we can, and any other is an error.
    AnyType,
    /// This turns into `PassOver` if a column's type is not plain.
    PlainTypes,
    PassOver,
    /// The one column holds rows that the server has written.
    Formatted,
}

pub struct Reader<'a> {
    pub mode: Mode,
    sink: Sink<'a>,
    /// Whether the names and types of the columns are still to be written.
    wants_header: bool,
    /// These are known from the first block on, which has no rows.
    columns: Option<Vec<Column>>,
}

impl<'a> Reader<'a> {
    pub fn new(sink: Sink<'a>, mode: Mode, wants_header: bool) -> Reader<'a> {
        Reader { mode, sink, wants_header, columns: None }
    }

    /// Prepares for the result of [`formatted`].
    pub fn expect_formatted(&mut self) {
        (self.mode, self.columns) = (Mode::Formatted, None);
    }

    /// Totals and extremes are a `summary`, which an empty line sets apart.
    pub async fn read(
        &mut self,
        frames: &[u8],
        summary: bool,
        codec: &mut Codec,
        is_in_utc: bool,
    ) -> Result<(), Failure> {
        let Some(columns) = &self.columns else { return self.read_columns(frames).await };
        let block = codec.decode(&compression::to_lz4(frames)?).await?;
        let mut lines = Vec::from_iter(summary.then_some(b'\n'));
        let written = match self.mode {
            Mode::Formatted => text::concatenated(&block, &mut lines),
            _ => text::tab_separated(&block, columns, is_in_utc, &mut lines),
        };
        written.map_err(|kind| Failure::Statement(needs_http(&format!("reading {kind}"))))?;
        (self.sink)(&lines);
        Ok(())
    }

    async fn read_columns(&mut self, frames: &[u8]) -> Result<(), Failure> {
        let columns = Packets::new(&compression::decompress(frames)?[..]).columns().await?;
        if !columns.is_empty() && mem::take(&mut self.wants_header) {
            (self.sink)(&text::header(&columns));
        }
        if self.mode == Mode::PlainTypes && !columns.iter().all(|column| is_plain(&column.kind)) {
            self.mode = Mode::PassOver;
        }
        self.columns = Some(columns);
        Ok(())
    }
}

fn is_plain(kind: &str) -> bool {
    sql::code(kind).all(|token| token.is_any(&PLAIN_TYPES) || token.is_any(&["(", ")"]))
}

/// Wraps a SELECT so that each row is one string. Its last SETTINGS and FORMAT clauses move outside,
/// where alone some settings count, or are allowed.
pub fn formatted(select: &str) -> String {
    let tokens = sql::top_level(select).filter(|token| !token.is(";")).collect_vec();
    let end = tokens.last().map_or(0, |token| token.end());
    let last_branch = tokens.iter().rposition(|token| token.is("SELECT")).unwrap_or(0);
    let settings = tokens[last_branch..].iter().tuple_windows().find_map(|(word, name, sign)| {
        (word.is("SETTINGS") && name.kind == TokenKind::Word && sign.is("=")).then_some(word.offset)
    });
    let format = sql::format_range(select).map(|clause| clause.start);
    let (query, clauses) =
        select[..end].split_at(settings.into_iter().chain(format).min().unwrap_or(end));
    format!("SELECT formatRow('TabSeparated', *) FROM ({query}\n) {clauses}")
}
