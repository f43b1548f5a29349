//! Exports of a query log, which the embedded ClickHouse reads.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use perf_runtime::internal::harness::{BadInput, warn};
use perf_runtime::internal::plan::Problem;
use perf_runtime::internal::report::text;
use perf_runtime::internal::side::{QueryError, Session, SessionConfig};
use perf_runtime::internal::sql;

use super::ranking::{Table, rank};
use super::{Log, candidates};
use crate::commands::capture::engine::{Engine, brief};
use crate::commands::capture::error::CaptureError;

const SETTINGS: [(&str, &str); 9] = [
    // A type would be guessed from the first rows, and a later one may not fit it.
    (
        "schema_inference_hints",
        "query String, Settings String, query_duration_ms String, event_time String, \
         current_database String, query_id String",
    ),
    ("input_format_json_try_infer_named_tuples_from_objects", "0"),
    ("input_format_csv_skip_trailing_empty_lines", "1"),
    ("input_format_tsv_skip_trailing_empty_lines", "1"),
    // A mapped file would count as memory in use.
    ("storage_file_read_method", "pread"),
    // Each thread holds blocks of its own.
    ("max_threads", "2"),
    ("max_parsing_threads", "2"),
    ("max_block_size", "8192"),
    ("min_chunk_bytes_for_parallel_parsing", "2000000"),
];

/// Without a `format`, ClickHouse goes by a file's extension, or else by its content.
pub async fn of_files(
    engine: &Engine,
    files: &[PathBuf],
    format: Option<&str>,
    top: u16,
) -> Result<Log, CaptureError> {
    let mut config: SessionConfig = engine.session.config();
    config.settings.extend(SETTINGS.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let mut session = engine.session.side().session(config).await?;
    let mut selects = Vec::new();
    for (at, file) in files.iter().enumerate() {
        let link = link(&session, file, at).map_err(|why| {
            Problem::at(file.display(), format_args!("cannot read the file: {why}"))
        })?;
        selects.push(runs(&mut session, file, &link, format).await?);
    }
    let names = files.iter().map(|file| file.display()).join(", ");
    let log = rank(&mut session, &selects.join(" UNION ALL "), candidates(top), None).await;
    let log = log.map_err(|why| unreadable(&names, why))?;
    if log.queries.is_empty() {
        return Err(BadInput::new(format!(
            "{names}: no row is a SELECT that finished and read a table of yours; export the rows of system.query_log whose type is QueryFinish"
        ))
        .into());
    }
    Ok(log)
}

/// Gives the file a plain name among the engine's own, since `*` or `{` in a path is a pattern.
fn link(session: &Session, file: &Path, number: usize) -> std::io::Result<String> {
    if !file.metadata()?.is_file() {
        return Err(std::io::Error::other("it is read twice, so it cannot be a folder or a pipe"));
    }
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let name =
        format!("{number}_{}", name.replace(|c: char| c != '.' && !c.is_alphanumeric(), "_"));
    let folder = session.side().data_folder().expect("we have started the engine");
    let link = folder.join("user_files").join(name);
    std::os::unix::fs::symlink(file.canonicalize()?, &link)?;
    Ok(link.to_string_lossy().into_owned())
}

async fn runs(
    session: &mut Session,
    file: &Path,
    link: &str,
    format: Option<&str>,
) -> Result<String, CaptureError> {
    let name = format!("file({}, {})", sql::literal(link), sql::literal(format.unwrap_or("auto")));
    let described = session.rows(&format!("DESCRIBE {name}")).await;
    let described = described.map_err(|why| unreadable(&file.display().to_string(), why))?;
    let columns: Vec<_> = described.into_iter().filter_map(|row| row.into_iter().next()).collect();
    let has = |column| columns.iter().any(|name| name.trim().eq_ignore_ascii_case(column));
    if !has("query") {
        let message = format!(
            "there is no column `query`, only {}; export the log in a format with names, such as JSONEachRow. If the first line has the names, with commas or tabs between them, pass --log-format CSVWithNames or TSVWithNames",
            text::line(&columns.join(", "), 100)
        );
        return Err(Problem::at(file.display(), message).into());
    }
    if !has("query_duration_ms") {
        let file = file.display();
        warn(format_args!(
            "{file} has no column `query_duration_ms`, so every run counts the same"
        ));
    }
    Ok(Table { name: &name, columns: &columns, is_export: true }.runs())
}

fn unreadable(files: &str, why: QueryError) -> CaptureError {
    let QueryError::Server { message, .. } = why else { return why.into() };
    let row = message.split_once("(at row ").and_then(|(_, rest)| rest.split_once(')'));
    let row = row.map(|(number, _)| format!(" at row {number}")).unwrap_or_default();
    let cause = brief(message.split(": while executing").next().unwrap_or_default());
    let fix =
        "Export it again as ClickHouse writes it, in UTF-8, or name its format with --log-format.";
    Problem::at(files, format_args!("ClickHouse cannot read this log{row}: {cause}\n{fix}")).into()
}
