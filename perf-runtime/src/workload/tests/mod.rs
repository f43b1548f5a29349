//! The driver and the core workload on a `Db` that only waits, under tokio's paused clock.

mod faults;
mod running;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use tokio::time::sleep;

use super::internal::{Driver, Job, Summary, status_line, unconnected, write_summary};
use super::*;

thread_local! {
    /// Each test has its own thread, and its runtime no other.
    static RECORDS: RefCell<BTreeMap<Vec<u8>, Fields>> = RefCell::default();
    /// What each call was for.
    static CALLS: RefCell<Vec<String>> = RefCell::default();
}

register_db!("waiting", Waiting);

/// Keeps records in memory. Every call takes `wait` ms, but call `stall.at` takes `stall` ms, and
/// the first `refuse` calls fail.
struct Waiting {
    wait: u64,
    stall: u64,
    stall_at: usize,
    refuse: usize,
}

impl Waiting {
    async fn call(&self, what: String) -> Result {
        let number = CALLS.with_borrow_mut(|calls| {
            calls.push(what);
            calls.len()
        });
        let wait = if number == self.stall_at { self.stall } else { self.wait };
        sleep(Duration::from_millis(wait)).await;
        if number <= self.refuse { Err(Error::new("refused")) } else { Ok(()) }
    }
}

impl Db for Waiting {
    fn init(properties: &PropertySet) -> Result<Self> {
        let number = |name, default| properties.number(name, default, 0..=u64::MAX);
        Ok(Waiting {
            wait: number("wait", 1)?,
            stall: number("stall", 0)?,
            stall_at: number("stall.at", 0)? as usize,
            refuse: number("refuse", 0)? as usize,
        })
    }

    fn columns(&self) -> String {
        String::new()
    }

    fn engine(&self) -> String {
        String::new()
    }

    async fn read(&self, _: &mut Connection, key: &[u8], names: Option<&[&str]>) -> Result<Fields> {
        let found = RECORDS.with_borrow(|records| records.get(key).cloned());
        self.call(format!("read {} {names:?}", key.escape_ascii())).await?;
        found.ok_or(Error::NotFound)
    }

    async fn scan(
        &self,
        _: &mut Connection,
        _: &[u8],
        count: usize,
        _: Option<&[&str]>,
    ) -> Result<Vec<Record>> {
        self.call(format!("scan {count}")).await.map(|()| Vec::new())
    }

    async fn update(&self, _: &mut Connection, key: &[u8], fields: &Fields) -> Result {
        self.call(format!("update {} {} {fields:?}", fields.len(), key.escape_ascii())).await
    }

    async fn insert(&self, _: &mut Connection, new: &[Record]) -> Result {
        self.call(format!("insert {}", new.len())).await?;
        let new = new.iter().map(|record| (record.key.clone(), record.fields.clone()));
        RECORDS.with_borrow_mut(|records| records.extend(new));
        Ok(())
    }

    async fn delete(&self, _: &mut Connection, key: &[u8]) -> Result {
        self.call(format!("delete {}", key.escape_ascii())).await
    }
}

fn job(properties: &str) -> Result<Job> {
    Job::parse(&format!("db=waiting fieldcount=2 fieldlength=8 recordcount=20 {properties}"))
}

fn driver(properties: &str) -> Driver {
    let job = job(properties).unwrap();
    let connections = unconnected(job.workers());
    Driver::new(job, connections, 1).unwrap()
}

async fn load(properties: &str) -> Summary {
    let mut driver = driver(properties);
    driver.run(driver.load()).await.unwrap()
}

/// The output of a run on 20 loaded records. `CALLS` holds only the run's.
async fn run(properties: &str) -> Output {
    load("").await;
    CALLS.take();
    let mut driver = driver(properties);
    let summary = driver.run(driver.transactions()).await.unwrap();
    let mut text = Vec::new();
    write_summary(&mut text, &summary, &driver.job.settings).unwrap();
    Output { text: String::from_utf8(text).unwrap(), summary }
}

struct Output {
    text: String,
    summary: Summary,
}

impl Output {
    #[track_caller]
    fn get(&self, label: &str) -> f64 {
        let value = self.text.lines().find_map(|line| line.strip_prefix(&format!("{label}, ")));
        value.unwrap_or_else(|| panic!("no {label} in\n{}", self.text)).parse().unwrap()
    }
}

const READS: &str = "readproportion=1 updateproportion=0";
