//! A stand-in for `clickhouse client` that goes over HTTP.

use std::io::{self, Write};

use super::AnyError;
use super::arguments::Arguments;
use crate::side::SideSpec;
use crate::side::http::Connection;
use crate::side::http::request::{self, Options};
use crate::side::protocol::Launch;
use crate::side::spec::Kind;
use crate::sql;

pub(super) fn run(launch: &Launch, arguments: Arguments) -> Result<(), AnyError> {
    let spec = launch.server.parse::<SideSpec>()?.with_password(&launch.password);
    let Kind::Server { endpoint, database } = spec.0 else {
        return Err("no server is named".into());
    };
    let is_local = |host: &str| ["localhost", "127.0.0.1", "::1"].contains(&host);
    let is_same = |host: &str| host == endpoint.host || is_local(host) && is_local(&endpoint.host);
    if !arguments.host.as_deref().is_none_or(is_same)
        || arguments.port.as_ref().is_some_and(|port| *port != endpoint.port.to_string())
    {
        return Err(format!("this stand-in for clickhouse client reaches only {endpoint}").into());
    }
    let statements = arguments.statements(io::stdin())?;
    let session = (statements.len() > 1).then(|| format!("{:x}", rand::random::<u128>()));

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    for (index, sql) in statements.iter().enumerate() {
        let mut options = Options::from([("default_format".into(), arguments.format())]);
        // Naming the database again would undo the session's USE.
        if let Some(name) = arguments.database.as_ref().or(database.as_ref())
            && !statements[..index].iter().any(|sql| sql::kind(sql) == sql::StatementKind::Use)
        {
            options.insert("database".into(), name);
        }
        options
            .extend(arguments.settings.iter().rev().map(|(name, value)| (name.into(), &**value)));
        options.extend(arguments.query_id.as_deref().map(|id| ("query_id".into(), id)));
        if let Some(session) = &session {
            options.insert("session_id".into(), session);
            if index + 1 == statements.len() && launch.library.is_some() {
                options.insert("close_session".into(), "1");
            }
        }
        if launch.library.is_none() {
            // An older server would end a failed result as if it had succeeded.
            options.insert("wait_end_of_query".into(), "1");
        }
        let request = match sql::awaits_data(sql) {
            true => request::insert(&endpoint, sql, options, io::stdin())?,
            false => request::statement(&endpoint, sql, options, Options::new())?,
        };
        runtime.block_on(async {
            let mut connection = Connection::new(endpoint.clone());
            let mut response = connection.send(request).await?;
            while let Some(chunk) = response.chunk().await? {
                io::stdout().write_all(&chunk)?;
            }
            Ok::<_, AnyError>(())
        })?;
    }
    Ok(())
}
