//! An option as text, before it is parsed, with the place where it was given.

use std::error::Error;
use std::iter;

use clap::Arg;
use itertools::Itertools;

use super::catalog::{PARSER, ValueKind, known, name, value_kind};
use super::values;
use crate::harness::messages::{BadInput, word_without_password};

/// One option's values in one layer.
#[derive(Clone, Debug, PartialEq)]
pub struct RawOption {
    /// The flag's name, without its leading dashes.
    pub name: String,
    pub values: Vec<String>,
    pub layer: Layer,
    /// Messages name this place: the flag, the variable, or the file and line.
    pub place: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layer {
    File,
    Variable,
    Flag,
}

impl RawOption {
    /// The variable that gives the option of this name.
    pub fn variable(name: &str) -> String {
        format!("PERF_{}", name.to_ascii_uppercase().replace('-', "_"))
    }

    /// Returns the option as arguments of a command line.
    pub fn words(&self) -> Vec<String> {
        let RawOption { name, values, .. } = self;
        match values.as_slice() {
            [value] if self.is_switch() && values::switch(value) == Ok(true) => {
                vec![format!("--{name}")]
            }
            _ => values.iter().map(|value| format!("--{name}={value}")).collect(),
        }
    }

    /// Whether this is `--batch` or `--job`, which an empty value switches off.
    pub fn selects_ci_job(&self) -> bool {
        ["batch", "job"].contains(&self.name.as_str())
    }

    pub(super) fn value_kind(&self) -> Option<ValueKind> {
        known().find(|option| name(option) == self.name).map(value_kind)
    }

    fn is_switch(&self) -> bool {
        self.value_kind() == Some(ValueKind::Switch)
    }

    /// Returns the arguments for [`PARSER`]. Each value is checked alone, so that an error can name
    /// it.
    pub(super) fn checked_words(&self) -> Result<Vec<String>, BadInput> {
        let bad = |value: &str, why: &str| {
            BadInput::new(format!("{}: `{}`: {why}", self.place, word_without_password(value)))
        };
        if self.is_switch() {
            let on = values::switch(&self.values[0]).map_err(|why| bad(&self.values[0], why))?;
            return Ok(if on { self.words() } else { Vec::new() });
        }
        let mut typed = PARSER.clone();
        for (value, word) in iter::zip(&self.values, self.words()) {
            let parsed = typed.try_get_matches_from_mut([word]);
            parsed.map_err(|error| bad(value, &self.explain(&error)))?;
        }
        Ok(self.words())
    }

    fn explain(&self, error: &clap::Error) -> String {
        let option = known().find(|option| name(option) == self.name);
        let choices = option.map(Arg::get_possible_values).unwrap_or_default();
        match error.source() {
            Some(cause) if cause.is::<std::num::ParseIntError>() => {
                format!("expected a whole number ({cause})")
            }
            Some(cause) => cause.to_string(),
            None if choices.is_empty() => "expected a value".into(),
            None => format!("expected one of {}", choices.iter().map(|c| c.get_name()).join(", ")),
        }
    }
}
