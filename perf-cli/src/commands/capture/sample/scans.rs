//! What the queries ask of each table, in the form that a sample needs.

use itertools::Itertools;

use crate::commands::capture::analysis::{Analysis, Field, Findings, condition};

/// One place where a query reads a table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scan {
    pub table: String,
    /// This is `1` where the query has no filter on the table.
    pub condition: String,
    pub joins: Vec<Join>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Join {
    /// The expressions of the key, separated by commas.
    pub key: String,
    pub other_table: String,
    pub other_key: String,
    pub other_condition: String,
}

pub fn of(analysis: &Analysis) -> Vec<Scan> {
    analysis.queries.iter().flat_map(of_query).unique().collect()
}

fn of_query(findings: &Findings) -> Vec<Scan> {
    let place = |field: &Field| (field.column.table.name().to_owned(), field.scan);
    let filtered = findings.scans().into_iter().map(|scan| (place(scan[0].0), condition(&scan)));
    let filtered = filtered.collect_vec();
    let condition_at = |wanted: &(String, usize)| {
        filtered.iter().find(|(place, _)| place == wanted).map_or("1".to_owned(), |it| it.1.clone())
    };
    let pairs = findings.joins.iter().flat_map(|[a, b]| [(a, b), (b, a)]);
    let pairs =
        pairs.filter(|(a, b)| a.array.is_none() && b.array.is_none() && place(a) != place(b));
    let pairs = pairs.collect_vec();
    let places = filtered.iter().map(|it| it.0.clone()).chain(pairs.iter().map(|it| place(it.0)));
    let scan = |own: (String, usize)| {
        let own_pairs = pairs.iter().filter(|(field, _)| place(field) == own);
        let by_other = own_pairs.into_group_map_by(|(_, other)| place(other));
        let joins =
            by_other.into_iter().sorted_by_key(|it| it.0.clone()).map(|(other, pairs)| Join {
                key: pairs.iter().map(|(field, _)| &field.sql).join(", "),
                other_key: pairs.iter().map(|(_, field)| &field.sql).join(", "),
                other_condition: condition_at(&other),
                other_table: other.0,
            });
        Scan { joins: joins.collect(), condition: condition_at(&own), table: own.0 }
    };
    places.unique().map(scan).collect()
}
