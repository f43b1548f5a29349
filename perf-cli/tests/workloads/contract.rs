//! What the five calls promise, for keys and values of any bytes.

use perf_runtime::workload::{Client, Fields, PropertySet, Result, Workload, register_workload};

use crate::program;
use crate::support::{Ran, Sandbox, Server};

const WORKERS: usize = 3;
/// One for each worker.
const FIELDS: [&str; WORKERS] = ["plain", "a b`'", "select"];
const SHARED: &str = "shared";
const EXCEPTIONS: [&str; 2] = [
    "Code: 395. DB::Exception: Boom. (THROW_IF) (version 24.8.1.1 (official build))",
    "Code: 395, e.displayText() = DB::Exception: Boom, e.what() = DB::Exception",
];

/// What could be taken for SQL, a placeholder, an error, or the end of a value, a row or the data.
fn awkward() -> Vec<Vec<u8>> {
    let texts =
        ["", "\n\n", "\\N", "\\", "\t\r\0", "'); SELECT 1; --", "? {x:String} $1", "é FORMAT Null"];
    let texts = texts.into_iter().chain(EXCEPTIONS).map(Vec::from);
    texts.chain([(0..=255).collect(), vec![0xff]]).collect()
}

fn every_field(value: &[u8]) -> Fields {
    FIELDS.map(|name| (name.to_owned(), value.to_vec())).into()
}

fn one_field(name: &str, value: &[u8]) -> Fields {
    [(name.to_owned(), value.to_vec())].into()
}

register_workload!("contract", Contract);

struct Contract;

impl Workload for Contract {
    type Worker = usize;

    fn init(_: &PropertySet) -> Result<Self> {
        Ok(Contract)
    }

    fn init_worker(&self, index: usize) -> Result<usize> {
        Ok(index)
    }

    async fn insert(&self, _: &mut usize, client: &mut Client, _: u64) -> Result {
        for bytes in awkward().into_iter().chain([SHARED.into()]) {
            client.insert(bytes.clone(), every_field(&bytes)).await?;
        }
        Ok(())
    }

    async fn transaction(&self, worker: &mut usize, client: &mut Client) -> Result {
        // No update undoes another worker's, of another field of the same record.
        let own = FIELDS[*worker];
        for value in ["1", "2", "1"].map(str::as_bytes) {
            client.update(SHARED, one_field(own, value)).await?;
            assert_eq!(client.read(SHARED, Some(&[own])).await?, one_field(own, value));
        }
        if *worker == 0 { change_every_record(client).await } else { Ok(()) }
    }

    async fn cleanup(&self, client: &mut Client) -> Result {
        let fields = client.read(SHARED, None).await?;
        assert!(
            fields == every_field(SHARED.as_bytes()) || fields == every_field(b"1"),
            "{fields:?}"
        );
        Ok(())
    }
}

async fn change_every_record(client: &mut Client) -> Result {
    let mut keys = awkward();
    for (key, value) in keys.iter().zip(keys.iter().rev()) {
        client.update(key, one_field(FIELDS[1], value)).await?;
        let mut expected = every_field(key);
        expected.insert(FIELDS[1].to_owned(), value.clone());
        assert_eq!(client.read(key, None).await?, expected);
    }
    let scan = async |client: &mut Client, start: &[u8], count| -> Result<Vec<_>> {
        let records = client.scan(start, count, Some(&[])).await?;
        Ok(records.into_iter().map(|record| record.key).collect())
    };
    keys.push(SHARED.into());
    keys.sort();
    assert_eq!(scan(client, b"", 100).await?, keys);
    let deleted = keys.remove(3);
    client.delete(&deleted).await?;
    assert_eq!(scan(client, &keys[2], 3).await?, keys[2..5]);
    client.insert(deleted.clone(), every_field(b"\n\n")).await?;
    assert_eq!(client.read(&deleted, None).await?, every_field(b"\n\n"));
    Ok(())
}

fn holds(words: &str) {
    let sandbox = Sandbox::new();
    let fields = FIELDS.join(",");
    sandbox.write("contract", format!("workload=contract\nrecordcount=1\nfieldnames={fields}"));
    let words = format!("-P contract -threads {WORKERS} -p operationcount={WORKERS} {words}");
    let step = |step| Ran::of(&mut program(&sandbox, "ycsb", &format!("{step} {words}")));
    step("load").expect_code(0).expect_text("[INSERT], Return=OK, 13\n");
    step("run").expect_code(0).expect_text("[DELETE], Return=OK, 1\n");
}

pub fn holds_for_a_replacing_insert() {
    holds("--data data -p clickhouse.update=replace");
}

pub fn holds_for_a_lightweight_update() {
    holds("--data data -p clickhouse.update=lightweight");
}

pub fn holds_for_rocksdb() {
    holds("--data data -p clickhouse.update=rocksdb");
}

pub fn holds_on_a_server() {
    let server = Server::start();
    holds(&format!("--tested {} -p table=over_http", server.http()));
    holds(&format!("--tested {} -p table=over_tcp", server.tcp()));
}
