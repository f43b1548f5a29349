//! The trait that defines a workload's operations.

use std::sync::Arc;

use super::db::Pending;
use super::{Client, Error, PropertySet, Result};

/// A data set and a mix of transactions. Name it with [`register_workload!`](super::register_workload).
///
/// One value is shared by all workers of one side. It never counts, throttles or times anything:
/// the [`Client`] does. Take all randomness from the client, so that both sides of a test get the
/// same operations.
pub trait Workload: Sized + Send + Sync + 'static {
    /// What one worker keeps between operations; `()` if nothing.
    type Worker: Send;

    /// Reads the properties. It is also called just to check them, before any engine starts.
    fn init(properties: &PropertySet) -> Result<Self>;

    /// Makes the state of one worker; `index` counts from 0.
    fn init_worker(&self, index: usize) -> Result<Self::Worker>;

    /// Loads the record with this number. Each of the `insertcount` numbers from `insertstart`
    /// goes to one worker. A workload that only runs SQL on the test's tables needs none.
    fn insert(
        &self,
        _worker: &mut Self::Worker,
        _client: &mut Client,
        _number: u64,
    ) -> impl Future<Output = Result> + Send {
        async {
            Err(Error::new("the workload has no `insert`; write one, or remove `recordcount`"))
        }
    }

    /// Does one operation, which may make any number of calls.
    fn transaction(
        &self,
        worker: &mut Self::Worker,
        client: &mut Client,
    ) -> impl Future<Output = Result> + Send;

    /// Runs once after the last operation. Its calls are left out of the figures, but its error
    /// fails the run, so it is the place to check an invariant.
    fn cleanup(&self, _client: &mut Client) -> impl Future<Output = Result> + Send {
        async { Ok(()) }
    }

    /// The tables that [`Client::execute`] may write to, named as in SQL. A test's safety checks
    /// treat each like the target of an INSERT.
    fn written_tables(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A [`Workload`] as a trait object.
pub trait AnyWorkload: Send + Sync {
    fn worker(self: Arc<Self>, index: usize) -> Result<Box<dyn AnyWorker>>;
    fn cleanup<'a>(&'a self, client: &'a mut Client) -> Pending<'a>;
    fn written_tables(&self) -> Vec<String>;
}

impl<W: Workload> AnyWorkload for W {
    fn worker(self: Arc<Self>, index: usize) -> Result<Box<dyn AnyWorker>> {
        Ok(Box::new(Bound { state: self.init_worker(index)?, workload: self }))
    }

    fn cleanup<'a>(&'a self, client: &'a mut Client) -> Pending<'a> {
        Box::pin(Workload::cleanup(self, client))
    }

    fn written_tables(&self) -> Vec<String> {
        Workload::written_tables(self)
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
