//! Numbers as people read them.

use std::time::Duration;

use crate::outcome::MeasureKind;

/// Three significant digits, or all those before the point.
pub fn number(value: f64) -> String {
    let decimals = match value.abs() {
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

pub fn time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..0.000_999_5 => format!("{} µs", number(seconds * 1e6)),
        seconds @ ..0.999_5 => format!("{} ms", number(seconds * 1e3)),
        seconds => format!("{} s", number(seconds)),
    }
}

pub fn bytes(bytes: u64) -> String {
    let power = bytes.max(1).ilog(1024).min(4);
    match ["B", "KiB", "MiB", "GiB", "TiB"][power as usize] {
        "B" => format!("{bytes} B"),
        unit => format!("{} {unit}", number(bytes as f64 / 1024_f64.powi(power as i32))),
    }
}

/// `1,234,567`.
pub fn count(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}

/// A measure's value in its own unit.
pub fn measure(kind: MeasureKind, value: f64) -> String {
    match kind {
        MeasureKind::Cpu => time(Duration::try_from_secs_f64(value).unwrap_or_default()),
        MeasureKind::RowsRead => count(value as u64),
        _ => bytes(value as u64),
    }
}

/// `1 warning`, `2 warnings`.
pub fn several(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A fraction as `+9.4%`, or as `×12.0` where percentages stop being readable.
pub fn change(fraction: f64) -> String {
    match fraction {
        -0.0005..0.0005 => "0.0%".to_owned(),
        999.0.. => format!("×{}", count((fraction + 1.0).round() as u64)),
        2.0.. => format!("×{}", number(fraction + 1.0)),
        _ => format!("{:+.1}%", fraction * 100.0),
    }
}

pub fn interval([low, high]: [f64; 2]) -> String {
    format!("[{}, {}]", change(low), change(high))
}

/// A fraction as `5%` or `2.5%`.
pub fn percent(fraction: f64) -> String {
    format!("{}%", (fraction * 1e4).round() / 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_overflows_a_unit() {
        let shown = |micros| time(Duration::from_micros(micros));
        assert_eq!(shown(999), "999 µs");
        assert_eq!(shown(9_999), "10.0 ms");
        assert_eq!(shown(999_900), "1.00 s");
    }

    #[test]
    fn sizes_counts_and_changes() {
        assert_eq!([bytes(0), bytes(1536), bytes(5 << 30)], ["0 B", "1.50 KiB", "5.00 GiB"]);
        assert_eq!(count(1_002_030), "1,002,030");
        assert_eq!(interval([-0.0941, 11.0]), "[-9.4%, ×12.0]");
        assert_eq!([change(-0.0001), change(1e6)], ["0.0%", "×1,000,001"]);
        assert_eq!(percent(0.07), "7%");
    }
}
