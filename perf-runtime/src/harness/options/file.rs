//! Reads `perf.toml`.

use std::fmt::Display;
use std::path::Path;

use clap::{Arg, ValueHint};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::catalog::{ValueKind, known, name, value_kind, value_name};
use super::raw::{Layer, RawOption};
use crate::harness::messages::{BadInput, did_you_mean};
use crate::history;
use crate::source::text;

/// What is wrong with one key of the file.
#[derive(Debug, thiserror::Error)]
enum KeyError {
    #[error("this can only be a flag or a variable")]
    NotForFiles,
    #[error("set PERF_REFERENCE_PASSWORD and PERF_TESTED_PASSWORD, or PERF_PASSWORD")]
    Password,
    #[error("no such option{}", did_you_mean(.0, known().map(name)))]
    Unknown(String),
    #[error("expected {expected}, found {found}")]
    WrongType { expected: &'static str, found: &'static str },
    #[error(transparent)]
    Integer(#[from] std::num::ParseIntError),
    #[error("{0}: {1}")]
    InTable(String, Box<KeyError>),
}

pub fn read(path: &Path) -> Result<Vec<RawOption>, BadInput> {
    parse(&text::read(path)?, path)
}

pub fn parse(text: &str, path: &Path) -> Result<Vec<RawOption>, BadInput> {
    let line_starts: Vec<_> = text.match_indices('\n').map(|(at, _)| at + 1).collect();
    let place = |offset| {
        format!("{}:{}", path.display(), 1 + line_starts.partition_point(|start| *start <= offset))
    };
    // The parser's own rendering quotes the line, which may hold a password.
    let table = DeTable::parse(text).map_err(|error| {
        let at = error.span().map_or(0, |span| span.start);
        let line = text.lines().nth(line_starts.partition_point(|start| *start <= at));
        let why = line.and_then(pasted_character).unwrap_or(error.message().trim());
        BadInput::new(format!("{}: not valid TOML: {why}", place(at)))
    })?;
    let folder = path.parent().unwrap_or(path);

    let mut all: Vec<RawOption> = Vec::new();
    for (key, value) in table.get_ref() {
        let place = format!("{}: {}", place(key.span().start), key.get_ref());
        let bad = |why: &dyn Display| BadInput::new(format!("{place}: {why}"));
        let option = find(key.get_ref()).map_err(|why| bad(&why))?;
        if let Some(first) = all.iter().find(|given| given.name == name(option)) {
            return Err(bad(&format!("already set at {}", first.place)));
        }
        if let Some(stray) = misplaced_option(option, value, text) {
            let table = key.get_ref();
            return Err(bad(&format!(
                "`{stray}` is an option; move it above the first [table], or, if it belongs here, \
                 write `{table}.{stray} = …` there in place of the table"
            )));
        }
        let values = values(option, value.get_ref()).map_err(|why| bad(&why))?;
        let values = values.into_iter().map(|value| resolve_path(option, value, folder)).collect();
        all.push(RawOption { name: name(option).into(), values, layer: Layer::File, place });
    }
    Ok(all)
}

/// Detects curly quotes and no-break spaces, which come with pasted text and are hard to see.
fn pasted_character(line: &str) -> Option<&'static str> {
    let mut before_strings = line.chars().take_while(|c| !"\"'#".contains(*c));
    before_strings.find_map(|c| match c {
        '“' | '”' | '„' | '‘' | '’' => Some("it has curly quotes; type straight ones"),
        _ if c.is_whitespace() && !c.is_ascii() => {
            Some("it has a no-break space; type a plain one")
        }
        _ => None,
    })
}

/// A key is spelt like the flag, with dashes or underscores.
fn find(key: &str) -> Result<&'static Arg, KeyError> {
    let key = key.replace('_', "-");
    match known().find(|option| name(option) == key) {
        Some(_) if key == "options-file" => Err(KeyError::NotForFiles),
        Some(option) => Ok(option),
        None if key.ends_with("password") => Err(KeyError::Password),
        None => Err(KeyError::Unknown(key.to_ascii_lowercase())),
    }
}

fn values(option: &'static Arg, value: &DeValue<'_>) -> Result<Vec<String>, KeyError> {
    match (value_kind(option), value) {
        (ValueKind::List | ValueKind::Pairs, DeValue::Array(items)) => {
            items.iter().map(|item| scalar(item.get_ref())).collect()
        }
        (ValueKind::Pairs, DeValue::Table(table)) => {
            table.iter().map(|(key, value)| pair(key.get_ref(), value.get_ref())).collect()
        }
        // Read as text, `false` would name a folder called `0`.
        (ValueKind::Single | ValueKind::List, DeValue::Boolean(_)) => {
            let is_history = name(option) == "history";
            let found = if is_history { "a boolean; \"off\" keeps none" } else { "a boolean" };
            Err(KeyError::WrongType { expected: value_name(option), found })
        }
        _ => Ok(vec![scalar(value)?]),
    }
}

