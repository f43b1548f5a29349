//! Decides how many rows each table has, and gives the columns of a join key the same values.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use perf_runtime::internal::dataset::DataType;
use perf_runtime::internal::dataset::generator::{Column, Draw, Values};
use perf_runtime::internal::sql::{self, Object};

use super::statistics::Statistics;
use super::tables::Tables;
use crate::commands::capture::analysis::{Analysis, Catalog, ColumnId};

/// Without statistics, so many rows refer to each row of the table that a key identifies.
const REFERENCES: u64 = 10;
/// A table with statistics is not scaled below this share of the largest.
const LEAST_SHARE: f64 = 0.01;

/// Returns the rows of each table in `filled`. The largest has at most `most`.
pub fn sizes(
    analysis: &Analysis,
    filled: &[&Object],
    statistics: &BTreeMap<Object, Statistics>,
    most: u64,
) -> BTreeMap<Object, u64> {
    let largest = statistics.values().map(|it| it.rows).max().unwrap_or(most);
    let scaled = |rows: u64| {
        let share = (rows as f64 / largest as f64).max(LEAST_SHARE);
        rows.min((share * most as f64).ceil() as u64)
    };
    let size = |table: &Object| statistics.get(table).map_or(most, |it| scaled(it.rows));
    let mut sizes: BTreeMap<_, _> =
        filled.iter().map(|table| ((*table).clone(), size(table))).collect();

    let keys = analysis
        .keys
        .iter()
        .map(|key| key.iter().filter(|it| filled.contains(&&it.table)).collect_vec());
    let owned = keys.filter_map(|key| Some((owner(&analysis.catalog, &key)?, key)));
    let owned = owned.filter(|(owner, _)| !statistics.contains_key(&owner.table)).collect_vec();
    // Each pass reaches one join further from the largest table.
    for (owner, key) in owned.iter().cycle().take(3 * owned.len()) {
        let referred = |member: &&ColumnId| match sizes[&member.table] {
            rows if identifies(&analysis.catalog, member) == Some(Identity::Whole) => rows,
            rows if is_coarse(&analysis.catalog, member) => rows.isqrt(),
            rows => rows / REFERENCES,
        };
        let rows =
            key.iter().filter(|it| it.table != owner.table).map(referred).min().unwrap_or(most);
        sizes.entry(owner.table.clone()).and_modify(|size| *size = rows.max(100).min(*size));
    }
    // Tables that refer to each other have all shrunk.
    if let Some(growth) =
        sizes.values().max().filter(|_| statistics.is_empty()).map(|size| most / size)
    {
        sizes.values_mut().for_each(|size| *size *= growth);
    }
    sizes
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    Unknown,
    /// The column ends the sorting key.
    Last,
    Whole,
}

/// How sure it is that the column's values are unique. A column inside the sorting key is not.
fn identifies(catalog: &Catalog, column: &ColumnId) -> Option<Identity> {
    let table = &catalog.tables[&column.table];
    let key = if table.lookup_key.is_empty() { &table.sorting_key } else { &table.lookup_key };
    match key.iter().position(|name| *name == column.name) {
        _ if column.name == "id" => Some(Identity::Whole),
        Some(_) if key.len() == 1 => Some(Identity::Whole),
        Some(at) => (at + 1 == key.len()).then_some(Identity::Last),
        None => Some(Identity::Unknown),
    }
}

/// Whether the column starts a long sorting key, as a tenant does.
fn is_coarse(catalog: &Catalog, column: &ColumnId) -> bool {
    matches!(&catalog.tables[&column.table].sorting_key[..], [first, _, _, ..] if *first == column.name)
}

/// The column that the others of a key most likely refer to.
fn owner<'a>(catalog: &Catalog, key: &[&'a ColumnId]) -> Option<&'a ColumnId> {
    let likelihood = |it: &ColumnId| {
        Some((identifies(catalog, it)?, Reverse(catalog.tables[&it.table].columns.len())))
    };
    let ranked = key.iter().filter_map(|it| Some((likelihood(it)?, *it)));
    ranked.max().map(|(_, it)| it).filter(|_| !key.iter().map(|it| &it.table).all_equal())
}

pub fn share_values(
    analysis: &Analysis,
    statistics: &BTreeMap<Object, Statistics>,
    tables: &mut Tables,
) {
    for key in &analysis.keys {
        share_key(&analysis.catalog, key, statistics, tables);
    }
    for query in &analysis.queries {
        let by_scans =
            query.joins.iter().map(|pair| pair.iter().sorted_by_key(|it| it.scan).collect_vec());
        for (_, pairs) in
            by_scans.into_group_map_by(|pair| (pair[0].scan, pair[1].scan)).into_iter().sorted()
        {
            tie_together(
                &pairs.iter().map(|pair| [&pair[0].column, &pair[1].column]).collect_vec(),
                tables,
            );
        }
    }
}

