//! Which table a load or a run may use. Nothing here drops or empties one.

use super::Stop;
use super::args::{Args, Step};
use crate::side::Session;
use crate::sql::identifier;
use crate::workload::internal::{Job, Maker, Table};

/// Where the side's URL names none. Unlike a test's scratch database, it stays from load to run.
const DATABASE: &str = "chperf_ycsb";

pub async fn prepare(session: &mut Session, job: &Job, args: &Args) -> Result<Table, Stop> {
    let named = session.side().spec().database().map(str::to_owned);
    let database = named.clone().unwrap_or_else(|| DATABASE.to_owned());
    let table = Table { database: Some(database), name: job.settings.table.clone() };
    let mut maker = table.maker(session, job).await.map_err(Stop::broken)?;
    // A run that only inserts has no load before it.
    if maker.is_none() && (args.step == Step::Load || job.settings.records.count == 0) {
        let database = format!("CREATE DATABASE IF NOT EXISTS {}", identifier(DATABASE));
        for create in
            named.is_none().then_some(database).into_iter().chain([table.create_statement(job)])
        {
            let failed = |error| Stop::broken(format!("cannot create {table}: {error}"));
            session.execute(&create).await.map_err(failed)?;
        }
        maker = table.maker(session, job).await.map_err(Stop::broken)?;
    }
    let refusal = match maker {
        Some(Maker::ThisJob) => return Ok(table),
        Some(Maker::User) if args.allow_change_existing => return Ok(table),
        Some(Maker::User) => format!(
            "{table} exists and chperf did not make it; name another with -p table=NAME, \
             or allow writes to it with --allow-change-existing"
        ),
        Some(Maker::AnotherJob { engine }) => format!(
            "{table} was loaded with other fields or another engine ({engine}); give the same \
             field and `clickhouse.` properties as then, or name another with -p table=NAME"
        ),
        None if session.side().spec().is_ours() => {
            format!("there is no table {table}; `ycsb load` it first, with the same --data DIR")
        }
        None => format!("there is no table {table}; `ycsb load` it first"),
    };
    Err(Stop::bad_input(refusal))
}
