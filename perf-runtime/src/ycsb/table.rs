//! Checks that a load or a run may use its table. Nothing here drops or empties one.

use super::Abort;
use super::args::{Args, Step};
use crate::side::Session;
use crate::sql::identifier;
use crate::workload::internal::{Creator, Job, Table};

/// The default database. Unlike a test's scratch database, it stays from load to run.
const DATABASE: &str = "chperf_ycsb";

pub async fn prepare(session: &mut Session, job: &Job, args: &Args) -> Result<Table, Abort> {
    let named = session.side().spec().database().map(str::to_owned);
    let database = named.clone().unwrap_or_else(|| DATABASE.to_owned());
    let table = Table { database: Some(database), name: job.settings.table.clone() };
    if !job.has_table {
        return Ok(table);
    }
    let mut creator = table.creator(session, job).await.map_err(Abort::broken)?;
    // A run that only inserts has no load before it.
    if creator.is_none() && (args.step == Step::Load || job.settings.records.count == 0) {
        let database = format!("CREATE DATABASE IF NOT EXISTS {}", identifier(DATABASE));
        for create in
            named.is_none().then_some(database).into_iter().chain([table.create_statement(job)])
        {
            let failed = |error| Abort::broken(format!("cannot create {table}: {error}"));
            session.execute(&create).await.map_err(failed)?;
        }
        creator = table.creator(session, job).await.map_err(Abort::broken)?;
    }
    let refusal = match creator {
        Some(Creator::ThisJob) => return Ok(table),
        Some(Creator::User) if args.allow_change_existing => return Ok(table),
        Some(Creator::User) => format!(
            "{table} exists and chperf did not make it; name another with -p table=NAME, \
             or allow writes to it with --allow-change-existing"
        ),
        Some(Creator::AnotherJob { engine }) => format!(
            "{table} was loaded with other fields or another engine ({engine}); give the same \
             field and `clickhouse.` properties as then, or name another with -p table=NAME"
        ),
        None if session.side().spec().is_ours() => {
            format!("there is no table {table}; `ycsb load` it first, with the same --data DIR")
        }
        None => format!("there is no table {table}; `ycsb load` it first"),
    };
    Err(Abort::bad_input(refusal))
}
