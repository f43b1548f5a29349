//! Finds where an INSERT's rows come from.

use itertools::Itertools;

use super::lexer::{Token, TokenKind, code, with_depth};

/// Offsets are in bytes from the start of the text.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Insert<'a> {
    /// The first clause after the table and its columns. `FROM INFILE` may be put here.
    pub clauses_at: usize,
    pub select_at: Option<usize>,
    /// The name and the opening bracket of `input(`, through which a SELECT reads the client's rows.
    pub input: Option<[Token<'a>; 2]>,
    pub data: Option<InlineData<'a>>,
}

/// The rows that follow VALUES or FORMAT. There may be none, if the client is to send them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InlineData<'a> {
    /// The word VALUES or FORMAT.
    pub keyword: Token<'a>,
    /// The name of the format, or the word VALUES again.
    pub format: Token<'a>,
    pub start: usize,
}

impl InlineData<'_> {
    /// Values follow the lexical rules of SQL. In other formats, quotes and `#` may mean nothing.
    pub fn is_values(&self) -> bool {
        self.format.names("Values")
    }
}

/// Reads a statement that starts with INSERT. The text may stop anywhere within its data.
pub fn insert(sql: &str) -> Option<Insert<'_>> {
    let mut tokens = code(sql).take_while(|token| !token.is(";"));
    tokens.next().filter(|first| first.is("INSERT")).map(|first| read_insert(sql, first, tokens))
}

/// The statement without its inline data.
pub fn without_data(sql: &str) -> &str {
    insert(sql).and_then(|insert| insert.data).map_or(sql, |data| &sql[..data.format.end()])
}

/// The string after an INSERT's `FROM INFILE`.
pub fn infile(sql: &str) -> Option<Token<'_>> {
    insert(sql).filter(|insert| insert.data.is_none() && insert.select_at.is_none())?;
    let mut tokens = code(sql).tuple_windows();
    let (.., file) = tokens.find(|(from, infile, _)| from.is("FROM") && infile.is("INFILE"))?;
    Some(file).filter(|file| file.kind == TokenKind::String && file.text.starts_with('\''))
}

/// Whether this is an INSERT whose data is still to come.
pub fn awaits_data(sql: &str) -> bool {
    insert(sql)
        .and_then(|insert| insert.data)
        .is_some_and(|data| sql[data.start..].trim().is_empty())
}

/// Takes no token beyond the name of the format, since what follows may not be SQL.
pub(super) fn read_insert<'a>(
    sql: &'a str,
    first: Token<'a>,
    rest: impl Iterator<Item = Token<'a>>,
) -> Insert<'a> {
    let mut tokens = with_depth(rest);
    let (mut insert, mut clauses_at) = (Insert::default(), None);
    let (mut previous, mut expects_name) = (first, false);
    while let Some((depth, token)) = tokens.next() {
        let is_keyword = depth == 0 && !expects_name;
        let is_select = token.is_any(&["SELECT", "WITH"]);
        if is_select && (is_keyword || depth == 1 && previous.is("(")) {
            insert.select_at.get_or_insert(if depth == 0 { token.offset } else { previous.offset });
        }
        if is_keyword && (is_select || token.is_any(&["SETTINGS", "VALUES", "FORMAT"])) {
            clauses_at.get_or_insert(token.offset);
        }
        if insert.select_at.is_some() && previous.is("input") && token.is("(") {
            insert.input = Some([previous, token]);
        }
        if previous.is("FROM") && token.is("INFILE") && insert.select_at.is_none() {
            break;
        }
        if is_keyword && token.is("VALUES") && insert.select_at.is_none() {
            insert.data = Some(InlineData { keyword: token, format: token, start: token.end() });
            break;
        }
        if is_keyword
            && token.is("FORMAT")
            && (insert.select_at.is_none() || insert.input.is_some())
        {
            let name = tokens.next().filter(|(_, name)| name.name().is_some());
            insert.data = name.map(|(_, format)| InlineData {
                keyword: token,
                format,
                start: data_start(sql, format.end()),
            });
            break;
        }
        // A table or a column may have a keyword for its name.
        let is_name = previous.is_any(&[".", "INTO", "TABLE"]);
        let is_prefix = token.is_any(&["TABLE", "FUNCTION"]) && previous.is_any(&["INTO", "TABLE"]);
        expects_name = is_prefix || !is_name && token.needs_operand();
        previous = token;
    }
    Insert { clauses_at: clauses_at.unwrap_or(previous.end()), ..insert }
}

/// The server skips blanks, and then at most one line break.
fn data_start(sql: &str, format_end: usize) -> usize {
    let data = sql[format_end..].trim_start_matches([' ', '\t', '\x0c']);
    let data = data.strip_prefix('\r').unwrap_or(data);
    sql.len() - data.strip_prefix('\n').unwrap_or(data).len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_starts_at_the_bar() {
        for marked in [
            "INSERT INTO t (format) FORMAT CSV \r\n|\n'; a",
            "INSERT INTO db.values SETTINGS a = 1 VALUES| (1)",
            "INSERT INTO t SELECT format('{}', 1) FROM values(1)",
            "INSERT INTO t FROM INFILE 'x' FORMAT CSV",
            "INSERT INTO db.table VALUES| (1)",
            "INSERT INTO TABLE case FORMAT Values |(1)",
            "INSERT INTO TABLE FUNCTION file('f') PARTITION BY format VALUES| (1)",
            "INSERT INTO t SELECT format x FROM input('format Int8') FORMAT CSV\n|'",
            "INSERT INTO t (SELECT 1) FORMAT Null",
            "INSERT INTO input (a) SELECT 1 FORMAT Null",
            "INSERT INTO t; VALUES (1)",
        ] {
            let sql = marked.replace('|', "");
            assert_eq!(
                insert(&sql).unwrap().data.map(|data| data.start),
                marked.find('|'),
                "{sql}"
            );
        }
    }
}
