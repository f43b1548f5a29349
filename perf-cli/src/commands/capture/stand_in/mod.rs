//! Writes stand-in data: `INSERT … SELECT` statements whose rows the captured queries find.
//!
//! They hold no value of any table. They are made from the schema, the queries' literals, and the
//! counts and rounded ranges in `statistics`.

mod candidates;
mod columns;
mod filters;
mod keys;
mod statistics;
mod tables;

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use perf_runtime::internal::dataset::generator::{self, Column, Values};
use perf_runtime::internal::side::{QueryError, Session};
use perf_runtime::internal::sql::{self, Object};

use self::columns::Evidence;
use self::filters::Filters;
use self::statistics::Statistics;
use self::tables::Tables;
use super::analysis::{self, Analysis, ColumnId, Findings, Table, first_line};

/// A statement is tried with this many rows before it is written.
const TRIAL_ROWS: u64 = 100;

pub struct Options {
    /// The most rows of the largest table.
    pub rows: u64,
    pub seed: u64,
    /// The time that `now()` means in the queries.
    pub now: Timestamp,
    /// The SQL name on the server of each local table that has one.
    pub sources: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct StandIn {
    pub sql: String,
    pub notes: Vec<String>,
}

/// `local` holds the schema, and is left with some trial rows. `server` is only read.
pub async fn generate(
    local: &mut Session,
    mut server: Option<&mut Session>,
    analysis: &Analysis,
    options: &Options,
) -> Result<StandIn, QueryError> {
    let is_filled = |(_, table): &(_, &Table)| table.is_stored() && table.definitions.is_empty();
    let filled =
        analysis.catalog.tables.iter().filter(is_filled).map(|(table, _)| table).collect_vec();
    let (mut stand_in, mut statistics) = (StandIn::default(), BTreeMap::new());
    for &table in &filled {
        let Some((server, source)) = server.as_deref_mut().zip(options.sources.get(table.name()))
        else {
            continue;
        };
        match measure(server, source, table, analysis, options).await {
            Ok(found) => statistics.extend(found.map(|found| (table.clone(), found))),
            Err(why) => {
                // The server's message may quote a value of the table.
                let why = match why {
                    QueryError::Server { code, .. } => {
                        format!("error {}", code.unwrap_or_default())
                    }
                    other => other.to_string(),
                };
                let note = format!(
                    "{source} has no statistics ({why}), so its data follows from its types"
                );
                stand_in.notes.push(note);
            }
        }
    }

    let mut tables = Tables::default();
    for (table, rows) in keys::sizes(analysis, &filled, &statistics, options.rows.max(1)) {
        let described =
            describe(&table, rows, analysis, statistics.get(&table), options, &mut stand_in.notes);
        tables.0.insert(table, described);
    }
    keys::share_values(analysis, &statistics, &mut tables);
    Filters { analysis, statistics: &statistics, tables: &mut tables }.satisfy(local).await;

    // A dictionary keeps what it first loads, and an INSERT may load it or join a smaller table.
    let order = |(object, table): &(Object, generator::Table)| {
        (!analysis.catalog.is_looked_up(object), table.rows)
    };
    for (object, mut table) in tables.0.into_iter().sorted_by_key(order) {
        let schema = &analysis.catalog.tables[&object];
        match insert(local, &mut table, schema, &mut stand_in.notes).await {
            Ok(insert) => {
                let basis = if statistics.contains_key(&object) {
                    "the server's statistics"
                } else {
                    "types and keys"
                };
                stand_in.sql += &format!(
                    "-- {} rows, from {basis}, and the queries' literals.\n{insert};\n\n",
                    table.rows
                );
            }
            Err(why @ QueryError::Server { .. }) => {
                stand_in.notes.push(format!(
                    "{} stays empty, since it refused generated rows: {}",
                    object.name(),
                    first_line(&why)
                ));
            }
            Err(why) => return Err(why),
        }
    }
    Ok(stand_in)
}

async fn measure(
    server: &mut Session,
    source: &str,
    table: &Object,
    analysis: &Analysis,
    options: &Options,
) -> Result<Option<Statistics>, QueryError> {
    let whole =
        analysis.catalog.tables[table].columns.iter().filter(|it| it.default_kind != "ALIAS");
    let whole = whole.map(|it| (sql::identifier(&it.name), it.data_type.clone()));
    let parts = analysis.queries.iter().flat_map(|query| &query.uses).map(|(field, _)| field);
    let parts = parts.filter(|it| it.column.table == *table && it.array.is_none());
    let columns = parts.map(|it| (it.sql.clone(), it.data_type.clone())).chain(whole).collect();
    let filters =
        analysis.queries.iter().flat_map(filters::of).filter(|it| it[0].0.column.table == *table);
    let conditions = filters.map(|it| analysis::condition(&it)).chain(analysis.conditions(table));
    Statistics::read(
        server,
        source,
        &columns,
        &conditions.unique().collect_vec(),
        options.now.as_second(),
    )
    .await
}

fn describe(
    object: &Object,
    rows: u64,
    analysis: &Analysis,
    statistics: Option<&Statistics>,
    options: &Options,
    notes: &mut Vec<String>,
) -> generator::Table {
    let (table, mut columns) = (&analysis.catalog.tables[object], Vec::new());
    for column in &table.columns {
        let id = ColumnId { table: object.clone(), name: column.name.clone() };
        let uses =
            analysis.queries.iter().flat_map(|query| &query.uses).filter(|it| it.0.column == id);
        let conditions =
            analysis.queries.iter().flat_map(Findings::conditions).filter(|it| it.0.column == id);
        let (name, now) = (&column.name, options.now.as_second());
        let evidence = Evidence {
            name,
            table,
            rows,
            now,
            statistics,
            uses: uses.collect(),
            conditions: conditions.collect(),
        };
        let is_needed =
            !evidence.conditions.is_empty() || analysis.keys.iter().any(|key| key.contains(&id));
        if column.default_kind == "ALIAS" || column.default_kind == "MATERIALIZED" && !is_needed {
            continue;
        }
        let stream = format!("{} {name}", object.name());
        let fixed = live_row_marker(table, name)
            .map(|value| Column::new(&stream, &column.data_type, Values::Sql(value.into()), 1));
        match fixed.or_else(|| evidence.describe(&stream, &[], &column.data_type)) {
            Some(described) => columns.push((name.clone(), described)),
            None => notes.push(format!(
                "{}.{name} has its default in every row, since no {} is generated",
                object.name(),
                column.data_type
            )),
        }
    }
    generator::Table { name: sql::identifier(object.name()), rows, seed: options.seed, columns }
}

/// The value of a `sign` or an `is_deleted` column in a row that stays. Engines refuse most others.
fn live_row_marker(table: &Table, column: &str) -> Option<&'static str> {
    let is_argument =
        |at| table.engine_arguments.get(at).is_some_and(|name: &String| name == column);
    match table.engine.as_str() {
        "CollapsingMergeTree" | "VersionedCollapsingMergeTree" if is_argument(0) => Some("1"),
        "ReplacingMergeTree" if is_argument(1) => Some("0"),
        _ => None,
    }
}

