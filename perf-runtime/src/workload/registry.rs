//! Workloads and `Db`s by name, behind object-safe traits.

use std::sync::Arc;

use itertools::Itertools;

use super::db::AnyDb;
use super::operations::AnyWorkload;
use super::{Db, Error, PropertySet, Result, Workload};

/// Names a [`Workload`](crate::workload::Workload), for the `workload` property to choose:
/// `register_workload!("transfers", Transfers);`
#[macro_export]
#[doc(hidden)]
macro_rules! __register_workload {
    ($name:expr, $workload:ty) => {
        $crate::__private::submit! {
            $crate::internal::workload::Entry::workload::<$workload>($name)
        }
    };
}

/// Names a [`Db`](crate::workload::Db), for the `db` property to choose:
/// `register_db!("maps", MapPerRecord);`
#[macro_export]
#[doc(hidden)]
macro_rules! __register_db {
    ($name:expr, $db:ty) => {
        $crate::__private::submit! {
            $crate::internal::workload::Entry::db::<$db>($name)
        }
    };
}

pub struct Entry<T: ?Sized> {
    name: &'static str,
    init: fn(&PropertySet) -> Result<Arc<T>>,
}

inventory::collect!(Entry<dyn AnyWorkload>);
inventory::collect!(Entry<dyn AnyDb>);

impl Entry<dyn AnyWorkload> {
    pub const fn workload<W: Workload>(name: &'static str) -> Self {
        Entry { name, init: |properties| Ok(Arc::new(W::init(properties)?)) }
    }
}

impl Entry<dyn AnyDb> {
    pub const fn db<D: Db>(name: &'static str) -> Self {
        Entry { name, init: |properties| Ok(Arc::new(D::init(properties)?)) }
    }
}

/// Initialises the entry that `property` names.
pub fn init<T: ?Sized + 'static>(
    properties: &PropertySet,
    property: &str,
    default: &str,
) -> Result<Arc<T>>
where
    Entry<T>: inventory::Collect,
{
    let name = properties.get(property).unwrap_or(default);
    let entries = || inventory::iter::<Entry<T>>.into_iter();
    match entries().filter(|entry| entry.name == name).at_most_one() {
        Ok(Some(entry)) => (entry.init)(properties),
        Ok(None) => {
            let names = entries().map(|entry| entry.name).sorted().join(", ");
            Err(properties.invalid(property, format!("one of {names}")))
        }
        Err(_) => {
            Err(Error::new(format!("the {property} `{name}` is registered twice; rename one")))
        }
    }
}
