//! Many clients at once: a workload from parameters, and one written in code.

use perf_runtime::prelude::*;
use perf_runtime::workload::{
    Client, Error, Fields, PropertySet, Result, Workload, register_workload,
};

/// In the format of YCSB's files, which `include_str!` takes as they are.
const MOSTLY_READS: &str = "
recordcount=1000
readproportion=0.9
updateproportion=0.1
requestdistribution=zipfian
dataintegrity=true
maxexecutiontime=2
sliceoperations=20
hdrhistogram.percentiles=50,90
";

#[perf_test(max_ignored_relative_change = 0.2)]
fn mostly_reads(t: &mut Test, #[values(1, 4)] workers: Subst<u32>) {
    t.workload(Properties::from_text(MOSTLY_READS).set("threadcount", workers)).name("sessions");
}

#[perf_test(max_ignored_relative_change = 0.2)]
fn transfers(t: &mut Test) {
    let properties = Properties::new()
        .set("workload", "transfers")
        .set("recordcount", 100)
        .set("fieldnames", BALANCE)
        .set("threadcount", 2)
        .set("maxexecutiontime", 2)
        .set("sliceoperations", 10)
        .set("hdrhistogram.percentiles", "50,90");
    t.workload(properties).name("transfers");
}

const BALANCE: &str = "balance";
const OPENING_BALANCE: i64 = 1000;

register_workload!("transfers", Transfers);

/// Moves money between accounts. There are no transactions, so each worker has accounts of its own.
struct Transfers {
    accounts: u64,
    workers: u64,
}

impl Workload for Transfers {
    /// The first of its accounts.
    type Worker = u64;

    fn init(properties: &PropertySet) -> Result<Self> {
        let workers = properties.number("threadcount", 1, 1..=64)?;
        let accounts = properties.number("recordcount", 0, 2 * workers..=100_000)?;
        Ok(Transfers { accounts, workers })
    }

    fn init_worker(&self, index: usize) -> Result<u64> {
        Ok(index as u64 * (self.accounts / self.workers))
    }

    async fn insert(&self, _: &mut u64, client: &mut Client, number: u64) -> Result {
        client.insert(account(number), holding(OPENING_BALANCE)).await
    }

    async fn transaction(&self, first: &mut u64, client: &mut Client) -> Result {
        let own = *first..*first + self.accounts / self.workers;
        let (from, to) = (client.random(own.clone()), client.random(own));
        let amount = client.random(1..100) as i64;
        let span = client.start("TRANSFER");
        let moved = async {
            add(client, from, -amount).await?;
            add(client, to, amount).await
        };
        let moved = moved.await;
        client.finish(span, moved)
    }

    async fn cleanup(&self, client: &mut Client) -> Result {
        let all = client.scan("", self.accounts as usize, None).await?;
        let total: i64 = all.iter().map(|record| balance(&record.fields)).sum::<Result<_>>()?;
        match total - self.accounts as i64 * OPENING_BALANCE {
            0 => Ok(()),
            gap => Err(Error::new(format!("the accounts are out of balance by {gap}"))),
        }
    }
}

async fn add(client: &mut Client, number: u64, amount: i64) -> Result {
    let before = balance(&client.read(account(number), None).await?)?;
    client.update(account(number), holding(before + amount)).await
}

fn account(number: u64) -> String {
    format!("account{number}")
}

fn holding(amount: i64) -> Fields {
    Fields::from([(BALANCE.to_owned(), amount.to_string().into_bytes())])
}

fn balance(fields: &Fields) -> Result<i64> {
    String::from_utf8_lossy(&fields[BALANCE]).parse().map_err(Error::new)
}
