//! Reads the `PERF_…` variables.

use std::collections::BTreeMap;
use std::ffi::OsString;

use clap::Arg;
use itertools::Itertools;

use super::catalog::{ValueKind, known, name, value_kind};
use super::raw::{Layer, RawOption};
use crate::harness::messages::{BadInput, closest};

fn variable(option: &Arg) -> String {
    RawOption::variable(name(option))
}

/// An empty variable counts as unset, which is how CI systems spell "no value".
pub fn read(environment: &BTreeMap<String, OsString>) -> Result<Vec<RawOption>, BadInput> {
    let given = known().filter_map(|option| {
        let place = variable(option);
        let Some(text) = environment.get(&place)?.to_str().map(str::trim) else {
            return Some(Err(BadInput::new(format!("{place} is not UTF-8"))));
        };
        let values = match value_kind(option) {
            _ if text.is_empty() => return None,
            ValueKind::Switch | ValueKind::Single => vec![text.to_owned()],
            ValueKind::Pairs if !text.contains('\n') => split_pairs(text),
            ValueKind::Pairs | ValueKind::List => {
                text.lines().map(str::trim).filter(|line| !line.is_empty()).map_into().collect()
            }
        };
        Some(Ok(RawOption { name: name(option).into(), values, layer: Layer::Variable, place }))
    });
    given.collect()
}

/// Splits `a=1,b=2` and `a=1 b=2`, but leaves `join_algorithm=hash,partial_merge` whole.
fn split_pairs(text: &str) -> Vec<String> {
    let separators = [',', ' '];
    let mut pairs: Vec<String> = Vec::new();
    for piece in text.split_inclusive(separators) {
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        match pairs.last_mut() {
            Some(last) if !piece.split_once('=').is_some_and(|(name, _)| is_name(name)) => {
                last.push_str(piece);
            }
            _ => pairs.push(piece.into()),
        }
    }
    pairs.iter().map(|pair| pair.trim_end_matches(separators).into()).collect()
}

/// Other programs have `PERF_…` variables too, so only a near miss gets a warning.
pub fn misspelt(environment: &BTreeMap<String, OsString>) -> impl Iterator<Item = String> {
    let ours: Vec<_> = known().map(variable).collect();
    environment.keys().filter(|name| name.starts_with("PERF_")).filter_map(move |name| {
        let meant = closest(name, ours.iter().map(String::as_str))?;
        (strsim::osa_distance(name, meant) == 1)
            .then(|| format!("{name} is not an option and is ignored; did you mean {meant}?"))
    })
}
