//! A stand-in for `clickhouse client` that goes over HTTP.

use std::io::{self, Read, Write};

use clickhouse::Client;

use super::arguments::Arguments;
use super::protocol::{self, Launch};
use super::{AnyError, shape};
use crate::side::spec::Kind;
use crate::side::{SideSpec, http};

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
        let mut client = http::client(&endpoint)?.0;
        for (name, value) in arguments.settings.iter().rev() {
            client = match name.strip_prefix("param_").filter(|_| launch.library.is_some()) {
                Some(name) => client.with_setting(format!("{}{name}", protocol::PARAMETER), value),
                None => client.with_setting(name, value),
            };
        }
        // Named again, the database would undo a session's USE.
        if let Some(name) = arguments.database.as_ref().or(database.as_ref())
            && !statements[..index].iter().any(|sql| crate::sql::keyword(sql) == "USE")
        {
            client = client.with_database(name);
        }
        if let Some(id) = &arguments.query_id {
            client = client.with_setting("query_id", id);
        }
        if let Some(session) = &session {
            client = client.with_setting("session_id", session);
            if index + 1 == statements.len() && launch.library.is_some() {
                client = client.with_setting("close_session", "1");
            }
        }
        let ended = match shape::awaits_data(sql) {
            true => runtime.block_on(insert(&client, sql)),
            false => runtime.block_on(print(&client, sql, arguments.format(), launch)),
        };
        ended.map_err(|why| match why.downcast_ref() {
            Some(why) => http::explain(&endpoint, why).into(),
            None => why,
        })?;
    }
    Ok(())
}

async fn insert(client: &Client, sql: &str) -> Result<(), AnyError> {
    let mut insert = client.insert_formatted_with(sql);
    loop {
        let mut chunk = Vec::with_capacity(1 << 20);
        let count = io::stdin().take(1 << 20).read_to_end(&mut chunk)?;
        insert.send(chunk.into()).await?;
        if count == 0 {
            return Ok(insert.end().await?);
        }
    }
}

async fn print(client: &Client, sql: &str, format: &str, launch: &Launch) -> Result<(), AnyError> {
    let mut query = client.query_raw(sql);
    if launch.library.is_none() {
        // An older server would end a failed result as if it had succeeded.
        query = query.with_setting("wait_end_of_query", "1");
    }
    let mut cursor = query.fetch_bytes(format)?;
    let mut tail = http::Tail::default();
    loop {
        match cursor.next().await {
            Ok(Some(chunk)) => {
                io::stdout().write_all(&chunk)?;
                tail.push(chunk);
            }
            Ok(None) => return Ok(()),
            Err(why) => return Err(tail.exception().map_or(why.into(), AnyError::from)),
        }
    }
}
