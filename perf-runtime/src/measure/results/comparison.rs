//! Compares two stored results, one aspect at a time, so that what varies by itself hides nothing.

use std::io;

use itertools::Itertools;

use super::diff::{self, shown};
use super::table::{Column, Table};
use super::types::Type;
use crate::plan::Sides;

/// A way in which two results can differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aspect {
    Types,
    RowCount,
    /// One column's values, in any order.
    Column(usize),
    /// Which values stand together in a row.
    Rows,
    Order,
}

pub struct Comparison {
    /// The first result of each side.
    pub tables: Sides<Table>,
    /// The aspects that are left out, because they differ between runs of one side.
    pub varying: Vec<Aspect>,
    /// The columns whose floats are compared to fewer digits, because they vary between runs.
    pub coarsened: Vec<Aspect>,
    ordered: bool,
    columns: Vec<Column>,
}

impl Comparison {
    pub fn new(tables: Sides<Table>, ordered: bool) -> Comparison {
        let types = tables.reference.types.iter().zip(&tables.tested.types);
        let text = || Type::Exact(String::new());
        let columns = types.map(|(a, b)| common(a, b).unwrap_or_else(text)).enumerate().collect();
        Comparison { tables, varying: Vec::new(), coarsened: Vec::new(), ordered, columns }
    }

    /// The first aspect in which the sides differ, of those that can be compared.
    pub fn first_difference(&self) -> io::Result<Option<Aspect>> {
        let mut aspects = vec![Aspect::Types, Aspect::RowCount];
        // Once the number of rows varies, so does every column.
        if !self.varying.contains(&Aspect::RowCount) {
            aspects.extend(self.columns.iter().map(|(at, _)| Aspect::Column(*at)));
            aspects.push(Aspect::Rows);
        }
        if self.ordered
            && !self.varying.iter().any(|it| matches!(it, Aspect::RowCount | Aspect::Rows))
        {
            aspects.push(Aspect::Order);
        }
        for aspect in aspects.into_iter().filter(|aspect| !self.varying.contains(aspect)) {
            if self.differs(aspect, &self.tables.tested)? {
                return Ok(Some(aspect));
            }
        }
        Ok(None)
    }

    /// Whether `other` differs from the reference's first result.
    pub fn differs(&self, aspect: Aspect, other: &Table) -> io::Result<bool> {
        let reference = &self.tables.reference;
        if other.digest.matches(&reference.digest) {
            return Ok(false);
        }
        let columns = match aspect {
            Aspect::Types => {
                let mut types = reference.types.iter().zip(&other.types);
                let is_as_wide = reference.types.len() == other.types.len();
                return Ok(!is_as_wide || types.any(|(a, b)| common(a, b).is_none()));
            }
            Aspect::RowCount => return Ok(reference.rows != other.rows),
            Aspect::Column(at) => {
                let is_identical = reference.column_digests.get(at) == other.column_digests.get(at);
                // Only floats can be equal without being identical, and only they need sorting.
                if is_identical || !self.columns[at].1.has_floats() {
                    return Ok(!is_identical);
                }
                vec![self.columns[at].clone()]
            }
            Aspect::Rows | Aspect::Order => self.steady_columns(),
        };
        let tables = Sides { reference, tested: other };
        let unmatched = diff::unmatched(tables, &columns, aspect == Aspect::Order)?;
        Ok(unmatched.iter().any(|(_, rows)| !rows.is_empty()))
    }

    /// Takes another result of the reference, and stops comparing whatever differs from its first.
    /// Floats are first given a wider tolerance. Returns whether anything differed.
    pub fn exclude_what_varies(&mut self, aspect: Aspect, again: &Table) -> io::Result<bool> {
        let known = self.varying.len() + self.coarsened.len();
        if self.differs(Aspect::RowCount, again)? {
            self.varying.push(Aspect::RowCount);
            return Ok(true);
        }
        for (at, kind) in self.steady_columns() {
            if !self.differs(Aspect::Column(at), again)? {
                continue;
            }
            self.columns[at].1 = kind.coarser();
            let list = if kind.coarser() == kind { &mut self.varying } else { &mut self.coarsened };
            list.push(Aspect::Column(at));
        }
        if self.varying.len() + self.coarsened.len() == known && self.differs(aspect, again)? {
            self.varying.push(aspect);
        }
        Ok(self.varying.len() + self.coarsened.len() > known)
    }

    /// Says what differs, with the first rows that do.
    pub fn describe(&self, aspect: Aspect) -> io::Result<String> {
        let Sides { reference, tested } = &self.tables;
        let summary = match aspect {
            Aspect::Types if reference.types.len() != tested.types.len() => {
                let [reference, tested] = [reference, tested].map(|table| table.types.join(", "));
                format!("the columns are ({reference}) on the reference, ({tested}) on the tested side")
            }
            Aspect::Types => self.changed_types(|a, b| common(a, b).is_none()),
            Aspect::RowCount => {
                format!("{} rows on the reference, {} on the tested side", reference.rows, tested.rows)
            }
            Aspect::Column(_) | Aspect::Rows => {
                let types = self.changed_types(|a, b| a != b);
                format!("as many rows, with other values{}{types}", if types.is_empty() { "" } else { "; " })
            }
            Aspect::Order => "the same rows in another order; if they tie in ORDER BY, add a key that breaks the tie".to_owned(),
        };
        let (tables, columns) = (self.tables.each_ref(), self.steady_columns());
        let rows = diff::unmatched(tables, &columns, aspect == Aspect::Order)?;
        Ok(summary + &diff::describe(tables, &columns, &rows)?)
    }

    /// Names the columns whose two types are `changed`; it is empty if there are none.
    pub fn changed_types(&self, changed: impl Fn(&str, &str) -> bool) -> String {
        let Sides { reference, tested } = &self.tables;
        let columns = itertools::izip!(&reference.names, &reference.types, &tested.types);
        let mut changes = columns.filter(|(_, a, b)| changed(a, b)).map(|(name, a, b)| {
            format!("{} is {a} on the reference and {b} on the tested side", shown(name.as_bytes()))
        });
        changes.join("; ")
    }

    pub fn names(&self, aspects: &[Aspect]) -> String {
        let name = |aspect: &Aspect| match *aspect {
            Aspect::Types => "the types".to_owned(),
            Aspect::RowCount => "the number of rows".to_owned(),
            Aspect::Column(at) => {
                format!("the column {}", shown(self.tables.reference.names[at].as_bytes()))
            }
            Aspect::Rows => "which values share a row".to_owned(),
            Aspect::Order => "the order of the rows".to_owned(),
        };
        aspects.iter().map(name).unique().join(", ")
    }

    fn steady_columns(&self) -> Vec<Column> {
        let is_steady = |(at, _): &&Column| !self.varying.contains(&Aspect::Column(*at));
        self.columns.iter().filter(is_steady).cloned().collect()
    }
}

fn common(reference: &str, tested: &str) -> Option<Type> {
    Type::parse(reference).common(&Type::parse(tested))
}
