//! The command line of `clickhouse client` and `clickhouse local`. Any option may be a setting,
//! whose names only the engine knows, so it cannot be declared to a parser.

use std::io::Read;

use super::AnyError;
use crate::sql;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Arguments {
    pub queries: Vec<String>,
    pub format: Option<String>,
    pub database: Option<String>,
    pub query_id: Option<String>,
    pub host: Option<String>,
    pub port: Option<String>,
    /// These include `param_NAME`. They are in reverse order, so that the last one given wins.
    pub settings: Vec<(String, String)>,
    pub table: Table,
    pub path: Option<String>,
}

/// The table that `local` makes of its input.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Table {
    pub name: Option<String>,
    pub structure: Option<String>,
    pub format: Option<String>,
    pub file: Option<String>,
}

/// These options take no value, and change nothing here.
const SWITCHES: [&str; 10] = [
    "multiquery",
    "n",
    "multiline",
    "m",
    "tmp",
    "time",
    "t",
    "stacktrace",
    "secure",
    "no_warnings",
];

pub(super) fn parse(words: &[String]) -> Result<Arguments, String> {
    let mut arguments = Arguments::default();
    let mut words = words.iter().peekable();
    while let Some(word) = words.next() {
        let (name, attached) = if let Some(long) = word.strip_prefix("--") {
            long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)))
        } else if let Some(short) = word.strip_prefix('-') {
            // Short options may be joined, as in `-nq SQL` and `-qSQL`.
            let short = short.trim_start_matches(['n', 'm', 't']);
            let (name, value) = short.split_at_checked(1).unwrap_or(("n", ""));
            (name, Some(value).filter(|value| !value.is_empty()))
        } else {
            ("query", Some(word.as_str()))
        };
        let name = match name.starts_with("param_") {
            true => name.to_owned(),
            false => name.replace('-', "_"),
        };
        if SWITCHES.contains(&name.as_str()) {
            continue;
        }
        // A query may begin with a comment, and a setting's value may be negative.
        let is_value = |next: &&String| {
            !next.starts_with('-') || next.contains('\n') || next.parse::<f64>().is_ok()
        };
        let value = attached.or_else(|| words.next_if(is_value).map(String::as_str));
        let needed = || value.map(str::to_owned).ok_or(format!("{word} needs a value"));
        match name.as_str() {
            "query" | "q" => arguments.queries.push(needed()?),
            "queries_file" => {
                let file = needed()?;
                let read = std::fs::read_to_string(&file);
                arguments.queries.push(read.map_err(|why| format!("cannot read {file}: {why}"))?);
            }
            "format" | "f" | "output_format" => arguments.format = Some(needed()?),
            "database" | "d" => arguments.database = Some(needed()?),
            "query_id" => arguments.query_id = Some(needed()?),
            "port" => arguments.port = Some(needed()?),
            "host" | "h" => arguments.host = Some(needed()?),
            "path" => arguments.path = Some(needed()?),
            "table" | "N" => arguments.table.name = Some(needed()?),
            "structure" | "S" => arguments.table.structure = Some(needed()?),
            "input_format" => arguments.table.format = Some(needed()?),
            "file" | "F" => arguments.table.file = Some(needed()?),
            _ => arguments.settings.insert(0, (name, value.unwrap_or("1").to_owned())),
        }
    }
    Ok(arguments)
}

impl Arguments {
    /// Without `--query`, the statements are read from `input`.
    pub fn statements(&self, input: impl Read) -> Result<Vec<String>, AnyError> {
        let scripts = match self.queries.is_empty() {
            true => &vec![std::io::read_to_string(input)?],
            false => &self.queries,
        };
        let statements =
            scripts.iter().flat_map(|script| sql::statements(script)).map(|it| it.text);
        Ok(statements
            .map(|it| if sql::awaits_data(it) { it.trim_end() } else { it }.to_owned())
            .collect())
    }

    pub fn format(&self) -> &str {
        self.format.as_deref().unwrap_or("TabSeparated")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_options_are_settings() {
        let line = "--a 1 -mn --b=x=y --flag -nq SELECT --c -1 --max-threads 2 -fCSV --param_a-b=3";
        let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let arguments = parse(&words).unwrap();
        assert_eq!((arguments.format(), &arguments.queries[..]), ("CSV", &["SELECT".into()][..]));
        let settings: Vec<_> = arguments.settings.iter().map(|(k, v)| format!("{k}:{v}")).collect();
        assert_eq!(settings, ["param_a-b:3", "max_threads:2", "c:-1", "flag:1", "b:x=y", "a:1"]);
        assert_eq!(parse(&["--query".into()]), Err("--query needs a value".into()));
    }
}
