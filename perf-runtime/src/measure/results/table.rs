//! A statement's result: a digest of it as it streams past, or all of it in a temporary file.

use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader};

use itertools::Itertools;
use tempfile::NamedTempFile;

use super::key::Key;
use super::types::Type;
use crate::sql;

/// A result starts with a line of names and a line of types.
const HEADER_LINES: u64 = 2;

/// Equal digests mean equal types and rows, byte for byte.
#[derive(Default)]
pub struct Digest {
    lines: u64,
    line: DefaultHasher,
    sum: u64,
}

impl Digest {
    pub fn add(&mut self, chunk: &[u8], ordered: bool) {
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            self.line.write(piece);
            if piece.ends_with(b"\n") {
                let mut line = std::mem::take(&mut self.line);
                line.write_u64(if ordered { self.lines } else { self.lines.min(HEADER_LINES) });
                // Releases name an expression's column differently, so the names do not count.
                self.sum = self.sum.wrapping_add(if self.lines == 0 { 0 } else { line.finish() });
                self.lines += 1;
            }
        }
    }

    pub fn rows(&self) -> u64 {
        self.lines.saturating_sub(HEADER_LINES)
    }

    pub fn matches(&self, other: &Digest) -> bool {
        (self.lines, self.sum) == (other.lines, other.sum)
    }
}

pub struct Table {
    pub names: Vec<String>,
    pub types: Vec<String>,
    pub rows: u64,
    /// A hash of each column's values, in any order.
    pub column_digests: Vec<u64>,
    pub digest: Digest,
    file: NamedTempFile,
}

/// A column's position, and the type to compare it by.
pub type Column = (usize, Type);

impl Table {
    /// Takes a file of TabSeparatedWithNamesAndTypes, or an empty one.
    pub fn open(file: NamedTempFile, digest: Digest) -> io::Result<Table> {
        let mut lines = BufReader::new(file.reopen()?).split(b'\n');
        let mut header = || -> io::Result<Vec<String>> {
            let Some(line) = lines.next().transpose()? else { return Ok(Vec::new()) };
            Ok(cells(&line).map(|cell| sql::unescaped(cell, None)).collect())
        };
        let (names, types) = (header()?, header()?);
        let (mut rows, mut column_digests) = (0, vec![0_u64; types.len()]);
        for line in lines {
            for (digest, cell) in column_digests.iter_mut().zip(cells(&line?)) {
                let mut hasher = DefaultHasher::new();
                hasher.write(cell);
                *digest = digest.wrapping_add(hasher.finish());
            }
            rows += 1;
        }
        Ok(Table { names, types, rows, column_digests, digest, file })
    }

    /// A key for each row, in order, made of these columns.
    pub fn keys(&self, columns: &[Column]) -> io::Result<impl Iterator<Item = io::Result<Key>>> {
        Ok((0..).zip(self.lines()?).map(move |(row, line)| {
            let line = line?;
            let cells = cells(&line).collect_vec();
            // The empty line before totals has no cells.
            let cell = |at: usize| cells.get(at).copied().unwrap_or_default();
            Ok(Key::of(row, columns.iter().map(|(at, kind)| (kind, cell(*at)))))
        }))
    }

    /// One row's values, escaped as TabSeparated has them.
    pub fn row(&self, row: u64) -> io::Result<Vec<Vec<u8>>> {
        let line = self.lines()?.nth(row as usize).transpose()?.unwrap_or_default();
        Ok(cells(&line).map(<[u8]>::to_vec).pad_using(self.names.len(), |_| Vec::new()).collect())
    }

    fn lines(&self) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>> + use<>> {
        Ok(BufReader::new(self.file.reopen()?).split(b'\n').skip(HEADER_LINES as usize))
    }
}

fn cells(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|&byte| byte == b'\t')
}