/// A line added at the end of the file lands in its last `[table]`, where it would do nothing.
/// Placements are checked against the tests' names instead.
fn misplaced_option<'a>(
    option: &Arg,
    value: &'a Spanned<DeValue<'_>>,
    text: &str,
) -> Option<&'a str> {
    let has_header = text[value.span()].starts_with('[') && name(option) != "placement";
    let table = value.get_ref().as_table().filter(|_| has_header)?;
    table.keys().map(|key| key.get_ref().as_ref()).find(|key| find(key).is_ok())
}

fn pair(key: &str, value: &DeValue<'_>) -> Result<String, KeyError> {
    let value = scalar(value).map_err(|why| KeyError::InTable(key.into(), why.into()))?;
    Ok(format!("{key}={value}"))
}

fn scalar(value: &DeValue<'_>) -> Result<String, KeyError> {
    let wrong_type = |found| Err(KeyError::WrongType { expected: "a single value", found });
    match value {
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Integer(number) => {
            Ok(i128::from_str_radix(number.as_str(), number.radix())?.to_string())
        }
        DeValue::Float(number) => Ok(number.as_str().into()),
        DeValue::Boolean(on) => Ok(u8::from(*on).to_string()),
        DeValue::Datetime(moment) => Ok(moment.to_string()),
        DeValue::Array(_) => wrong_type("an array"),
        DeValue::Table(_) => wrong_type("a table"),
    }
}

/// Makes a path relative to the file's folder.
pub(super) fn resolve_path(option: &Arg, value: String, folder: &Path) -> String {
    let join = |path: &str| match path.strip_prefix("~/").zip(dirs::home_dir()) {
        Some((rest, home)) => home.join(rest).display().to_string(),
        None => folder.join(path).display().to_string(),
    };
    // A bare word is a version, or a program on PATH, unless the folder has such a file.
    let is_path = |text: &str| text.contains('/') || folder.join(text).is_file();
    match value_name(option) {
        _ if value.is_empty() || value.contains("://") => value,
        "SIDE" | "PROGRAM" => match value.strip_prefix("embedded:") {
            Some(library) if is_path(library) => format!("embedded:{}", join(library)),
            None if is_path(&value) => join(&value),
            _ => value,
        },
        "PLACE" if value != "off" && !history::is_address(&value) => join(&value),
        _ if option.get_value_hint() == ValueHint::AnyPath => join(&value),
        _ => value,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(toml: &str) -> Result<String, String> {
        let given = parse(toml, Path::new("/s/perf.toml")).map_err(|error| error.to_string())?;
        Ok(given.iter().flat_map(RawOption::words).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn only_a_side_that_is_a_path_is_relative_to_the_file() {
        for (side, expected) in [
            ("embedded", "embedded"),
            ("embedded:26.5", "embedded:26.5"),
            ("embedded:lib/chdb.so", "embedded:/s/lib/chdb.so"),
            ("build/clickhouse", "/s/build/clickhouse"),
            ("clickhouse", "clickhouse"),
            ("http://localhost:8123/db", "http://localhost:8123/db"),
        ] {
            assert_eq!(words(&format!("tested = '{side}'")), Ok(format!("--tested={expected}")));
        }
    }

    #[test]
    fn numbers_keep_their_value_and_their_spelling() {
        let toml = "[param]\r\na = 1_000\r\nb = 0x10\r\nc = 1.0\r\nd = 2026-01-02\r\ne = true";
        let expected = "--param=a=1000 --param=b=16 --param=c=1.0 --param=d=2026-01-02 --param=e=1";
        assert_eq!(words(toml).unwrap(), expected);
    }

    #[test]
    fn a_parameter_can_have_the_name_of_an_option() {
        for toml in ["param.threshold = 3", "param = { threshold = 3 }"] {
            assert_eq!(words(toml).unwrap(), "--param=threshold=3");
        }
    }

    #[test]
    fn mistakes_name_the_line_and_the_fix() {
        for (toml, expected) in [
            ("\ntreshold = 3", ":2: treshold: no such option; did you mean `threshold`?"),
            ("max-runs = 1\nmax_runs = 2", ":2: max_runs: already set at /s/perf.toml:1"),
            ("runs = [1]", ":1: runs: expected a single value, found an array"),
            ("[tested-set]\nmax-runs = 2", "`max-runs` is an option; move it above"),
            ("[param]\nid = 1\ntested = 'embedded:26.5'", "`tested` is an option; move it above"),
            ("history = false", ":1: history: expected PLACE, found a boolean; \"off\""),
            ("runs = 1\nbatch\u{a0}= '1/2'", ":2: not valid TOML: it has a no-break space"),
            ("batch = “1/2”", ":1: not valid TOML: it has curly quotes"),
            ("password = 'x'", "PERF_PASSWORD"),
            ("\n\ntested = http://me:hunter2@db", ":3: not valid TOML"),
        ] {
            let message = words(toml).unwrap_err();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
        }
    }
}
