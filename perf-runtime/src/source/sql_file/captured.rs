//! The folder that `chperf capture` writes, as one test.

use std::path::{self, Component, Path};

use itertools::Itertools;

use super::{Located, add_setup, directive, read as read_queries, script};
use crate::plan::{Plan, Problem, Problems, Step};
use crate::source::{text, validate};
use crate::sql;

pub const SCHEMA: &str = "schema.sql";
pub const DATA: &str = "data.sql";
pub const QUERIES: &str = "queries.sql";

/// Any other folder holds a test in each of its files.
pub fn is_captured(folder: &Path) -> bool {
    let says_so = |text: String| sql::tokens(&text).any(|it| directive::is_captured(it.text));
    text::read(&folder.join(QUERIES)).is_ok_and(says_so)
}

/// The schema and the data are the setup. The runner removes what they create. A DROP would also
/// run before setup, where its name could be that of the production table.
pub fn read(folder: &Path) -> Result<Plan, Problems> {
    let absolute = folder.canonicalize().map_err(|why| Problem::at(folder.display(), why))?;
    let mut plan = read_queries(&folder.join(QUERIES))?;
    plan.name = absolute.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let own_setup = std::mem::take(&mut plan.setup);
    for file in [SCHEMA, DATA].map(|name| folder.join(name)) {
        let text = text::read(&file)?;
        let script = script::read(&text).map_err(|mistake| mistake.in_file(&file))?;
        for code in script.statements.iter().map(|statement| statement.code) {
            let located = with_absolute_file(code.text, folder)
                .map_err(|why| Problem::at(format!("{}:{}", file.display(), code.line), why))?;
            add_setup(&mut plan, &file, Located { text: &located, ..code })
                .map_err(|mistake| mistake.in_file(&file))?;
        }
    }
    plan.setup.extend(own_setup);
    validate(&plan).map_err(|problems| problems.or_at(folder.display()))?;
    Ok(plan)
}

/// Advice for the first statement of a `.sql` file that only a cluster can run.
pub fn hint<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Option<String> {
    steps.into_iter().find_map(|step| {
        let origin = step.origin.as_deref()?;
        let (file, _line) = origin.rsplit_once(':').filter(|(file, _)| file.ends_with(".sql"))?;
        let words = sql::code(sql::without_data(&step.sql.tested)).filter(|it| !it.is("="));
        let mut pairs = words.tuple_windows();
        let needs_cluster = pairs.any(|(first, second)| {
            let engines = ["Replicated", "Shared", "Distributed"];
            first.is("ON") && second.is("CLUSTER")
                || first.is("ENGINE") && engines.iter().any(|it| second.text.starts_with(it))
        });
        needs_cluster.then(|| {
            format!(
                "{origin} is written for a cluster, which the embedded engine is not; `chperf capture --schema {file} --query-log FILE --out DIR` makes the schema local and gives it data"
            )
        })
    })
}

#[derive(Debug, thiserror::Error)]
enum FileError {
    #[error("{0} is outside the folder; move the file into it, and give its path from there")]
    Outside(String),
    #[error("cannot read {0}: {1}")]
    Unreadable(String, std::io::Error),
}

/// The file of a `FROM INFILE` is named from the folder, wherever the run starts.
fn with_absolute_file(statement: &str, folder: &Path) -> Result<String, FileError> {
    let Some(token) = sql::infile(statement) else { return Ok(statement.to_owned()) };
    let name = sql::unquoted(token.text);
    if !Path::new(&name).components().all(|it| matches!(it, Component::Normal(_))) {
        return Err(FileError::Outside(name));
    }
    let file = folder.join(&name);
    let unreadable = |why| FileError::Unreadable(name.clone(), why);
    let target = file.canonicalize().map_err(unreadable)?;
    if !target.starts_with(folder.canonicalize().map_err(unreadable)?) {
        return Err(FileError::Outside(name));
    }
    let file = path::absolute(&file).map_err(unreadable)?;
    let (before, after) = (&statement[..token.offset], &statement[token.end()..]);
    Ok(format!("{before}{}{after}", sql::literal(&file.to_string_lossy())))
}
