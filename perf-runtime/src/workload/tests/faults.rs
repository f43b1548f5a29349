//! A workload that goes wrong, and properties that cannot work.

use super::*;

register_workload!("faulty", Faulty);

/// Goes wrong in the step that `fault` names.
struct Faulty(String);

impl Workload for Faulty {
    type Worker = ();

    fn init(properties: &PropertySet) -> Result<Self> {
        Ok(Faulty(properties.get("fault").unwrap_or_default().to_owned()))
    }

    fn init_worker(&self, _: usize) -> Result {
        Ok(())
    }

    async fn insert(&self, _: &mut (), client: &mut Client, number: u64) -> Result {
        client.insert(format!("own{number}"), Fields::new()).await?;
        client.read(format!("own{number}"), None).await.map(drop)
    }

    async fn transaction(&self, _: &mut (), _: &mut Client) -> Result {
        assert_ne!(self.0, "panic");
        Err(Error::new("out of balance"))
    }

    async fn cleanup(&self, client: &mut Client) -> Result {
        let _ignored = client.read("absent", None).await;
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_during_the_load_sees_the_batch_before_it() {
    assert_eq!(load("workload=faulty").await.measurements.tags["READ"].ok, 20);
}

#[tokio::test(start_paused = true)]
async fn no_fault_of_a_workloads_own_is_lost() {
    let output = run("workload=faulty operationcount=3").await;
    let failures = output.summary.measurements.failures();
    assert_eq!(failures, ["OPERATION: 3 of 3 failed; the first: out of balance"]);
    let cleaned = driver("workload=faulty").cleanup().await;
    assert_eq!(cleaned, Err(Error::new("cleanup: READ: 1 of 1 returned NOT_FOUND")));
    let mut panicking = driver("workload=faulty fault=panic");
    let error = panicking.run(panicking.transactions()).await.unwrap_err();
    assert!(error.to_string().contains("panicked"), "{error}");
}

#[test]
fn properties_that_cannot_work_are_refused_at_once() {
    for (properties, expected) in [
        ("recordcount=0 scanproportion=0.95 insertproportion=0.05", "`recordcount` is \"0\""),
        ("insertstart=15 insertcount=6", "from 0 to 5"),
        ("readproportion=0 updateproportion=0", "every other proportion is 0"),
        ("readproportion=-1", "a number from 0 to"),
        ("dataintegrity=true fieldlengthdistribution=uniform", "`constant`"),
        ("requestdistribution=zipf", "one of uniform, zipfian, latest"),
        ("workload=site.ycsb.workloads.RestWorkload", "CoreWorkload, core, "),
        ("threadcount=0", "from 1 to 1024"),
        ("fieldlength=99999999999", "from 0 to 134217728"),
        ("hdrhistogram.percentiles=50;99", "separated by commas"),
        ("db=clickhouse clickhouse.update=mutation", "one of replace, lightweight, rocksdb"),
    ] {
        let message = job(properties).err().map(|error| error.to_string()).unwrap_or_default();
        assert!(message.contains(expected), "{properties}: {message}");
    }
}

#[test]
fn a_mistyped_property_suggests_the_right_one() {
    let warning = "-p: nothing reads the property `operations`; did you mean `operationcount`?";
    assert_eq!(job("operations=10000").unwrap().warnings, [warning]);
}
