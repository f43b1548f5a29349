//! How long a value or a scan is.

use std::ops::RangeInclusive;
use std::path::Path;

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;

use super::zipf::Zipf;
use crate::source::text;
use crate::workload::client::Random;
use crate::workload::{Error, PropertySet, Result};

/// The most bytes in one record.
const MAX_RECORD_BYTES: u64 = 256 << 20;

#[derive(Debug)]
pub enum Lengths {
    Constant(u64),
    Uniform(RangeInclusive<u64>),
    Zipfian { least: u64, ranks: Zipf },
    Histogram { lengths: Vec<u64>, weights: WeightedIndex<u64> },
}

#[derive(Clone, Copy)]
enum Distribution {
    Constant,
    Uniform,
    Zipfian,
    Histogram,
}

const DISTRIBUTIONS: [(&str, Distribution); 4] = [
    ("uniform", Distribution::Uniform),
    ("zipfian", Distribution::Zipfian),
    ("constant", Distribution::Constant),
    ("histogram", Distribution::Histogram),
];

impl Lengths {
    pub fn of_values(properties: &PropertySet, fields: usize) -> Result<Lengths> {
        let limit = MAX_RECORD_BYTES / fields as u64;
        let most = properties.number("fieldlength", 100, 0..=limit)?;
        let least = properties.number("minfieldlength", most.min(1), 0..=most)?;
        let file = properties.get("fieldlengthhistogram").unwrap_or("hist.txt");
        match properties.choice(
            "fieldlengthdistribution",
            Distribution::Constant,
            &DISTRIBUTIONS,
        )? {
            Distribution::Constant => Ok(Lengths::Constant(most)),
            Distribution::Histogram => text::read(Path::new(file))
                .map_err(|problem| Error::new(format!("`fieldlengthhistogram`: {problem}")))
                .and_then(|text| histogram(file, &text, limit)),
            distribution => Ok(Lengths::between(distribution, least, most)),
        }
    }

    pub fn of_scans(properties: &PropertySet) -> Result<Lengths> {
        let most = properties.number("maxscanlength", 1000, 1..=i32::MAX as u64)?;
        let least = properties.number("minscanlength", 1, 1..=most)?;
        let distribution = properties.choice(
            "scanlengthdistribution",
            Distribution::Uniform,
            &DISTRIBUTIONS[..2],
        )?;
        Ok(Lengths::between(distribution, least, most))
    }

    fn between(distribution: Distribution, least: u64, most: u64) -> Lengths {
        match distribution {
            Distribution::Zipfian => Lengths::Zipfian { least, ranks: Zipf::new(most - least + 1) },
            _ => Lengths::Uniform(least..=most),
        }
    }

    pub fn draw(&self, random: &mut Random) -> usize {
        let length = match self {
            Lengths::Constant(length) => *length,
            Lengths::Uniform(range) => random.random_range(range.clone()),
            Lengths::Zipfian { least, ranks } => least + ranks.rank(random.random()),
            Lengths::Histogram { lengths, weights } => lengths[random.sample(weights)],
        };
        length as usize
    }
}

/// Reads `BlockSize N`, then a line `BUCKET COUNT` for each length of (BUCKET + 1) × N bytes.
fn histogram(file: &str, text: &str, limit: u64) -> Result<Lengths> {
    let invalid = |line: usize, why: &str| Error::new(format!("{file}:{line}: {why}"));
    let words = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let mut lines = (1..).zip(words).filter(|(_, words)| !words.is_empty());
    let (first, header) = lines.next().unwrap_or((1, Vec::new()));
    let block = match header[..] {
        ["BlockSize", size] => size.parse::<u64>().ok(),
        _ => None,
    };
    let block = block.ok_or(invalid(first, "the first line must be `BlockSize` and a number"))?;
    let (mut lengths, mut counts) = (Vec::new(), Vec::new());
    for (line, words) in lines {
        let numbers: Vec<_> = words.iter().map(|word| word.parse::<u64>().ok()).collect();
        let [Some(bucket), Some(count)] = numbers[..] else {
            return Err(invalid(
                line,
                "a line must hold two whole numbers: a bucket and its count",
            ));
        };
        let length = bucket.saturating_add(1).saturating_mul(block);
        if length > limit {
            return Err(invalid(line, &format!("a value may be at most {limit} bytes long")));
        }
        lengths.push(length);
        counts.push(count);
    }
    let weights = WeightedIndex::new(counts)
        .map_err(|_| invalid(first, "the counts must add up to between 1 and 2^64"))?;
    Ok(Lengths::Histogram { lengths, weights })
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use rand::SeedableRng;

    use super::*;

    /// Each length that is drawn, the most frequent first.
    fn by_frequency(lengths: &Lengths) -> Vec<usize> {
        let mut random = Random::seed_from_u64(1);
        let counts = (0..2000).map(|_| lengths.draw(&mut random)).counts();
        counts.keys().copied().sorted_by_key(|length| counts[length]).rev().collect()
    }

    #[test]
    fn lengths_stay_within_their_bounds() {
        let of = |distribution| {
            let given = [
                ("minfieldlength", "3"),
                ("fieldlength", "5"),
                ("fieldlengthdistribution", distribution),
            ];
            by_frequency(&Lengths::of_values(&PropertySet::of(given, "-p"), 1).unwrap())
        };
        assert_eq!(of("constant"), [5]);
        assert_eq!(of("zipfian"), [3, 4, 5]);
        assert_eq!(of("uniform").into_iter().sorted().collect_vec(), [3, 4, 5]);
    }

    #[test]
    fn a_histogram_gives_its_lengths_by_weight() {
        let lengths = histogram("h", "BlockSize\t10\n0\t1\n1\t0\n\n4\t9 \n", 100).unwrap();
        assert_eq!(by_frequency(&lengths), [50, 10]);
        for (text, line) in [("", 1), ("BlockSize 1\n0 x", 2), ("BlockSize 60\n0 1\n1 1", 3)] {
            let error = histogram("h", text, 100).unwrap_err().to_string();
            assert!(error.starts_with(&format!("h:{line}: ")), "{text}");
        }
    }
}
