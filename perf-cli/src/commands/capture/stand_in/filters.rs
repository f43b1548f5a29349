//! Makes the queries' filters find rows.
//!
//! A value that meets a condition first gets a share of its column's rows. Where a query's filters
//! and joins would still leave few rows, some rows are then planted that meet all of them.

use std::collections::BTreeMap;

use itertools::Itertools;
use perf_runtime::internal::dataset::DataType;
use perf_runtime::internal::dataset::generator::{Column, Draw, PERIOD, ROW, Values};
use perf_runtime::internal::side::Session;
use perf_runtime::internal::sql::{self, Object};

use super::statistics::Statistics;
use super::tables::Tables;
use super::{candidates, columns};
use crate::commands::capture::analysis::{self, Analysis, ColumnId, Expression, Field, Findings};

/// So many of a column's values are tried on a condition.
const TRIAL_ROWS: u64 = 4_096;
/// No more values of one `IN` list get a share.
const MOST_VALUES: usize = 20;
/// A query that can expect this many rows needs none planted.
const ENOUGH_ROWS: f64 = 200.0;

/// Conditions on one field that must hold together.
pub type Filter<'a> = Vec<(&'a Field, &'a Expression)>;

/// What meets a filter.
#[derive(Clone, Debug, Default)]
struct Solution {
    /// The share of the generated values that do.
    share: f64,
    /// SQL values that do. They are the filter's own literals wherever those do.
    values: Vec<String>,
}

pub struct Filters<'a> {
    pub analysis: &'a Analysis,
    pub statistics: &'a BTreeMap<Object, Statistics>,
    pub tables: &'a mut Tables,
}

/// The required conditions of a scan, by field.
fn by_field<'a>(scan: &Filter<'a>) -> Vec<Filter<'a>> {
    let groups = scan.iter().copied().into_group_map_by(|(field, _)| (&field.column, &field.path));
    groups.into_iter().sorted().map(|(_, filter)| filter).collect()
}

/// Every filter of a query.
pub fn of(query: &Findings) -> Vec<Filter<'_>> {
    let optional = query.optional.iter().filter_map(|it| Some(vec![(it.field()?, it)]));
    query.scans().iter().flat_map(by_field).chain(optional).collect()
}

fn key_of(filter: &Filter) -> (Object, String) {
    (filter[0].0.column.table.clone(), analysis::condition(filter))
}

