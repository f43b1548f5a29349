//! Numbers, times and sizes as users write them.

use std::time::Duration;

/// A finite number that is not negative.
pub fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite() && number.is_sign_positive())
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    const UNITS: [(&str, f64); 5] =
        [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
    const YEAR: f64 = 365.0 * 24.0 * 3600.0;
    let seconds = UNITS
        .iter()
        .find_map(|(unit, scale)| Some(number(text.trim().strip_suffix(unit)?)? * scale))
        .ok_or("expected seconds, or a time such as 500ms, 90s, 30m or 4h")?;
    (seconds <= YEAR).then(|| Duration::from_secs_f64(seconds)).ok_or("the most is a year")
}

/// A whole number, which may have underscores as in Rust.
pub fn count(text: &str) -> Option<u64> {
    text.replace('_', "").parse().ok()
}

/// A number of bytes, or a size such as `1.5 GiB` or `100MB`.
pub fn bytes(text: &str) -> Option<u64> {
    let (amount, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale: u64 = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => return count(amount.trim()),
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "kib" => 1 << 10,
        "mib" => 1 << 20,
        "gib" => 1 << 30,
        _ => return None,
    };
    Some((number(amount)? * scale as f64).round() as u64)
}
