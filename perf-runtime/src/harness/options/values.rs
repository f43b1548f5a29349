//! Parsers for the values of options.

use std::str::FromStr;
use std::time::Duration;

use crate::harness::batch::Placement;
use crate::outcome::MeasureKind;
use crate::plan::{MAX_CLIENTS, RATES};
use crate::side::{SideError, SideSpec};
use crate::source::quantity::number;
pub use crate::source::quantity::seconds;

/// The value name of an option that is a table in `perf.toml`, and that adds up over the layers.
pub const PAIR: &str = "NAME=VALUE";

/// A side, or `none`.
#[derive(Clone, Debug)]
pub struct Reference(pub Option<SideSpec>);

impl FromStr for Reference {
    type Err = SideError;

    fn from_str(text: &str) -> Result<Reference, SideError> {
        (text != "none").then(|| text.parse()).transpose().map(Reference)
    }
}

pub fn switch(text: &str) -> Result<bool, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Ok(true),
        "false" | "0" | "no" | "off" => Ok(false),
        _ => Err("expected true or false"),
    }
}

/// In `a = 1` the spaces are layout; in `a= 1` the space is the value's.
pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let spaced = text.split_once(" = ").filter(|(name, _)| !name.contains('='));
    match spaced.or_else(|| text.split_once('=')) {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().into(), value.into())),
        _ => Err("expected NAME=VALUE"),
    }
}

pub fn placement(text: &str) -> Result<(String, Placement), String> {
    let (test, place) = text.rsplit_once('=').ok_or("expected TEST=N/M, TEST=JOB or TEST=skip")?;
    Ok((test.trim().into(), place.trim().parse()?))
}

pub fn index(text: &str) -> Result<usize, &'static str> {
    text.trim().parse().or(Err("expected a query's index; files and filters go before this option"))
}

/// Takes a measure's name in `report.json` too.
pub fn measure(text: &str) -> Result<MeasureKind, String> {
    let name = text.trim().to_ascii_lowercase().replace('_', "-");
    let name = name.strip_prefix("peak-").unwrap_or(&name);
    MeasureKind::ALL.into_iter().find(|kind| kind.option_name() == name).ok_or_else(|| {
        format!("expected any of {}", MeasureKind::ALL.map(MeasureKind::option_name).join(", "))
    })
}

pub fn format(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| text.into()).ok_or("expected the name of a format, such as Native")
}

/// Reads a percentage, and returns it as a fraction.
pub fn percent(text: &str) -> Result<f64, &'static str> {
    let percent = number(text.trim().trim_end_matches('%')).filter(|percent| *percent > 0.0);
    percent.map(|percent| percent / 100.0).ok_or("expected a percentage above 0, such as 5 or 2.5")
}

pub fn fraction(text: &str) -> Result<f64, &'static str> {
    number(text).ok_or("expected a fraction, such as 0.08")
}

pub fn clients(text: &str) -> Result<usize, String> {
    let clients = text.trim().parse().ok().filter(|clients| *clients <= MAX_CLIENTS);
    clients.ok_or_else(|| format!("expected a number of clients, up to {MAX_CLIENTS}"))
}

pub fn rate(text: &str) -> Result<f64, String> {
    let rate = number(text).filter(|rate| *rate == 0.0 || RATES.contains(rate));
    rate.ok_or_else(|| {
        format!("expected queries a second, from {} to {}", RATES.start(), RATES.end())
    })
}

pub fn limit(text: &str) -> Result<Duration, &'static str> {
    Some(seconds(text)?).filter(|limit| !limit.is_zero()).ok_or("a limit must be above 0")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_take_a_unit_or_are_seconds() {
        for (text, millis) in [("1.5", 1500), ("20ms", 20), ("2 m", 120_000), ("4h", 14_400_000)] {
            assert_eq!(seconds(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "-1", "1,5", "nan", "inf", "1e30", "4d", "0"] {
            assert!(limit(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_threshold_is_in_percent() {
        assert_eq!(percent("5"), Ok(0.05));
        assert_eq!(percent("2.5 %"), Ok(0.025));
        assert!(percent("0").is_err() && percent("2,5").is_err());
    }

    #[test]
    fn a_value_may_hold_the_equals_sign() {
        assert_eq!(pair("filter=a = 1"), Ok(("filter".into(), "a = 1".into())));
        assert_eq!(pair("city = Oslo"), Ok(("city".into(), "Oslo".into())));
        assert!(pair("max_threads").is_err() && pair("=1").is_err());
    }
}
