//! The load beside one INSERT of a file of as many such records, on the embedded engine.

use std::time::Instant;

use perf_runtime::internal::plan::Role;
use perf_runtime::internal::side::{Session, SessionConfig, Side, SideConfig};
use perf_runtime::internal::workload::{Driver, Table};

use crate::{driver_on, run};

pub async fn compare(records: u64) {
    let side = Side::start(Role::Tested, SideConfig::default()).await.expect("an engine");
    let mut session = side.session(SessionConfig::default()).await.expect("a session");
    let table = Table { database: None, name: "usertable".into() };

    let bulk = bulk_insert(&mut session, &table, records).await;
    println!("\n| {records} records of 1 kB | seconds | over the bulk INSERT |\n|---|---|---|");
    println!("| one INSERT of a TabSeparated file | {bulk:.2} | 1.00 |");
    for workers in [1, 4] {
        let properties = format!("recordcount={records} threadcount={workers}");
        let mut driver = driver_on(&mut session, &table, &properties).await;
        let time = run(&mut driver, Driver::load).await.elapsed.as_secs_f64();
        count_and_drop(&mut session, &table, records).await;
        println!("| load, threadcount={workers} | {time:.2} | {:.2} |", time / bulk);
    }
    side.stop().await;
}

/// Writing the file is not timed, whereas the load makes its records as it goes.
async fn bulk_insert(session: &mut Session, table: &Table, records: u64) -> f64 {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let file = format!("file('{}/records.tsv', 'TabSeparated'", folder.path().display());
    let each_field = |text: fn(usize) -> String| (0..10).map(text).collect::<Vec<_>>().join(", ");
    let values = each_field(|number| format!("randomPrintableASCII(100, {number})"));
    let columns = each_field(|number| format!("field{number} String"));
    let key = "concat('user', toString(bitShiftRight(intHash64(number), 1)))";
    let write =
        format!("INSERT INTO FUNCTION {file}) SELECT {key}, {values} FROM numbers({records})");
    session.execute(&write).await.expect("a file");
    driver_on(session, table, "recordcount=1").await;

    let start = Instant::now();
    let insert =
        format!("INSERT INTO {table} SELECT *, 0 FROM {file}, 'ycsb_key String, {columns}')");
    session.execute(&insert).await.expect("the bulk INSERT");
    let time = start.elapsed().as_secs_f64();
    count_and_drop(session, table, records).await;
    time
}

async fn count_and_drop(session: &mut Session, table: &Table, records: u64) {
    let count = session.rows(&format!("SELECT count() FROM {table}")).await.expect("a count");
    assert_eq!(count, [[records.to_string()]]);
    session.execute(&format!("{} SYNC", table.drop_statement())).await.expect("a drop");
}
