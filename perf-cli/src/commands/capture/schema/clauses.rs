//! A CREATE statement, cut into its clauses.

use perf_runtime::internal::sql::{self, Object, Token, TokenKind};

use crate::commands::capture::syntax::{self, is_at};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Table,
    View,
    MaterializedView,
    Dictionary,
}

pub struct Create<'t, 'a> {
    pub kind: Kind,
    pub object: Object,
    /// `OR REPLACE` or `IF NOT EXISTS` decides what becomes of an earlier object of its name.
    pub replaces: bool,
    pub yields: bool,
    /// Each starts with its keyword, or with the bracket of the columns.
    pub clauses: Vec<&'t [Token<'a>]>,
}

impl Kind {
    pub fn keywords(self) -> &'static str {
        match self {
            Kind::Table => "TABLE",
            Kind::View => "VIEW",
            Kind::MaterializedView => "MATERIALIZED VIEW",
            Kind::Dictionary => "DICTIONARY",
        }
    }
}

impl<'t, 'a> Create<'t, 'a> {
    pub fn read(tokens: &'t [Token<'a>], database: &str) -> Option<Create<'t, 'a>> {
        let mut at = sql::Cursor { rest: tokens, database };
        let replaces = at.eat_any(&["CREATE OR REPLACE", "REPLACE"]);
        (replaces || at.eat_any(&["CREATE", "ATTACH"])).then_some(())?;
        let kinds = [Kind::Table, Kind::View, Kind::MaterializedView, Kind::Dictionary];
        let kind = kinds.into_iter().find(|kind| at.eat(kind.keywords()))?;
        let yields = at.eat("IF NOT EXISTS");
        let rest = &tokens[tokens.len() - at.rest.len()..];
        let (object, length) = syntax::table(rest, database)?;
        Some(Create { kind, object, replaces, yields, clauses: clauses(&rest[length..]) })
    }

    pub fn clause(&self, keyword: &str) -> Option<&'t [Token<'a>]> {
        self.clauses.iter().copied().find(|clause| clause[0].is(keyword))
    }

    /// The name of the engine, and its arguments.
    pub fn engine(&self) -> Option<(String, Vec<&'t [Token<'a>]>)> {
        let clause = self.clause("ENGINE")?;
        let (name, rest) = clause[1 + usize::from(is_at(clause, 1, "="))..].split_first()?;
        Some((syntax::name(name)?, syntax::arguments(rest)))
    }

    /// The table that a materialized view fills.
    pub fn target(&self, database: &str) -> Option<Object> {
        Some(syntax::table(&self.clause("TO")?[1..], database)?.0)
    }

    pub fn select(&self) -> Option<&'t [Token<'a>]> {
        self.clauses.last().copied().filter(|clause| is_select(clause))
    }
}

pub fn is_select(clause: &[Token<'_>]) -> bool {
    is_at(clause, 0, "AS") && ["SELECT", "WITH", "FROM", "("].iter().any(|it| is_at(clause, 1, it))
}

fn clauses<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    /// The columns can follow only these clauses.
    const OF_THE_HEAD: [&str; 5] = ["UUID", "FROM", "REFRESH", "APPEND", "TO"];
    const OTHERS: [&str; 13] = [
        "ENGINE", "TTL", "AS", "POPULATE", "EMPTY", "CLONE", "DEFINER", "SQL", "SOURCE",
        "LIFETIME", "LAYOUT", "RANGE", "SETTINGS",
    ];
    let (mut starts, mut is_in_head) = (Vec::new(), true);
    for (at, (depth, token)) in sql::with_depth(tokens.iter().copied()).enumerate() {
        let is_head = is_in_head && token.is_any(&OF_THE_HEAD) && is_keyword(tokens, at);
        let is_start = is_head
            || is_in_head && token.is("(")
            || token.is_any(&OTHERS) && is_keyword(tokens, at)
            || token.is_any(&["ORDER", "PARTITION", "SAMPLE"]) && is_at(tokens, at + 1, "BY")
            || token.is("PRIMARY") && is_at(tokens, at + 1, "KEY")
            || token.is("SETTINGS") && is_at(tokens, at + 2, "=")
            || is_comment(&tokens[at..])
            || is_select(&tokens[at..]);
        if depth > 0 || !is_start {
            continue;
        }
        starts.push(at);
        // A refreshable view has settings of its own before its target.
        is_in_head = is_head || is_in_head && token.is("SETTINGS");
        if is_select(&tokens[at..]) {
            break;
        }
    }
    cut_at(tokens, &starts)
}

pub fn is_comment(tokens: &[Token<'_>]) -> bool {
    is_at(tokens, 0, "COMMENT") && tokens.get(1).is_some_and(|it| it.kind == TokenKind::String)
}

/// A column may be called `ttl` or `source`, but then something before it needs an operand.
pub fn is_keyword(tokens: &[Token<'_>], at: usize) -> bool {
    const BEFORE_AN_OPERAND: [&str; 9] =
        ["DEFAULT", "MATERIALIZED", "ALIAS", "EXPRESSION", "TTL", "KEY", "AFTER", "SET", "*"];
    at == 0 || !tokens[at - 1].needs_operand() && !tokens[at - 1].is_any(&BEFORE_AN_OPERAND)
}

/// The runs of tokens from each start to the next.
pub fn cut_at<'t, 'a>(tokens: &'t [Token<'a>], starts: &[usize]) -> Vec<&'t [Token<'a>]> {
    let ends = starts.iter().skip(1).copied().chain([tokens.len()]);
    starts.iter().zip(ends).map(|(&start, end)| &tokens[start..end]).collect()
}