fn share_key(
    catalog: &Catalog,
    key: &BTreeSet<ColumnId>,
    statistics: &BTreeMap<Object, Statistics>,
    tables: &mut Tables,
) {
    let is_scalar = |id: &&ColumnId| tables.column(id).is_some_and(|it| it.values.is_scalar());
    let members = key.iter().filter(is_scalar).collect_vec();
    let columns = members.iter().filter_map(|id| tables.column(id).cloned()).collect_vec();
    let Some(values) = common_values(&columns) else { return };
    let real = |id: &ColumnId| {
        let table = statistics.get(&id.table)?;
        Some(table.columns.get(&sql::identifier(&id.name))?.distinct(table.rows))
    };
    let capacity = |it: &Column| Some(1_u64 << DataType::of(&it.data_type).integer_bits()?.min(63));
    let capacity = columns.iter().filter_map(capacity).min().unwrap_or(u64::MAX);

    let measured = members.iter().copied().filter(|id| real(id).is_some() && tables.is_unique(id));
    let owner = measured
        .max_by_key(|id| real(id))
        .or(owner(catalog, &members).filter(|id| real(id).is_none()));
    let fewest = columns.iter().map(|it| it.distinct).min().unwrap_or(1);
    let domain = owner.map_or(fewest, |id| match tables.column(id) {
        Some(column) if real(id).is_some() => column.distinct,
        _ => tables.rows(&id.table),
    });
    for id in &members {
        let rows = tables.rows(&id.table);
        let Some(column) = tables.column_mut(id, &[]) else { continue };
        match (real(id), owner.and_then(real)) {
            // The same share of the column's values finds a row as on the server.
            (Some(own), Some(owners)) => {
                let most = domain as f64 * (own as f64 / owners as f64).max(1.0);
                column.distinct = column.distinct.min(most as u64);
            }
            (Some(_), None) => {}
            _ if owner == Some(id)
                || identifies(catalog, id) == Some(Identity::Whole) && owner.is_some() =>
            {
                (column.distinct, column.draw) = (rows, Draw::Ascending);
            }
            _ => column.distinct = domain,
        }
        column.distinct = column.distinct.clamp(1, capacity);
        column.values = values.clone();
    }
}

/// Values that every column of a key can hold, and that are equal in all of them.
fn common_values(columns: &[Column]) -> Option<Values> {
    let widest = columns.iter().max_by_key(|it| it.distinct)?;
    let is_one_type = columns.iter().map(|it| DataType::of(&it.data_type).text).all_equal();
    let own_form = columns.iter().find(|it| matches!(it.values, Values::Sql(_) | Values::List(_)));
    let lengths = columns.iter().map(|it| match it.values {
        Values::Text { length } => Some(length),
        _ => None,
    });
    Some(match (own_form, lengths.collect::<Option<Vec<_>>>()) {
        (Some(column), _) => column.values.clone(),
        (_, Some(lengths)) if !is_one_type => Values::Text { length: lengths.into_iter().min()? },
        _ if is_one_type
            && matches!(widest.values, Values::Text { .. } | Values::Hashes { .. }) =>
        {
            widest.values.clone()
        }
        _ => Values::Integers { from: 0, step: 1 },
    })
}

/// Columns that are joined together would seldom all match if each were drawn on its own. If one of
/// them identifies a row, it decides the others in both tables.
fn tie_together(pairs: &[[&ColumnId; 2]], tables: &mut Tables) {
    let size =
        |id: &&ColumnId| tables.column(id).filter(|_| tables.is_unique(id)).map(|it| it.distinct);
    let finest =
        pairs.iter().filter_map(|pair| Some((pair.iter().filter_map(size).max()?, pair))).max();
    let Some((_, finest)) = finest else { return };
    let is_free = |id: &&ColumnId| tables.column(id).is_some_and(|it| it.depends_on.is_none());
    if !finest.iter().all(is_free) {
        return;
    }
    for pair in pairs.iter().filter(|pair| pair[0] != finest[0] && pair[1] != finest[1]) {
        let Some(model) =
            pair.iter().filter_map(|id| tables.column(id)).min_by_key(|it| it.distinct).cloned()
        else {
            continue;
        };
        for (id, decider) in pair.iter().zip(finest) {
            let Some(column) = tables.column_mut(id, &[]) else { continue };
            column.depends_on = Some(format!("toString({})", sql::identifier(&decider.name)));
            (column.distinct, column.draw) = (model.distinct, Draw::Random { skew: 0 });
            column.stream.clone_from(&model.stream);
        }
    }
}
