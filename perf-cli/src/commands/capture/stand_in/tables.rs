//! The descriptions of the tables that are to be filled.

use std::collections::BTreeMap;

use itertools::Itertools;
use perf_runtime::internal::dataset::DataType;
use perf_runtime::internal::dataset::generator::{Column, Table, Values};
use perf_runtime::internal::sql::Object;

use crate::commands::capture::analysis::{ColumnId, Step};

#[derive(Default)]
pub struct Tables(pub BTreeMap<Object, Table>);

impl Tables {
    pub fn rows(&self, table: &Object) -> u64 {
        self.0.get(table).map_or(0, |table| table.rows)
    }

    pub fn column(&self, id: &ColumnId) -> Option<&Column> {
        let mut columns = self.0.get(&id.table)?.columns.iter();
        columns.find(|(name, _)| *name == id.name).map(|(_, column)| column)
    }

    /// The part of a column at `path`.
    pub fn column_mut(&mut self, id: &ColumnId, path: &[Step]) -> Option<&mut Column> {
        let mut columns = self.0.get_mut(&id.table)?.columns.iter_mut();
        part(&mut columns.find(|(name, _)| *name == id.name)?.1, path)
    }

    pub fn is_unique(&self, id: &ColumnId) -> bool {
        self.column(id).is_some_and(|column| column.is_unique(self.rows(&id.table)))
    }
}

fn part<'a>(column: &'a mut Column, path: &[Step]) -> Option<&'a mut Column> {
    let Some((step, rest)) = path.split_first() else { return Some(column) };
    match (&mut column.values, step) {
        (Values::Array { element, .. }, Step::Element) => part(element, rest),
        (Values::Map(entries), Step::Key(key)) => {
            part(&mut entries.iter_mut().find(|it| it.0 == *key)?.1, rest)
        }
        (Values::Tuple(elements), Step::Key(key)) => {
            let named =
                DataType::of(&column.data_type).elements().iter().position(|it| it.0 == *key);
            part(
                elements.get_mut(named.or_else(|| key.parse::<usize>().ok()?.checked_sub(1))?)?,
                rest,
            )
        }
        (Values::Json(members), _) => {
            let keys = path
                .iter()
                .map_while(|step| if let Step::Key(key) = step { Some(key) } else { None });
            let keys = keys.collect_vec();
            let name = keys.iter().join(".");
            part(&mut members.iter_mut().find(|it| it.0 == name)?.1, &path[keys.len()..])
        }
        _ => None,
    }
}
