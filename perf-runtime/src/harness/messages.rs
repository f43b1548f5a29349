//! Prints errors and warnings, with passwords left out.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use anstyle::AnsiColor;
use clap::error::ContextValue;

use crate::plan::Problem;

/// A mistake that the user must fix before anything can run.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(String);

impl BadInput {
    pub fn new(message: impl Display) -> BadInput {
        BadInput(message.to_string().lines().map(without_password).collect::<Vec<_>>().join("\n"))
    }

    /// Prints it, and returns the exit code for bad input.
    pub fn exit(&self) -> ExitCode {
        let message = self.0.trim_end();
        print_error(message.strip_prefix("error: ").unwrap_or(message));
        ExitCode::from(2)
    }
}

impl From<Problem> for BadInput {
    fn from(problem: Problem) -> BadInput {
        BadInput::new(problem)
    }
}

/// clap quotes what it does not understand, which may be a URL with a password.
pub fn parse_or_exit<T>(parsed: Result<T, clap::Error>) -> T {
    parsed.unwrap_or_else(|error| {
        let words = error.context().filter_map(|(_, value)| match value {
            ContextValue::String(word) => Some(word),
            _ => None,
        });
        let cut = BadInput::new(words.fold(error.to_string(), |message, word| {
            message.replace(word, &word_without_password(word))
        }));
        if error.use_stderr() && cut.0.trim_end() != error.to_string().trim_end() {
            cut.exit();
            std::process::exit(error.exit_code());
        }
        error.exit()
    })
}

pub fn print_error(message: impl Display) {
    print_labelled(AnsiColor::Red, "error", message);
}

pub fn warn(message: impl Display) {
    print_labelled(AnsiColor::Yellow, "warning", message);
}

pub fn print_labelled(colour: AnsiColor, label: &str, message: impl Display) {
    let style = colour.on_default().bold();
    let _ = writeln!(anstream::stderr(), "{style}{label}{style:#}: {message}");
}

/// Prints to stdout. A closed pipe must not stop a run before its teardown.
pub fn print(text: impl Display) {
    let mut stdout = anstream::stdout();
    let _ = write!(stdout, "{text}").and_then(|()| stdout.flush());
}

/// Removes the password of any URL in `text`. In doubt, it removes too much.
pub fn without_password(text: &str) -> String {
    let Some(scheme_end) = text.find("://") else {
        return text.into();
    };
    let (scheme, rest) = text.split_at(scheme_end + "://".len());
    let rest = match rest.rsplit_once('@') {
        Some((login, host)) => format!("{}@{host}", login.split(':').next().unwrap_or(login)),
        None => rest.into(),
    };
    let parameter = ["?password=", "&password="].iter().find_map(|start| rest.find(start));
    let Some((before, after)) = parameter.map(|at| rest.split_at(at)) else {
        return format!("{scheme}{rest}");
    };
    let after = after.find('`').map_or("", |end| &after[end..]);
    format!("{scheme}{before}{}", without_password(after))
}

/// Removes the password from one value, which may be a URL that lacks its scheme.
pub fn word_without_password(word: &str) -> String {
    let scheme = if word.contains("://") { "" } else { "://" };
    without_password(&format!("{scheme}{word}")).split_off(scheme.len())
}

pub fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = known.into_iter().map(|name| (strsim::jaro(word, name), name));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

/// Returns a suggestion to append to a message, or nothing if no known word is close.
pub fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    closest(word, known).map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_cut_however_it_is_written() {
        for (text, expected) in [
            ("http://me:secret@db:8123/x", "http://me@db:8123/x"),
            ("`htp://me:p@s/s w:d@db`: no such scheme", "`htp://me@db`: no such scheme"),
            ("http://db/?user=me&password=secret", "http://db/?user=me"),
            ("`http://db/?password=secret`: why", "`http://db/`: why"),
            ("http://db:8123/x", "http://db:8123/x"),
            ("embedded:26.5", "embedded:26.5"),
        ] {
            assert_eq!(without_password(text), expected);
        }
    }
}
