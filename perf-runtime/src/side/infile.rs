//! `INSERT … FROM INFILE`, which a server leaves to its client.

use std::fs::File;
use std::io::{self, BufRead, BufReader};

use crate::sql;

/// One INSERT carries about this much of the file, which bounds the memory on both ends.
const PIECE_BYTES: usize = 32 << 20;

/// INSERTs that carry the file's rows inline, and so suit every protocol.
pub(super) struct Inserts {
    /// The statement without its file, and the line of names if there is one.
    head: String,
    rows: BufReader<File>,
}

impl Inserts {
    /// Only tab-separated text can be cut between any two lines.
    pub fn of(statement: &str) -> Option<io::Result<Inserts>> {
        let file = sql::infile(statement)?;
        let format = sql::format_clause(statement)?;
        let has_names = format.is_any(&["TSVWithNames", "TabSeparatedWithNames"]);
        if !has_names && !format.is_any(&["TSV", "TabSeparated"]) {
            return None;
        }
        let from = sql::code(&statement[..file.offset]).filter(|it| it.is("FROM")).last()?;
        let (table, clauses) = (&statement[..from.offset], &statement[file.end()..format.end()]);
        let mut head = format!("{table}{clauses}\n");
        Some(File::open(sql::unquoted(file.text)).map(BufReader::new).and_then(|mut rows| {
            if has_names {
                rows.read_line(&mut head)?;
            }
            Ok(Inserts { head, rows })
        }))
    }

    pub fn next(&mut self) -> io::Result<Option<String>> {
        let mut insert = self.head.clone();
        while insert.len() < PIECE_BYTES && self.rows.read_line(&mut insert)? > 0 {}
        Ok((insert.len() > self.head.len()).then_some(insert))
    }
}
