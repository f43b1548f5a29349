//! Gives the folder's tables their rows: a sample, or a stand-in.

use std::path::Path;

use itertools::Itertools;
use perf_runtime::internal::side::Session;
use perf_runtime::internal::sql::{self, Object};

use super::error::CaptureError;
use super::render::Contents;
use super::server::Server;
use super::{Args, analysis, sample, stand_in, syntax};

const WITHOUT_ROWS: [&str; 6] =
    ["View", "MaterializedView", "Dictionary", "Merge", "Null", "GenerateRandom"];

pub struct Filled {
    pub sql: String,
    pub notes: Vec<String>,
    /// The notes that the user should see at once.
    pub warnings: Vec<String>,
}

/// `local` has the folder's schema, with no rows.
pub async fn fill(
    local: &mut Session,
    mut server: Option<&mut Server>,
    contents: &Contents<'_>,
    args: &Args,
    folder: &Path,
) -> Result<Filled, CaptureError> {
    if let Some(zone) = contents.settings.get("session_timezone") {
        local.execute(&format!("SET session_timezone = {}", sql::literal(zone))).await?;
    }
    let queries = contents.selection.queries.iter().map(|query| analysis::Query {
        name: query.name.clone(),
        sql: query.text.clone(),
        settings: query.settings.clone(),
        parameters: query.parameters.clone(),
    });
    let analysis = analysis::analyse(local, &queries.collect_vec()).await?;

    let (mut tables, mut unread) = (Vec::new(), Vec::new());
    for object in &contents.objects {
        let table = analysis.catalog.tables.get(&Object::table(local.database(), &object.name));
        if table.is_none_or(|table| WITHOUT_ROWS.contains(&table.engine.as_str())) {
            continue;
        }
        let name = object.name.clone();
        if let (Some(source), Some(server)) = (&object.rows_from, &mut server)
            && server.has_locally(source).await
        {
            tables.push(sample::Table { name, source: syntax::qualified(source) });
        } else {
            unread.push(format!(
                "{name} is empty, since a sample reads no queue and no other system"
            ));
        }
    }
    let (sql, notes, warnings) = match (args.sample, server) {
        (Some(rows), Some(server)) => {
            let sample = sample::take(server, local, &analysis, &tables, rows, folder).await?;
            (sample.sql, sample.notes, [unread, sample.warnings].concat())
        }
        (_, server) => {
            let now = local
                .rows(&format!("SELECT toUnixTimestamp({})", sql::literal(contents.now)))
                .await?;
            let now =
                jiff::Timestamp::from_second(now.concat().concat().parse().unwrap_or_default());
            let options = stand_in::Options {
                rows: args.rows,
                seed: args.seed,
                now: now.unwrap_or_default(),
                sources: tables.into_iter().map(|table| (table.name, table.source)).collect(),
            };
            let server = server.map(|server| &mut server.session);
            let stand_in = stand_in::generate(local, server, &analysis, &options).await?;
            (stand_in.sql, Vec::new(), stand_in.notes)
        }
    };
    let warnings = [warnings, analysis.notes].concat();
    Ok(Filled { sql, notes: [notes, warnings.clone()].concat(), warnings })
}
