//! A user's crate of tests.

use std::io::Write;

use perf_runtime::prelude::*;
use perf_runtime::workload::{
    Client, Error, Fields, PropertySet, Result, Workload, register_workload,
};

perf_runtime::main!();

fn small() -> Properties {
    Properties::from_text("recordcount=20\noperationcount=20\nsliceoperations=2")
}

/// One granule holds all the records, so each read takes all of them.
#[perf_test(settings(max_threads = 1, use_query_condition_cache = false))]
fn worse_schema(t: &mut Test) {
    let engine = "ReplacingMergeTree ORDER BY ycsb_key SETTINGS index_granularity_bytes = 0, \
                  min_bytes_for_wide_part = 0, index_granularity =";
    let granularity = Sides { reference: 16, tested: 100_000 };
    let properties =
        Properties::from_text("recordcount=3000\nfieldlength=2000\nupdateproportion=0")
            .set("clickhouse.engine", format!("{engine} {granularity}"))
            .set("operationcount", 120)
            .set("sliceoperations", 2)
            .set("hdrhistogram.percentiles", "50,75");
    t.workload(properties);
}

#[perf_test]
fn journal(t: &mut Test, #[values(1, 2)] workers: Subst<u32>) {
    let side = Sides { reference: "R", tested: "T" };
    let properties = small().set("workload", "journal").set("side", side).set("operationcount", 8);
    t.workload(properties.set("threadcount", workers));
}

#[perf_test]
fn missing_records(t: &mut Test) {
    let start = Sides { reference: 0, tested: 19 };
    t.workload(small().set("insertstart", start).set("requestdistribution", "exponential"));
}

#[perf_test]
fn bad_property(t: &mut Test, #[values("uniform", "zipf")] choice: Subst<&str>) {
    t.workload(small().set("requestdistribution", choice));
}

/// No change is large enough for an alarm.
#[perf_test(max_ignored_relative_change = 1000.0)]
fn plain(t: &mut Test) {
    t.workload(small().set("updateproportion", 1));
}

#[perf_test]
fn writes_elsewhere(t: &mut Test) {
    let buffer = "Buffer(default, usertable, 1, 0, 0, 0, 0, 0, 0)";
    t.workload(small().set("clickhouse.engine", buffer));
}

#[perf_test]
fn endless(t: &mut Test) {
    let properties = small().set("workload", "journal").set("threadcount", 2).set("target", 20);
    t.workload(properties.set("operationcount", 1_000_000).set("sliceoperations", 100_000));
}

#[perf_test(concurrency = 2, rate = 80, max_ignored_relative_change = 1000.0)]
fn mixed_load(t: &mut Test, #[values(1, 2)] limit: Subst<u32>) {
    let table = Sides { reference: "old", tested: "new" };
    t.create(sql!("CREATE TABLE {table} (x UInt8) ENGINE = Memory"));
    t.query(sql!("SELECT x FROM {table} LIMIT {limit}")).name("scan").weight(2);
    t.shell("true");
    t.workload(small());
    t.query(sql!("INSERT INTO {table} VALUES (1)")).background_every(4);
}

fn orders() -> Properties {
    Properties::from_text("workload=orders\ndb=none\nthreadcount=2\nsliceoperations=4")
        .set("hdrhistogram.percentiles", 50)
}

#[perf_test(max_ignored_relative_change = 1000.0)]
fn own_tables(t: &mut Test) {
    t.create(sql!("CREATE TABLE orders (id UInt64) ENGINE = MergeTree ORDER BY id"));
    t.workload(orders());
}

#[perf_test]
fn users_tables(t: &mut Test, #[values(true, false)] declared: Subst<bool>) {
    t.workload(orders().set("declared", declared));
}

register_workload!("orders", Orders);

/// Writes a row to the table `orders`, and reads it back.
struct Orders {
    is_declared: bool,
}

impl Workload for Orders {
    type Worker = ();

    fn init(properties: &PropertySet) -> Result<Self> {
        Ok(Orders { is_declared: properties.flag("declared", true)? })
    }

    fn init_worker(&self, _: usize) -> Result {
        Ok(())
    }

    fn written_tables(&self) -> Vec<String> {
        Vec::from_iter(self.is_declared.then(|| "orders".to_owned()))
    }

    async fn transaction(&self, _: &mut (), client: &mut Client) -> Result {
        let id = client.random(0..u64::MAX);
        client.execute("ORDER", &format!("INSERT INTO orders VALUES ({id})")).await?;
        let rows =
            client.rows("COUNT", &format!("SELECT count() FROM orders WHERE id = {id}")).await?;
        if rows == [[b"1"]] { Ok(()) } else { Err(Error::new(format!("read back {rows:?}"))) }
    }
}

register_workload!("journal", Journal);

/// Inserts a record in each operation, and notes the side and what it drew in the file `journal`.
struct Journal {
    side: String,
}

impl Workload for Journal {
    type Worker = ();

    fn init(properties: &PropertySet) -> Result<Self> {
        Ok(Journal { side: properties.get("side").unwrap_or_default().to_owned() })
    }

    fn init_worker(&self, _: usize) -> Result {
        Ok(())
    }

    async fn insert(&self, _: &mut (), client: &mut Client, number: u64) -> Result {
        client.insert(number.to_string(), Fields::new()).await
    }

    async fn transaction(&self, _: &mut (), client: &mut Client) -> Result {
        let number = client.random(0..u64::MAX);
        let mut journal =
            std::fs::File::options().append(true).create(true).open("journal").unwrap();
        journal.write_all(format!("{} {number}\n", self.side).as_bytes()).unwrap();
        let span = client.start("OWN");
        let inserted = self.insert(&mut (), client, number).await;
        client.finish(span, inserted)
    }
}
