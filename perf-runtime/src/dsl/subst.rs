//! Values that make several statements of one.

use std::fmt::{self, Display};

use super::marker::Marker;
use super::template::Template;
use crate::plan::Sides;

/// A substitution: a name and its values.
///
/// Put it into [`sql!`](crate::sql), and the statement is repeated for each value. A statement that
/// uses several is repeated for each combination: they are sorted by name, and the last changes
/// fastest. A value goes in as it displays, without quotes.
///
/// Declare one as a parameter with `#[values(…)]`, or with [`Test::subst`](crate::Test::subst).
#[derive(Clone)]
#[must_use = "a substitution does nothing until a statement uses it"]
pub struct Subst<T = &'static str> {
    pub(super) name: String,
    /// The declared values as text, which `map` leaves alone.
    pub(super) labels: Vec<String>,
    values: Vec<T>,
    /// How number literals were spelt: `1.0` would display as `1`, another type in SQL.
    spellings: Vec<Option<&'static str>>,
}

impl<T> Subst<T> {
    /// The same substitution with each value converted. The two change together, so using both in
    /// a statement does not multiply it.
    ///
    /// ```
    /// # use perf_runtime::prelude::*;
    /// #[perf_test]
    /// fn halves(t: &mut Test, #[values(1000, 2000)] rows: Subst<u64>) {
    ///     let half = rows.map(|rows| rows / 2);
    ///     t.query(sql!("SELECT * FROM numbers({rows}) LIMIT {half}")); // 2 queries
    /// }
    /// ```
    pub fn map<U>(&self, convert: impl FnMut(&T) -> U) -> Subst<U> {
        let values = self.values.iter().map(convert).collect();
        Subst {
            name: self.name.clone(),
            labels: self.labels.clone(),
            values,
            spellings: Vec::new(),
        }
    }
}

impl<T: Display> Subst<T> {
    pub(super) fn new(name: &str, values: Vec<T>, spellings: Vec<Option<&'static str>>) -> Self {
        let mut subst = Subst { name: name.to_owned(), labels: Vec::new(), values, spellings };
        // A value that does not parse is reported with the statement that uses it.
        let label = |text: String| Template::parse(&text).map_or(text, |value| value.to_string());
        subst.labels = subst.texts().map(label).collect();
        subst
    }

    fn texts(&self) -> impl Iterator<Item = String> {
        self.values.iter().enumerate().map(|(position, value)| {
            let spelling = self.spellings.get(position).copied().flatten();
            spelling.map_or_else(|| value.to_string(), str::to_owned)
        })
    }
}

/// Writes a marker that stands for all the values. It is meant for [`sql!`](crate::sql), directly
/// or through other strings, and must arrive there unchanged.
impl<T: Display> Display for Subst<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, labels) = (self.name.clone(), self.labels.clone());
        Marker::Subst { name, labels, texts: self.texts().collect() }.fmt(f)
    }
}

/// Writes a marker that stands for both values, as a [`Subst`] does.
impl<T: Display> Display for Sides<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Marker::Sides(self.each_ref().map(T::to_string)).fmt(f)
    }
}
