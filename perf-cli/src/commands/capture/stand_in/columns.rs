//! Describes a column to the generator: from its statistics if it has any, and otherwise from its
//! type, its name, the table's keys and what the queries do with it.

use std::collections::BTreeSet;

use itertools::Itertools;
use perf_runtime::internal::dataset::DataType;
use perf_runtime::internal::dataset::generator::{Column, Draw, Values};
use perf_runtime::internal::sql;

use super::candidates::timestamp;
use super::statistics::{ColumnStatistics, Statistics};
use crate::commands::capture::analysis::{Expression, Field, Step, Table};

const DAY: i64 = 86_400;
/// The number of distinct values of a status, a country and the like.
const FEW: u64 = 10;
const URL: &str = "concat('https://site', toString({} % 20), '.test/section', toString({} % 50), \
                   '/page', toString({}), '?source=s', toString({} % 7))";

/// What is known of one column.
pub struct Evidence<'a> {
    pub name: &'a str,
    pub table: &'a Table,
    pub rows: u64,
    pub now: i64,
    pub statistics: Option<&'a Statistics>,
    /// The fields that queries read of it, each with the function that takes it.
    pub uses: Vec<&'a (Field, String)>,
    pub conditions: Vec<(&'a Field, &'a Expression)>,
}

impl Evidence<'_> {
    /// Describes the part of the column at `path`. A type such as a polygon has no description.
    pub fn describe(&self, stream: &str, path: &[Step], data_type: &str) -> Option<Column> {
        let parsed = DataType::of(data_type);
        let part = |step: Step, data_type: &str| {
            self.describe(&format!("{stream} {step:?}"), &[path, &[step]].concat(), data_type)
        };
        let keyed =
            |key: String, data_type: &str| Some((key.clone(), part(Step::Key(key), data_type)?));
        let length = self.measured(path).map(|it| it.length.round() as u64);
        let values = match (parsed.family, &parsed.arguments[..]) {
            ("Array", [element]) => {
                // The arrays of one `Nested` column have the same length.
                let nested = self.name.split_once('.').filter(|_| path.is_empty());
                let stream = format!("length of {}", nested.map_or(stream, |(name, _)| name));
                let lengths = 2 * length.unwrap_or(2).clamp(1, 100) - 1;
                let length =
                    Column::new(&stream, "UInt8", Values::Integers { from: 1, step: 1 }, lengths);
                Values::Array {
                    length: length.into(),
                    element: part(Step::Element, element)?.into(),
                }
            }
            ("Map", [key, value]) => {
                let mut keys: BTreeSet<_> =
                    self.paths_below(path).map(|(keys, _)| keys[0].clone()).collect();
                let is_free =
                    DataType::of(key).is_string() || DataType::of(key).integer_bits().is_some();
                let more = length.unwrap_or(3).min(50).saturating_sub(keys.len() as u64);
                keys.extend((0..more).filter(|_| is_free).map(|number| number.to_string()));
                Values::Map(keys.into_iter().map(|key| keyed(key, value)).collect::<Option<_>>()?)
            }
            ("Tuple", _) => {
                let elements =
                    parsed.elements().into_iter().map(|(name, it)| part(Step::Key(name), it));
                Values::Tuple(elements.collect::<Option<_>>()?)
            }
            ("AggregateFunction", arguments) => {
                // A version may come before the function.
                let mut arguments = arguments.iter().skip_while(|it| it.parse::<u32>().is_ok());
                let function = (*arguments.next()?).to_owned();
                let arguments =
                    arguments.enumerate().map(|(at, it)| part(Step::Key(at.to_string()), it));
                Values::State { function, arguments: arguments.collect::<Option<_>>()? }
            }
            ("JSON", _) => self.json(stream, path, &parsed),
            ("String", _) if self.paths_below(path).next().is_some() => {
                self.json(stream, path, &parsed)
            }
            ("Dynamic", _) => return self.scalar(stream, path, "String"),
            ("Variant", [first, ..]) => return self.describe(stream, path, first),
            _ => return self.scalar(stream, path, data_type),
        };
        Some(Column::new(stream, data_type, values, 1))
    }

    /// The statistics of the whole column, or of a part that a query names.
    pub fn measured(&self, path: &[Step]) -> Option<&ColumnStatistics> {
        let columns = &self.statistics?.columns;
        match path {
            [] => columns.get(&sql::identifier(self.name)),
            _ => self
                .uses
                .iter()
                .filter(|it| it.0.path == path)
                .find_map(|it| columns.get(&it.0.sql)),
        }
    }

    /// The keys that queries read below `path`, each with its field.
    fn paths_below<'a>(
        &'a self,
        path: &'a [Step],
    ) -> impl Iterator<Item = (Vec<String>, &'a Field)> {
        self.uses.iter().filter_map(move |(field, _)| {
            let keys = field.path.strip_prefix(path)?.iter().map_while(|step| match step {
                Step::Key(key) => Some(key.clone()),
                Step::Element => None,
            });
            Some((keys.collect_vec(), field)).filter(|(keys, _)| !keys.is_empty())
        })
    }

    /// An object with the paths that the type declares, and those that queries read.
    fn json(&self, stream: &str, path: &[Step], data_type: &DataType) -> Values {
        let declared = data_type.elements().into_iter();
        let declared =
            declared.filter(|(name, it)| name != "SKIP" && it.starts_with(char::is_uppercase));
        let declared =
            declared.map(|(name, it)| (name.split('.').map(str::to_owned).collect_vec(), it));
        let read = self.paths_below(path).filter(|(_, field)| field.array.is_none());
        let read = read.map(|(keys, field)| (keys, &*field.data_type));
        let typed_first =
            declared.chain(read).sorted_by_key(|(_, data_type)| *data_type == "Dynamic");
        let member = |(keys, data_type): (Vec<String>, &str)| {
            let path =
                path.iter().cloned().chain(keys.iter().cloned().map(Step::Key)).collect_vec();
            let is_number =
                self.constants(&path, &[]).next().is_some_and(|it| it.parse::<f64>().is_ok());
            let data_type = if data_type == "Dynamic" && is_number { "Int64" } else { data_type };
            let name = keys.join(".");
            Some((name.clone(), self.describe(&format!("{stream} {name}"), &path, data_type)?))
        };
        Values::Json(typed_first.unique_by(|(keys, _)| keys.clone()).filter_map(member).collect())
    }

    fn scalar(&self, stream: &str, path: &[Step], data_type: &str) -> Option<Column> {
        let (parsed, measured) = (DataType::of(data_type), self.measured(path));
        let mut distinct = measured
            .map_or_else(|| self.likely_distinct(path, data_type), |it| it.distinct(self.rows));
        let is_key = path.is_empty() && self.table.sorting_key.iter().any(|name| name == self.name);
        let is_unique = distinct > self.rows / 2 && (is_key || is_identifier(self.name));
        let values = match parsed.family {
            _ if parsed.is_time() => {
                let range = measured.map(|it| (it.range.0 as i64, it.range.1 as i64));
                let (from, to) =
                    range.filter(|(from, _)| *from > 0).unwrap_or_else(|| self.period(path));
                let is_cut_short = self.statistics.is_some_and(Statistics::may_lack_the_end);
                let to = if is_cut_short { to.max(self.period(path).1) } else { to };
                distinct = self.rows;
                Values::Times { from, to }
            }
            _ if parsed.is_string() => self.text(path, &parsed, distinct),
            _ if parsed.is_fraction() => {
                let (from, to) = self.range(path, 1_000, decimal_limit(&parsed));
                Values::Fractions { from, step: (to - from) / distinct as f64 }
            }
            "Enum8" | "Enum16" => {
                let names = parsed.arguments.iter().filter_map(|it| sql::code(it).next());
                distinct = parsed.arguments.len() as u64;
                Values::List(names.map(|name| name.text.to_owned()).collect())
            }
            "Bool" => Values::List(vec!["false".into(), "true".into()]),
            "UUID" => Values::Sql("reinterpretAsUUID(sipHash128({}))".into()),
            "IPv4" => Values::Sql("toIPv4(intHash32({}))".into()),
            "IPv6" => Values::Sql("IPv6NumToString(sipHash128({}))".into()),
            "Point" => Values::Sql("({} % 360 - 180, {} % 179 - 89)".into()),
            _ => {
                let limit = 2_f64.powi(parsed.integer_bits()?.min(64) as i32);
                let (from, to) = self.range(path, distinct, limit);
                distinct = distinct.min((to - from) as u64).max(1);
                match ((to - from) / distinct as f64) as u64 {
                    // Even steps would compress far better than real hashes.
                    step if step > 1_000_000 && to > 1e9 => {
                        Values::Hashes { bits: to.log2() as u32 }
                    }
                    step => Values::Integers { from: from as i128, step: step.max(1) },
                }
            }
        };
        let mut column = Column::new(stream, data_type, values, distinct);
        column.draw = match measured {
            _ if is_unique || parsed.is_time() => Draw::Ascending,
            Some(measured) => Draw::Random { skew: skew(distinct, measured.top_share) },
            None => Draw::Random { skew: distinct.ilog2().saturating_sub(1).min(3) },
        };
        if let Some(measured) = measured.filter(|_| !is_unique) {
            let blank = if parsed.is_string() { "''" } else { "0" };
            // A blank that is no more frequent than other values is one of them.
            let least = if parsed.is_string() { 0.0 } else { 2.0 / distinct as f64 };
            let blanks = measured.blank_share * (1.0 - measured.null_share);
            let shares = [("NULL", measured.null_share, 0.0), (blank, blanks, least)];
            let shares = shares.into_iter().filter(|(_, share, least)| share > least);
            column.shares.extend(shares.map(|(value, share, _)| (value.to_owned(), share)));
        }
        Some(column)
    }

    fn likely_distinct(&self, path: &[Step], data_type: &str) -> u64 {
        let (parsed, Table { sorting_key, partition_key, .. }) =
            (DataType::of(data_type), self.table);
        let is_in = |key: &[String]| path.is_empty() && key.iter().any(|name| name == self.name);
        let is_compared = self.constants(path, &["equals", "in"]).next().is_some();
        let is_identifier = path.is_empty() && is_identifier(self.name) || parsed.family == "UUID";
        let is_sole_key = sorting_key.len() == 1 && is_in(sorting_key);
        let distinct = if ["is_", "has_"].iter().any(|start| self.name.starts_with(start)) {
            2
        } else if data_type.contains("LowCardinality")
            || parsed.text.ends_with("Int8")
            || is_in(partition_key)
        {
            FEW
        } else if is_identifier && (is_sole_key || self.name == "id") {
            self.rows
        } else if is_in(sorting_key.get(..1).unwrap_or_default()) && sorting_key.len() > 1 {
            // A sorting key starts with its coarsest column.
            self.rows.isqrt()
        } else if !is_identifier && (is_compared || !path.is_empty() && parsed.is_string()) {
            FEW
        } else if is_identifier || parsed.is_string() {
            self.rows / 10
        } else {
            1_000
        };
        distinct.max(2)
    }

    /// Text in the form that the functions which read it expect.
    fn text(&self, path: &[Step], data_type: &DataType, distinct: u64) -> Values {
        let is_read_by = |starts: &[&str]| {
            let mut functions = self.uses.iter().filter(|it| it.0.path == path).map(|it| &it.1);
            functions.any(|function| starts.iter().any(|start| function.starts_with(start)))
        };
        let length = self.measured(path).map_or(16, |it| it.length.round() as u64);
        // The rank must fit, or values would repeat.
        let length = length.clamp(u64::from(distinct.ilog2() / 8 + 1) * 2, 10_000);
        if let Some(length) = data_type.arguments.first().and_then(|it| it.parse().ok()) {
            Values::Text { length }
        } else if is_read_by(&["toInt", "toUInt", "toFloat", "toDecimal"]) {
            Values::Integers { from: 0, step: 1 }
        } else if is_read_by(&["toDate", "parseDateTime"]) {
            Values::Sql(format!("toDateTime({} - {{}} * 7919 % {}, 'UTC')", self.now, 30 * DAY))
        } else if is_read_by(&["toUUID"]) {
            Values::Sql("reinterpretAsUUID(sipHash128({}))".into())
        } else if is_read_by(&["toIPv", "IPv4String", "IPv6String", "isIPAddress"]) {
            Values::Sql("toIPv4(intHash32({}))".into())
        } else if is_read_by(&[
            "domain",
            "path",
            "extractURL",
            "cutQuery",
            "cutURL",
            "cutToFirst",
            "queryString",
            "protocol",
            "topLevelDomain",
            "netloc",
        ]) {
            Values::Sql(URL.into())
        } else {
            Values::Text { length }
        }
    }

    /// The numbers that a column spans. Without statistics, a query's bound lies in the middle.
    fn range(&self, path: &[Step], least_end: u64, limit: f64) -> (f64, f64) {
        let bounds =
            self.constants(path, &["less", "greater"]).filter_map(|it| it.parse::<f64>().ok());
        let guess = (0.0, bounds.fold(least_end as f64, |end, bound| end.max(2.0 * bound)));
        let (from, to) = self.measured(path).map_or(guess, |it| it.range);
        (from.clamp(-limit, limit), to.clamp(from.min(limit), limit))
    }

    /// The last 30 days, and as many more as hold the times that queries name.
    fn period(&self, path: &[Step]) -> (i64, i64) {
        let times = self.constants(path, &[]).filter_map(timestamp);
        let times = times.filter(|time| (DAY..=self.now).contains(time)).collect_vec();
        // Queries on an archive, or on days long gone, name no recent time.
        let latest = times.iter().max().filter(|latest| **latest < self.now - 365 * DAY);
        let to = latest.map_or(self.now, |latest| latest + 30 * DAY);
        let earliest = times.iter().filter(|time| **time > to - 3 * 365 * DAY).min();
        (earliest.map_or(to, |time| time - 7 * DAY).min(to - 30 * DAY), to)
    }

    /// The literals in conditions on `path`. If `functions` are given, the condition's function must
    /// start with one, and take the field itself.
    fn constants(&self, path: &[Step], functions: &[&str]) -> impl Iterator<Item = &str> {
        let applies = |condition: &Expression| {
            functions.is_empty()
                || functions.iter().any(|it| condition.function().starts_with(it))
                    && condition.takes_field()
        };
        let conditions =
            self.conditions.iter().filter(move |(field, it)| field.path == path && applies(it));
        conditions.flat_map(|(_, it)| it.constants()).flat_map(|it| &it.texts).map(String::as_str)
    }
}

/// Whether the name is that of a column whose values each belong to few rows.
pub fn is_identifier(name: &str) -> bool {
    let last_word = name.rsplit('_').next().unwrap_or(name).to_ascii_lowercase();
    ["id", "uuid", "key", "hash", "email", "token"].contains(&&*last_word)
        || name.ends_with("Id")
        || name.ends_with("ID")
}

/// The greatest skew at which the most frequent value has no more than its measured share.
fn skew(distinct: u64, top_share: f64) -> u32 {
    let share =
        |skew: u32| (2_f64.powi(skew as i32 + 1) - 1.0) / f64::from(skew + 1) / distinct as f64;
    (0..=distinct.ilog2()).take_while(|skew| share(*skew) <= top_share).last().unwrap_or(0)
}

/// A bound on what a `Decimal(precision, scale)` holds.
fn decimal_limit(data_type: &DataType) -> f64 {
    match data_type.arguments.iter().filter_map(|it| it.parse::<i32>().ok()).collect_tuple() {
        Some((precision, scale)) => 10_f64.powi(precision - scale) * 0.9,
        None => 1e30,
    }
}
