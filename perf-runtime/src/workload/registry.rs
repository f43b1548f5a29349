//! Workloads and `Db`s by name, behind object-safe traits.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use itertools::Itertools;

use super::{Client, Connection, Db, Error, Fields, PropertySet, Record, Result, Workload};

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

type Pending<'a, T = ()> = BoxFuture<'a, Result<T>>;

pub trait AnyWorkload: Send + Sync {
    fn worker(self: Arc<Self>, index: usize) -> Result<Box<dyn AnyWorker>>;
    fn cleanup<'a>(&'a self, client: &'a mut Client) -> Pending<'a>;
}

impl<W: Workload> AnyWorkload for W {
    fn worker(self: Arc<Self>, index: usize) -> Result<Box<dyn AnyWorker>> {
        Ok(Box::new(Bound { state: self.init_worker(index)?, workload: self }))
    }

    fn cleanup<'a>(&'a self, client: &'a mut Client) -> Pending<'a> {
        Box::pin(Workload::cleanup(self, client))
    }
}

pub trait AnyWorker: Send {
    fn insert<'a>(&'a mut self, client: &'a mut Client, number: u64) -> Pending<'a>;
    fn transaction<'a>(&'a mut self, client: &'a mut Client) -> Pending<'a>;
}

struct Bound<W: Workload> {
    workload: Arc<W>,
    state: W::Worker,
}

impl<W: Workload> AnyWorker for Bound<W> {
    fn insert<'a>(&'a mut self, client: &'a mut Client, number: u64) -> Pending<'a> {
        Box::pin(self.workload.insert(&mut self.state, client, number))
    }

    fn transaction<'a>(&'a mut self, client: &'a mut Client) -> Pending<'a> {
        Box::pin(self.workload.transaction(&mut self.state, client))
    }
}

pub trait AnyDb: Send + Sync {
    /// The columns and the engine.
    fn schema(&self) -> (String, String);
    fn read<'a>(
        &'a self,
        on: &'a mut Connection,
        key: &'a [u8],
        fields: Option<&'a [&'a str]>,
    ) -> Pending<'a, Fields>;
    fn scan<'a>(
        &'a self,
        on: &'a mut Connection,
        start: &'a [u8],
        count: usize,
        fields: Option<&'a [&'a str]>,
    ) -> Pending<'a, Vec<Record>>;
    fn update<'a>(&'a self, on: &'a mut Connection, key: &'a [u8], to: &'a Fields) -> Pending<'a>;
    fn insert<'a>(&'a self, on: &'a mut Connection, records: &'a [Record]) -> Pending<'a>;
    fn delete<'a>(&'a self, on: &'a mut Connection, key: &'a [u8]) -> Pending<'a>;
}

impl<D: Db> AnyDb for D {
    fn schema(&self) -> (String, String) {
        (self.columns(), self.engine())
    }

    fn read<'a>(
        &'a self,
        on: &'a mut Connection,
        key: &'a [u8],
        fields: Option<&'a [&'a str]>,
    ) -> Pending<'a, Fields> {
        Box::pin(Db::read(self, on, key, fields))
    }

    fn scan<'a>(
        &'a self,
        on: &'a mut Connection,
        start: &'a [u8],
        count: usize,
        fields: Option<&'a [&'a str]>,
    ) -> Pending<'a, Vec<Record>> {
        Box::pin(Db::scan(self, on, start, count, fields))
    }

    fn update<'a>(&'a self, on: &'a mut Connection, key: &'a [u8], to: &'a Fields) -> Pending<'a> {
        Box::pin(Db::update(self, on, key, to))
    }

    fn insert<'a>(&'a self, on: &'a mut Connection, records: &'a [Record]) -> Pending<'a> {
        Box::pin(Db::insert(self, on, records))
    }

    fn delete<'a>(&'a self, on: &'a mut Connection, key: &'a [u8]) -> Pending<'a> {
        Box::pin(Db::delete(self, on, key))
    }
}