/// Returns the table's statement once it has run on a few rows. A column that fails is left out.
async fn insert(
    local: &mut Session,
    table: &mut generator::Table,
    schema: &Table,
    notes: &mut Vec<String>,
) -> Result<String, QueryError> {
    let is_materialized =
        |name: &str| schema.column(name).is_some_and(|it| it.default_kind == "MATERIALIZED");
    let settings = [
        (!schema.partition_key.is_empty(), "max_partitions_per_insert_block = 0"),
        (
            table.columns.iter().any(|(name, _)| is_materialized(name)),
            "insert_allow_materialized_columns = 1",
        ),
    ];
    let settings =
        settings.iter().filter(|(applies, _)| *applies).map(|(_, setting)| *setting).collect_vec();
    let trial = |table: &generator::Table| generator::Table { rows: TRIAL_ROWS, ..table.clone() };
    if local.execute(&trial(table).insert(&settings)).await.is_err() {
        for (name, column) in std::mem::take(&mut table.columns) {
            let value =
                table.value(&Column { depends_on: None, ..column.clone() }, generator::ROW, 0);
            let data_type = schema.column(&name).map_or("", |it| &it.data_type);
            let select = format!(
                "SELECT CAST({value} AS {data_type}) FROM (SELECT number AS {} FROM numbers({TRIAL_ROWS}))",
                generator::ROW
            );
            match local.execute(&select).await {
                Ok(()) => table.columns.push((name, column)),
                Err(why) => notes.push(format!(
                    "{}.{name} has its default in every row: {}",
                    table.name.trim_matches('`'),
                    first_line(&why)
                )),
            }
        }
        local.execute(&trial(table).insert(&settings)).await?;
    }
    Ok(table.insert(&settings))
}