impl Filters<'_> {
    pub async fn satisfy(&mut self, local: &mut Session) {
        let mut solutions = BTreeMap::new();
        let filters = self.analysis.queries.iter().flat_map(of).unique_by(key_of).collect_vec();
        for filter in &filters {
            let solution = self.solve(local, filter).await.filter(|it| !it.values.is_empty());
            solutions.extend(solution.map(|solution| (key_of(filter), solution)));
        }
        for filter in &filters {
            if let Some(solution) = solutions.get_mut(&key_of(filter)) {
                self.give_share(filter, solution);
            }
        }
        let mut used_rows = BTreeMap::new();
        for query in &self.analysis.queries {
            self.plant(query, &solutions, &mut used_rows);
        }
    }

    async fn solve(&mut self, local: &mut Session, filter: &Filter<'_>) -> Option<Solution> {
        let field = filter[0].0;
        let column = self.tables.column_mut(&field.column, &field.path)?.clone();
        if !column.values.is_scalar() {
            return None;
        }
        if filter.iter().any(|(_, it)| it.function() == "isNull" && it.takes_field()) {
            let values =
                Vec::from_iter(column.data_type.contains("Nullable").then(|| "NULL".to_owned()));
            return Some(Solution { share: 0.0, values });
        }
        let table = &self.tables.0[&field.column.table];
        let condition = filter
            .iter()
            .map(|(_, it)| format!("ifNull({}, 0) != 0", it.sql(Some("_value"))))
            .join(" AND ");
        let (value, stride) = (
            table.value(&Column { depends_on: None, ..column.clone() }, ROW, 0),
            table.rows.div_ceil(TRIAL_ROWS),
        );
        let trial = format!(
            "SELECT avg({condition}), argMinIf(toString(_value), {ROW}, {condition}) FROM (SELECT \
             number * {stride} AS {ROW}, {value} AS _value FROM numbers({}))",
            table.rows.div_ceil(stride)
        );
        let generated = local.rows(&trial).await.unwrap_or_default().concat();
        let share = generated.first().and_then(|it| it.parse().ok()).unwrap_or(0.0);

        let data_type = DataType::of(&column.data_type);
        let constants = filter.iter().flat_map(|(_, it)| it.constants()).collect_vec();
        let literals = constants
            .iter()
            .flat_map(|it| &it.texts)
            .take(MOST_VALUES)
            .map(String::as_str)
            .collect_vec();
        let mut texts = Vec::new();
        if is_equality(filter) {
            texts = meeting(local, &condition, &data_type, &literals).await;
        }
        if texts.is_empty() && share > 0.0 {
            texts.extend(generated.last().cloned());
        }
        if texts.is_empty() {
            let near = candidates::near(&literals, &data_type);
            let all = literals
                .iter()
                .copied()
                .filter(|it| !it.contains('%'))
                .chain(near.iter().map(String::as_str));
            texts.extend(
                meeting(local, &condition, &data_type, &all.collect_vec()).await.into_iter().next(),
            );
        }
        // What a query computes is not its literal, and may be a value of the table.
        let computed =
            constants.iter().filter(|it| it.is_computed && !data_type.is_time()).collect_vec();
        let sql = |text: &String| {
            let source = computed.iter().find_map(|it| it.item(text));
            source.unwrap_or_else(|| sql::literal(text))
        };
        Some(Solution { share, values: texts.iter().map(sql).collect() })
    }

    /// Gives the solution's values the rows that the server has for them, or else a likely share.
    fn give_share(&mut self, filter: &Filter, solution: &mut Solution) {
        let (field, (table, condition)) = (filter[0].0, key_of(filter));
        let measured = self.statistics.get(&table).and_then(|it| it.share(&condition));
        let rows = self.tables.rows(&table);
        let Some(column) = self.tables.column_mut(&field.column, &field.path) else { return };
        let count = solution.values.len() as f64;
        let wanted = measured.unwrap_or(match is_equality(filter) {
            true if column.distinct <= 100
                || field.path.is_empty() && columns::is_identifier(&field.column.name) =>
            {
                (count / column.distinct as f64).min(0.5)
            }
            _ => 0.01,
        });
        if wanted == 0.0 || solution.share > if is_equality(filter) { wanted / 2.0 } else { 0.0 } {
            return;
        }
        let is_time = DataType::of(&column.data_type).is_time();
        if column.is_unique(rows) && !is_time {
            return;
        }
        let share = (wanted - solution.share) / count;
        solution.share = wanted;
        // The other columns of a key get the value too, or its rows would join nothing.
        let key = self
            .analysis
            .keys
            .iter()
            .find(|key| field.path.is_empty() && key.contains(&field.column));
        let others = key
            .into_iter()
            .flatten()
            .filter(|id| is_equality(filter) && **id != field.column && !self.tables.is_unique(id));
        for id in others.chain([&field.column]).collect_vec() {
            let Some(column) = self.tables.column_mut(id, &field.path) else { continue };
            for value in &solution.values {
                add_share(column, value, share, measured.is_some() && key.is_none());
            }
        }
    }

    /// Plants a row in each table that the query reads, so that all its filters and joins hold.
    fn plant(
        &mut self,
        query: &Findings,
        solutions: &BTreeMap<(Object, String), Solution>,
        used_rows: &mut BTreeMap<Object, u64>,
    ) {
        let scans = query.scans();
        // A query that finds nothing on the server is fast or slow for that very reason.
        let is_ruled_out = |scan: &Filter| {
            let (table, condition) = key_of(scan);
            self.statistics.get(&table).is_some_and(|it| it.rules_out(&condition))
        };
        let filters = scans.iter().filter(|scan| !is_ruled_out(scan)).flat_map(by_field);
        let solved =
            filters.filter_map(|it| Some((it[0].0, solutions.get(&key_of(&it))?))).collect_vec();
        let is_ascending = |field: &Field| {
            self.tables.column(&field.column).is_some_and(|it| it.draw == Draw::Ascending)
        };
        let Some(fewest) =
            solved.iter().map(|(field, _)| self.tables.rows(&field.column.table)).min()
        else {
            return;
        };
        let expected = solved.iter().map(|(_, it)| it.share).product::<f64>() * fewest as f64;
        // Columns that grow with the row are not independent, so their shares do not multiply.
        if expected >= ENOUGH_ROWS
            && solved.iter().filter(|(field, _)| is_ascending(field)).count() < 2
        {
            return;
        }

        let joined = query
            .joins
            .iter()
            .flatten()
            .filter(|it| self.tables.column(&it.column).is_some())
            .collect_vec();
        let mut rows = BTreeMap::new();
        for (field, solution) in &solved {
            rows.extend(
                self.row_that_holds(&field.column, &solution.values[0])
                    .map(|row| (field.scan, row)),
            );
        }
        for field in solved.iter().map(|(field, _)| field).chain(&joined) {
            let table = &field.column.table;
            // Queries tend to name small identifiers, so the rows are taken from the other end.
            let (last, used) = (
                self.tables.rows(table).min(PERIOD) - 1,
                used_rows.entry(table.clone()).or_default(),
            );
            rows.entry(field.scan)
                .or_insert_with(|| last - std::mem::replace(used, *used + 1) % (last + 1));
        }
        let mut planted =
            solved.iter().map(|(field, it)| (*field, it.values[0].clone())).collect_vec();
        for key in &self.analysis.keys {
            let members =
                joined.iter().copied().filter(|it| key.contains(&it.column)).collect_vec();
            let is_member = |field: &Field| {
                members.iter().any(|it| (it.scan, &it.column) == (field.scan, &field.column))
            };
            let filtered =
                planted.iter().find(|(field, _)| is_member(field)).map(|(_, value)| value.clone());
            let drawn = members.iter().max_by_key(|it| self.tables.is_unique(&it.column)).and_then(
                |field| {
                    let column = self.tables.column(&field.column)?;
                    let rank =
                        rows[&field.scan] * column.distinct / self.tables.rows(&field.column.table);
                    Some(column.at_rank(&rank.to_string()))
                },
            );
            let Some(value) = filtered.or(drawn) else { continue };
            planted.retain(|(field, _)| !is_member(field));
            planted.extend(members.iter().map(|field| (*field, value.clone())));
        }
        for (field, value) in planted {
            if let Some(column) = self
                .tables
                .column_mut(&field.column, &field.path)
                .filter(|it| it.values.is_scalar())
            {
                column.planted.push((value, rows[&field.scan]));
            }
        }
    }

    /// The row in which a unique column has this value anyway. A second would be a duplicate.
    fn row_that_holds(&self, id: &ColumnId, value: &str) -> Option<u64> {
        let (column, rows) = (
            self.tables.column(id).filter(|_| self.tables.is_unique(id))?,
            self.tables.rows(&id.table),
        );
        let rank: u64 =
            value.trim_matches('\'').parse().ok().filter(|rank| *rank < column.distinct)?;
        matches!(column.values, Values::Integers { from: 0, step: 1 })
            .then(|| (rank * rows).div_ceil(column.distinct))
    }
}

