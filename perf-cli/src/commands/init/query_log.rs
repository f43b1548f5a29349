//! The logged queries that can run again, as they are, on the server's own tables.

use perf_runtime::internal::side::SideSpec;
use perf_runtime::internal::sql;

use crate::commands::capture::CaptureError;
use crate::commands::capture::log::{self, LoggedQuery};
use crate::commands::capture::server::Server;

/// Returns the queries with the most total time, in descending order.
#[tokio::main(flavor = "current_thread")]
pub async fn costliest(
    server: &SideSpec,
    top: u16,
    days: u16,
) -> Result<Vec<LoggedQuery>, CaptureError> {
    let mut queries = log::of_server(&mut Server::connect(server).await?, top, days).await?.queries;
    queries.retain(|query| {
        !query.is_cut() && !query.reads_temporary_table() && can_be_rerun(&query.text)
    });
    queries.truncate(top.into());
    match queries.is_empty() {
        true => Err(CaptureError::EmptyLog { server: server.to_string(), days }),
        false => Ok(queries),
    }
}

/// The current database, if the query reads from it.
pub fn database(query: &LoggedQuery) -> Option<&str> {
    let database = query.database.as_deref()?;
    let prefixes = [format!("{database}."), format!("{}.", sql::identifier(database))];
    let is_read = query.tables.iter().any(|name| prefixes.iter().any(|it| name.starts_with(it)));
    is_read.then_some(database)
}

/// The server hides secrets in its log, and bytes that are not UTF-8 do not reach us.
fn can_be_rerun(text: &str) -> bool {
    !sql::writes(text)
        && !text.contains("'[HIDDEN]'")
        && !text.contains(char::REPLACEMENT_CHARACTER)
}
