//! What a `#[perf_test]` body records with.
//!
//! The body runs once. A [`Subst`] or [`Sides`](crate::Sides) displays as a marker that holds all
//! its values, so a statement is one string, and expanding it is a pure function of that string.

mod build;
mod marker;
mod properties;
mod query;
mod registry;
mod sql;
mod subst;
mod template;
mod test;

pub use properties::Properties;
pub use query::Query;
pub use registry::{Declared, Entry, Header, declared};
pub use sql::{IntoSql, Sql};
pub use subst::Subst;
pub use test::{Setup, Test};

#[cfg(test)]
mod tests;