fn is_equality(filter: &Filter) -> bool {
    filter.iter().any(|(_, it)| ["equals", "in", "globalIn", "or"].contains(&it.function()))
}

/// `is_counted` says that the value is among the column's measured distinct values.
fn add_share(column: &mut Column, value: &str, share: f64, is_counted: bool) {
    match column.shares.iter_mut().find(|(known, _)| known == value) {
        Some((_, known)) => *known = known.max(share),
        None => {
            column.shares.push((value.to_owned(), share));
            if is_counted && column.distinct > 1 && matches!(column.values, Values::Text { .. }) {
                column.distinct -= 1;
            }
        }
    }
    let total: f64 = column.shares.iter().map(|(_, share)| share).sum();
    column.shares.iter_mut().for_each(|(_, share)| *share /= total.max(1.0));
}

/// The texts that are values of the type and meet the condition.
async fn meeting(
    local: &mut Session,
    condition: &str,
    data_type: &DataType<'_>,
    texts: &[&str],
) -> Vec<String> {
    // Releases differ in which texts they read as a time, and how.
    let text = if data_type.is_time() { "toString(_value)" } else { "_text" };
    let (mut batches, mut found) = (vec![texts], Vec::new());
    while let Some(batch) = batches.pop().filter(|batch| !batch.is_empty()) {
        let select = format!(
            "SELECT {text} FROM (SELECT arrayJoin([{}]) AS _text, accurateCastOrNull(_text, {}) AS _cast, \
             assumeNotNull(_cast) AS _value) WHERE isNotNull(_cast) AND {condition}",
            batch.iter().unique().map(|text| sql::literal(text)).join(", "),
            sql::literal(data_type.text),
        );
        match local.rows(&select).await {
            Ok(rows) => found.extend(rows.concat()),
            // A function may throw on one of the values.
            Err(_) if batch.len() > 1 => batches.extend(batch.chunks(1).take(MOST_VALUES).rev()),
            Err(_) => {}
        }
    }
    found
}
