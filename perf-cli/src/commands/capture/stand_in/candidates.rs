//! Guesses, from the literals in a condition, which values might meet it.

use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use perf_runtime::internal::dataset::DataType;

/// Returns values as text, the likeliest first. An engine tells which of them are right.
pub fn near(literals: &[&str], data_type: &DataType) -> Vec<String> {
    let mut values = Vec::new();
    if data_type.is_time() {
        let format = if data_type.family.starts_with("DateTime") { "%F %T" } else { "%F" };
        let times = literals.iter().filter_map(|literal| timestamp(literal));
        let times = times.cartesian_product([0, 1, -1, 3_600, -3_600, 86_400, -86_400]);
        let times = times.filter_map(|(time, offset)| Timestamp::from_second(time + offset).ok());
        values.extend(times.map(|time| time.strftime(format).to_string()));
    } else if data_type.is_string() {
        let words = literals.iter().flat_map(|literal| [like_match(literal), regex_match(literal)]);
        for word in words.unique() {
            let path = word.trim_start_matches('/');
            values.extend([
                word.clone(),
                format!("https://{path}/"),
                format!("https://site.test/{path}"),
            ]);
        }
        let words = literals.iter().map(|literal| like_match(literal)).collect_vec();
        values.extend([
            words.join(" "),
            words.iter().rev().join(" "),
            format!("https://site.test/?{}", words.join("=")),
        ]);
        let lengths =
            literals.iter().filter_map(|it| it.parse::<usize>().ok()).filter(|it| *it < 2_000);
        values.extend(lengths.flat_map(|length| ["x".repeat(length), "x".repeat(length + 1)]));
    }
    for literal in literals {
        match (literal.parse::<i128>(), literal.parse::<f64>()) {
            (Ok(whole), _) => values.extend([1, -1].map(|it| whole.saturating_add(it).to_string())),
            (_, Ok(number)) => values.extend(
                [number + 0.01, number - 0.01, number.ceil(), number.floor()]
                    .map(|it| it.to_string()),
            ),
            _ => {}
        }
    }
    // A condition may scale its column before it compares, as in `grams / 1000 > 30`.
    values.extend(["1", "0", "", "-1", "1000", "1000000", "1000000000"].map(str::to_owned));
    values
}

/// The Unix timestamp that a literal means beside a time: a date, `202611`, seconds or milliseconds.
pub fn timestamp(literal: &str) -> Option<i64> {
    let whole = literal.split('.').next()?;
    let text = match (whole.parse::<i64>(), whole.len()) {
        (Ok(seconds), 9 | 10) => return Some(seconds),
        (Ok(milliseconds), 12 | 13) => return Some(milliseconds / 1_000),
        (Ok(year), 4) => format!("{year}0101"),
        (Ok(month), 6) => format!("{month}01"),
        _ => whole.trim_end_matches('Z').to_owned(),
    };
    Some(Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok()?.as_second())
}

/// A text that a LIKE pattern matches. An underscore matches itself.
fn like_match(pattern: &str) -> String {
    pattern.replace(['%', '\\'], "")
}

/// A text that a simple regular expression matches, by its first alternative.
fn regex_match(pattern: &str) -> String {
    let (mut text, mut characters) = (String::new(), pattern.trim_start_matches("(?i)").chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => text.extend(characters.next().map(|escaped| match escaped {
                'd' => '1',
                's' => ' ',
                other => other,
            })),
            '[' => {
                text.extend(characters.by_ref().take_while(|it| *it != ']').collect_vec().first())
            }
            '|' => _ = characters.find(|it| *it == ')'),
            '^' | '$' | '(' | ')' | '*' | '+' | '?' => {}
            other => text.push(other),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_in_each_form_that_queries_use() {
        for literal in [
            "2001-10-01",
            "2001-10-01 00:00:00.000",
            "200110",
            "20011001",
            "1001894400",
            "1001894400000",
        ] {
            assert_eq!(timestamp(literal), Some(1_001_894_400), "{literal}");
        }
        assert_eq!(timestamp("7"), None);
    }

    #[test]
    fn a_pattern_gives_a_text_that_it_matches() {
        assert_eq!(regex_match(r"^/api/v\d+/(users|teams)/[a-z]+$"), "/api/v1/users/a");
        assert_eq!(like_match(r"%time\_out%"), "time_out");
    }
}
