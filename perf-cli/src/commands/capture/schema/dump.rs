//! A schema in files: migrations, or what `SHOW CREATE` printed.

use std::path::PathBuf;

use itertools::Itertools;
use perf_runtime::internal::plan::{Problem, Step};
use perf_runtime::internal::source::sql_file;
use perf_runtime::internal::sql::{self, StatementKind};

use crate::commands::capture::syntax;

pub fn read(paths: &[PathBuf]) -> Result<Vec<Step>, Problem> {
    let steps = paths.iter().map(|path| sql_file::read_steps_with(path, as_script));
    let steps: Vec<Step> = steps.flatten_ok().try_collect()?;
    match steps.iter().find(|step| sql::kind(&step.sql.tested) == StatementKind::Unknown) {
        None => Ok(steps),
        Some(step) => Err(Problem::at(
            step.origin.as_deref().unwrap_or_default(),
            "this does not start like a statement; put `--` before a note, and save the output of SHOW CREATE with no header, in the format TSV or TSVRaw",
        )),
    }
}

/// `SHOW CREATE` prints no semicolon, and by default puts a statement on one line with escapes.
/// Every statement stays on its line, so that an error names the right one.
fn as_script(text: &str) -> String {
    let is_escaped = |line: &str| {
        let first = line.find(['\\', '\'']);
        line.starts_with("CREATE ") && first.is_some_and(|at| line[at..].starts_with('\\'))
    };
    let unescaped = |line: &str| match is_escaped(line) {
        true => sql::unescaped(line.as_bytes(), None).replace('\n', " "),
        false => line.to_owned(),
    };
    let text = text.lines().map(unescaped).join("\n");
    let unended =
        sql::with_depth(sql::code(&text)).tuple_windows().filter(|((_, last), (depth, next))| {
            *depth == 0
                && next.text == "CREATE"
                && text[..next.offset].ends_with('\n')
                && !last.is(";")
        });
    let ends = unended.map(|((_, last), _)| (last.end()..last.end(), ";".to_owned()));
    syntax::edited(&text, ends.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_output_of_show_create_becomes_statements() {
        let printed = "CREATE TABLE a\\n(`x` String DEFAULT \\'\\\\n\\')\nCREATE VIEW b\nAS SELECT '\\n'\n\nCREATE VIEW c AS SELECT 1;";
        assert_eq!(
            as_script(printed),
            "CREATE TABLE a (`x` String DEFAULT '\\n');\nCREATE VIEW b\nAS SELECT '\\n';\n\nCREATE VIEW c AS SELECT 1;"
        );
    }
}
