//! A stand-in for `clickhouse local`. The one in libchdb exits with 0 even after an error.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::arguments::Arguments;
use super::execute::{Engine, Job};
use super::host::{self, Options};
use super::pool::{Session, SessionSetup};
use super::{AnyError, chdb};
use crate::side::protocol::Launch;
use crate::sql;

pub(super) fn run(home: &Path, launch: &Launch, arguments: Arguments) -> Result<(), AnyError> {
    let library = launch.library.as_ref().ok_or("this side has no `local`")?;
    let mut input = chdb::take_stdin()?;
    let mut statements = arguments.statements(&input)?;
    // The folder is removed with `home` when the script ends.
    let scratch = tempfile::tempdir_in(home)?.keep();
    if let Some(create) = input_table(&arguments, &statements, &mut input, &scratch)? {
        statements.insert(0, create);
    }

    let data = arguments.path.as_ref().map_or(scratch.join("data"), PathBuf::from);
    let options = Options { data, config: None };
    if let Some(python) = &library.python {
        // Python ends as soon as this process does.
        host::command(python, library, &options, &scratch)?.stdout(Stdio::null()).spawn()?;
    }
    let engine = Engine::start(library, &options, &scratch)?;
    let setup = SessionSetup::new(arguments.database.as_deref(), &arguments.settings);
    let mut session = Session::default();
    for sql in &statements {
        let text: &mut dyn Read = match sql::awaits_data(sql) {
            true => &mut sql.as_bytes().chain(&b"\n"[..]).chain(&input),
            false => &mut sql.as_bytes(),
        };
        let job = Job {
            setup: &setup,
            session: Some(&mut session),
            id: None,
            format: arguments.format(),
            limit: None,
            out: Some(&mut io::stdout()),
        };
        engine.run(job, Engine::read_head(text)?, text)?;
    }
    if arguments.path.is_some() {
        drop(session);
        engine.pool.close();
    }
    Ok(())
}

/// The statement that offers `--file`, or standard input, as a table.
fn input_table(
    arguments: &Arguments,
    statements: &[String],
    input: &mut impl Read,
    scratch: &Path,
) -> io::Result<Option<String>> {
    let table = &arguments.table;
    let is_asked_for = table.structure.is_some() || table.format.is_some() || table.file.is_some();
    if !is_asked_for || table.file.is_none() && statements.iter().any(|s| sql::awaits_data(s)) {
        return Ok(None);
    }
    let file = match table.file.as_deref().filter(|file| *file != "-") {
        Some(file) => file.to_owned(),
        None => {
            let copy = scratch.join("input");
            io::copy(input, &mut std::fs::File::create(&copy)?)?;
            copy.display().to_string()
        }
    };
    let by_default = if table.file.is_some() { "auto" } else { arguments.format() };
    Ok(Some(format!(
        "CREATE VIEW IF NOT EXISTS {} AS SELECT * FROM file({}, {}, {})",
        sql::identifier(table.name.as_deref().unwrap_or("table")),
        sql::literal(&file),
        sql::literal(table.format.as_deref().unwrap_or(by_default)),
        sql::literal(table.structure.as_deref().unwrap_or("auto")),
    )))
}
