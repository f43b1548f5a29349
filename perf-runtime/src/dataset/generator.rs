//! Turns a description of a table's columns into one `INSERT … SELECT … FROM numbers()`.
//!
//! Each row draws a *rank* below the column's number of distinct values, and the rank gives the
//! value. Columns with the same [`Values`] therefore join. Ranks come from hashes and integer
//! arithmetic alone, so every release makes the same rows.

use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::DataType;
use crate::sql::{identifier, literal};

/// The row's number, in the statement.
pub const ROW: &str = "_row";
/// A planted value is repeated after this many rows.
pub const PERIOD: u64 = 10_000;
/// Shares are whole numbers out of this.
const SHARE_SCALE: f64 = 1e7;

#[derive(Clone, Debug)]
pub struct Table {
    /// The name as SQL.
    pub name: String,
    pub rows: u64,
    pub seed: u64,
    pub columns: Vec<(String, Column)>,
}

/// A column, or a part of one such as an array's elements.
#[derive(Clone, Debug)]
pub struct Column {
    pub data_type: String,
    pub values: Values,
    pub distinct: u64,
    pub draw: Draw,
    /// Columns with different names here draw independently.
    pub stream: String,
    /// An SQL expression. Rows that agree on it agree on this column. The default is the row.
    pub depends_on: Option<String>,
    /// Each is an SQL value and the fraction of the rows that hold it.
    pub shares: Vec<(String, f64)>,
    /// Each is an SQL value and the first row that holds it, whatever was drawn.
    pub planted: Vec<(String, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Draw {
    /// A uniform rank is halved up to `skew` times. With as many halvings as the number of distinct
    /// values has bits, that is close to Zipf's law.
    Random { skew: u32 },
    /// Ranks grow with the row, and each has the same number of rows.
    Ascending,
}

#[derive(Clone, Debug)]
pub enum Values {
    Integers {
        from: i128,
        step: u64,
    },
    /// Integers that are spread over this many bits.
    Hashes {
        bits: u32,
    },
    Fractions {
        from: f64,
        step: f64,
    },
    /// Times between two Unix timestamps.
    Times {
        from: i64,
        to: i64,
    },
    Text {
        length: u64,
    },
    /// SQL values, the most frequent first.
    List(Vec<String>),
    /// An SQL expression in which `{}` stands for the rank.
    Sql(String),
    Array {
        length: Box<Column>,
        element: Box<Column>,
    },
    Tuple(Vec<Column>),
    Map(Vec<(String, Column)>),
    /// The text of a JSON object, by dotted path.
    Json(Vec<(String, Column)>),
    /// The state of an aggregate function after one row.
    State {
        function: String,
        arguments: Vec<Column>,
    },
}

impl Table {
    /// Each of `settings` is an assignment.
    pub fn insert(&self, settings: &[&str]) -> String {
        let names = self.columns.iter().map(|(name, _)| identifier(name)).join(", ");
        let keyword = if settings.is_empty() { "" } else { " SETTINGS " };
        format!(
            "INSERT INTO {} ({names}){keyword}{}\n{}",
            self.name,
            settings.join(", "),
            self.select()
        )
    }

    fn select(&self) -> String {
        let column = |(name, column): &(String, Column)| {
            format!("    {} AS {}", self.value(column, ROW, 0), identifier(name))
        };
        let columns = self.columns.iter().map(column).join(",\n");
        format!("SELECT\n{columns}\nFROM (SELECT number AS {ROW} FROM numbers({}))", self.rows)
    }

    /// The SQL of a column's value. `source` is what it draws from, and `depth` counts the arrays
    /// around it.
    pub fn value(&self, column: &Column, source: &str, depth: usize) -> String {
        let source = column.depends_on.as_deref().unwrap_or(source);
        let drawn = self.drawn(column, source, depth);
        let data_type = DataType::of(&column.data_type).text;
        let cast = |sql: &str| match data_type {
            _ if sql == "NULL" => sql.to_owned(),
            "String" if sql.starts_with('\'') => sql.to_owned(),
            _ => format!("CAST({sql} AS {data_type})"),
        };
        let drawn = if column.values.is_scalar() { cast(&drawn) } else { drawn };

        let period = if column.is_unique(self.rows) { u64::MAX } else { PERIOD };
        let row = if period < self.rows { format!("{ROW} % {period}") } else { ROW.to_owned() };
        let planted =
            column.planted.iter().map(|(value, row)| (value.clone(), row % period)).unique();
        let planted = planted.into_group_map().into_iter().sorted();
        let planted = planted.map(|(value, rows)| {
            format!("{row} IN ({}), {}", rows.iter().join(", "), cast(&value))
        });
        let (choice, mut below) = (self.hash(column, source, "share"), 0.0);
        let shares = column.shares.iter().map(|(value, share)| {
            below += (share * SHARE_SCALE).ceil();
            format!("{choice} % {SHARE_SCALE} < {below}, {}", cast(value))
        });
        match planted.chain(shares).join(", ") {
            cases if cases.is_empty() => drawn,
            cases => format!("multiIf({cases}, {drawn})"),
        }
    }

    fn drawn(&self, column: &Column, source: &str, depth: usize) -> String {
        let part = |part: &Column| self.value(part, source, depth);
        match &column.values {
            Values::Array { length, element } => {
                let index = format!("_index{depth}");
                let element = self.value(element, &format!("{source}, {index}"), depth + 1);
                format!("arrayMap({index} -> {element}, range({}))", part(length))
            }
            Values::Tuple(elements) => format!("tuple({})", elements.iter().map(part).join(", ")),
            Values::Map(entries) => {
                let entry =
                    |(key, value): &(String, _)| format!("{}, {}", literal(key), part(value));
                format!("map({})", entries.iter().map(entry).join(", "))
            }
            Values::Json(paths) => {
                let text = |(path, value): &(String, Column)| {
                    // Whether `toJSONString` quotes a large integer depends on the release.
                    let data_type = DataType::of(&value.data_type);
                    let is_number = data_type.integer_bits().is_some() || data_type.is_fraction();
                    let print = if is_number { "toString" } else { "toJSONString" };
                    (path.clone(), format!("ifNull({print}({}), 'null')", part(value)))
                };
                json_object(paths.iter().map(text).collect())
            }
            Values::State { function, arguments } => {
                let (name, parameters) =
                    function.split_at(function.find('(').unwrap_or(function.len()));
                let state = literal(&format!("{name}State{parameters}"));
                let arguments =
                    arguments.iter().map(part).pad_using(1, |_| ROW.to_owned()).join(", ");
                format!("initializeAggregation({state}, {arguments})")
            }
            _ => {
                let rank = self.rank(column, source);
                let value = column.at_rank(&rank);
                // A long rank is written once, except around lambdas, which hide an alias.
                if depth > 0
                    || value.contains("->")
                    || rank == ROW
                    || value.matches(&rank).count() < 2
                {
                    return value;
                }
                let alias = format!("_rank{}", self.salt(column, &rank));
                value.replace(&rank, &alias).replacen(&alias, &format!("({rank} AS {alias})"), 1)
            }
        }
    }

    fn rank(&self, column: &Column, source: &str) -> String {
        let distinct = column.distinct.max(1);
        let uniform = format!("{} % {distinct}", self.hash(column, source, "rank"));
        match column.draw {
            Draw::Ascending if distinct >= self.rows => ROW.to_owned(),
            Draw::Ascending => format!("intDiv({ROW} * {distinct}, {})", self.rows),
            Draw::Random { skew: 0 } => format!("({uniform})"),
            Draw::Random { skew } => {
                let halvings = format!("{} % {}", self.hash(column, source, "skew"), skew + 1);
                format!("bitShiftRight({uniform}, {halvings})")
            }
        }
    }

    fn hash(&self, column: &Column, source: &str, purpose: &str) -> String {
        format!("cityHash64({source}, {})", self.salt(column, purpose))
    }

    fn salt(&self, column: &Column, purpose: &str) -> u32 {
        let digest = Sha256::digest(format!("{} {purpose} {}", self.seed, column.stream));
        u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
    }
}

impl Column {
    pub fn new(stream: &str, data_type: &str, values: Values, distinct: u64) -> Column {
        Column {
            data_type: data_type.to_owned(),
            values,
            distinct,
            draw: Draw::Random { skew: 0 },
            stream: stream.to_owned(),
            depends_on: None,
            shares: Vec::new(),
            planted: Vec::new(),
        }
    }

    /// Whether few of so many rows share a value.
    pub fn is_unique(&self, rows: u64) -> bool {
        self.draw == Draw::Ascending && self.distinct > rows / 2
    }

    /// The SQL of the value that a rank stands for. A column with parts has none.
    pub fn at_rank(&self, rank: &str) -> String {
        match &self.values {
            Values::Integers { from: 0, step: 1 } => rank.to_owned(),
            Values::Integers { from, step } => format!("{from} + {rank} * {step}"),
            Values::Hashes { bits } => {
                format!(
                    "bitShiftRight(intHash64(toUInt64({rank})), {})",
                    64_u32.saturating_sub(*bits)
                )
            }
            Values::Fractions { from, step } => format!("{from:?} + {rank} * {step:?}"),
            Values::Times { from, to } => {
                let step = (to.abs_diff(*from) * 1_000_000 / self.distinct.max(1)).max(1);
                let time = format!("toInt64({} + {rank} * {step})", from * 1_000_000);
                format!("fromUnixTimestamp64Micro({time}, 'UTC')")
            }
            Values::Text { length } => {
                // The rank comes first, so that short texts differ too.
                let filler =
                    format!("repeat(hex(intHash64(toUInt64({rank}))), {})", length / 12 + 1);
                format!("substring(lower(concat(hex({rank}), ' ', {filler})), 1, {length})")
            }
            Values::List(values) => {
                format!("[{}][{rank} % {} + 1]", values.join(", "), values.len())
            }
            Values::Sql(template) => template.replace("{}", &format!("toUInt64({rank})")),
            _ => "NULL".to_owned(),
        }
    }
}

impl Values {
    pub fn is_scalar(&self) -> bool {
        use Values::*;
        !matches!(self, Array { .. } | Tuple(_) | Map(_) | Json(_) | State { .. })
    }
}

/// Joins SQL texts, each under its dotted path, into the SQL of one JSON object.
fn json_object(paths: Vec<(String, String)>) -> String {
    let by_key = paths.into_iter().map(|(path, value)| match path.split_once('.') {
        Some((key, rest)) => (key.to_owned(), (rest.to_owned(), value)),
        None => (path, (String::new(), value)),
    });
    let members = by_key.into_group_map().into_iter().sorted().map(|(key, inner)| {
        let (leaves, deeper): (Vec<_>, Vec<_>) = inner.into_iter().partition(|it| it.0.is_empty());
        let value = if deeper.is_empty() { leaves[0].1.clone() } else { json_object(deeper) };
        format!("{}, {value}", literal(&format!("{}:", serde_json::Value::from(key))))
    });
    match members.into_iter().join(", ',', ") {
        members if members.is_empty() => "'{}'".to_owned(),
        members => format!("concat('{{', {members}, '}}')"),
    }
}
