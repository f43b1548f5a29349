//! The steps of a capture, in order.

use itertools::Itertools;
use perf_runtime::internal::harness::BadInput;
use perf_runtime::internal::plan::CapturedData;
use perf_runtime::internal::source::captured;

use super::engine::{Engine, Vocabulary};
use super::error::CaptureError;
use super::folder::Draft;
use super::log::{self, Log};
use super::queries::{self, Context, Limits, Query};
use super::render::Contents;
use super::schema::{self, Catalog, Created, Schema};
use super::server::Server;
use super::{Args, data};

/// What the command prints.
pub struct Outcome {
    pub summary: String,
    pub warnings: Vec<String>,
}

pub async fn capture(args: &Args) -> Result<Outcome, CaptureError> {
    let draft = Draft::new(&args.out)?;
    let dump = schema::dump::read(&args.schema)?;
    let mut server = match &args.server {
        Some(url) => Some(Server::connect(url).await?),
        None => None,
    };
    let mut reader = Engine::start(&args.engine).await?;
    let known = reader.vocabulary().await?;
    let log = match &mut server {
        Some(server) if args.query_log.is_empty() => {
            log::of_server(server, args.top, args.days).await?
        }
        _ => log::of_files(&reader, &args.query_log, args.log_format.as_deref(), args.top).await?,
    };

    let database = args.database.as_deref().or(args.server.as_ref().and_then(|url| url.database()));
    // Migrations seldom name their database, and some logs do not.
    let logged =
        log.queries.iter().map(|it| (&*it.text, it.database.as_deref().unwrap_or_default()));
    let database = database.map(str::to_owned).or_else(|| schema::most_read_database(logged));
    let database = database.as_deref().unwrap_or("default");
    let now = &clock(&log);
    let context = Context { known: &known, database, parameters: &args.param, now };
    let prepared = log.queries.iter().map(|it| (it, queries::prepare(it, &context))).collect_vec();
    let texts = || prepared.iter().flat_map(|(_, query)| query).map(text_and_database);
    let steps = match &mut server {
        Some(server) => schema::fetch::definitions(server, texts()).await?,
        None => dump,
    };
    let mut catalog = schema::replay::run(&mut reader, &known, &steps, database).await?;
    reader.stop().await;
    let data = if args.sample.is_some() { CapturedData::Sample } else { CapturedData::StandIn };
    catalog.complete(data, &known);

    let limits = Limits { top: args.top.into(), coverage: args.coverage / 100.0 };
    let (mut selection, objects, mut local) = loop {
        let mut selection = queries::select(&prepared, log.total_milliseconds, &catalog, &limits);
        let objects = move_into_one_database(&mut selection.queries, &catalog, now);
        let mut local = Engine::start(&args.engine).await?;
        if create(&mut local, &objects, &known, &mut catalog).await? {
            break (selection, objects, local);
        }
        local.stop().await;
    };
    let mut settings = queries::combine(&mut selection.queries);
    let zone = match &mut server {
        Some(server) => server.time_zone().await,
        None => Some("UTC".to_owned()),
    };
    settings.extend(zone.map(|zone| ("session_timezone".to_owned(), zone)));
    let mut contents = Contents {
        data,
        log: &log,
        selection,
        objects,
        settings,
        switches: local.enabled.clone(),
        now,
        skipped_statements: catalog.skipped,
        data_notes: Vec::new(),
    };
    if contents.selection.queries.is_empty() {
        let reasons = contents.omissions().iter().take(10).join("\n  ");
        return Err(BadInput::new(format!(
            "none of the log's queries can be captured:\n  {reasons}"
        ))
        .into());
    }

    let filled =
        data::fill(&mut local.session, server.as_mut(), &contents, args, draft.path()).await?;
    local.stop().await;
    contents.data_notes = filled.notes;
    draft.write(captured::SCHEMA, &contents.schema())?;
    draft.write(captured::DATA, &filled.sql)?;
    draft.write("README.md", &contents.readme())?;
    // Without this file, what a killed capture leaves is no test.
    draft.write(captured::QUERIES, &contents.queries())?;
    draft.publish()?;
    Ok(Outcome {
        summary: contents.summary(),
        warnings: [filled.warnings, contents.omissions()].concat(),
    })
}

fn text_and_database(query: &Query) -> (&str, &str) {
    (&query.text, &query.database)
}

/// The time that takes the place of `now()`: that of the log's last run, or else the present.
fn clock(log: &Log) -> String {
    let last_run = log.queries.iter().filter_map(|query| query.last_run.clone()).max();
    last_run.unwrap_or_else(|| jiff::Timestamp::now().strftime("%F %T").to_string())
}

fn move_into_one_database(queries: &mut [Query], catalog: &Catalog, now: &str) -> Vec<Created> {
    let schema = Schema::of(catalog, &queries.iter().map(text_and_database).collect_vec());
    for query in queries {
        query.text = schema.renamed(&query.text, &query.database);
    }
    schema.created(now)
}

/// Returns false if an object fails in its final form. The catalog then counts it as refused.
async fn create(
    local: &mut Engine,
    objects: &[Created],
    known: &Vocabulary,
    catalog: &mut Catalog,
) -> Result<bool, CaptureError> {
    for object in objects {
        if let Err(reason) = local.define(&object.sql, known).await? {
            catalog.refused.insert(object.original.clone(), reason);
            return Ok(false);
        }
    }
    Ok(true)
}
