//! Which record an operation is for.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use rand::RngExt;

use super::keys::scramble;
use super::zipf::Zipf;
use crate::workload::client::Random;
use crate::workload::settings::Records;
use crate::workload::{PropertySet, Result};

/// YCSB draws ranks over this many items whatever the number of records, then folds them.
const SCRAMBLED_ITEMS: u64 = 10_000_000_001;
/// Where nearly all of the key space is yet to be inserted, drawing again might never end.
const MAX_DRAWS: usize = 1000;

pub struct KeyChoice {
    distribution: Distribution,
    own: Range<u64>,
    /// The position of the `sequential` distribution.
    next: AtomicU64,
}

#[derive(Clone, Copy)]
enum Distribution {
    Uniform,
    Zipfian { ranks: Zipf, modulus: u64 },
    Latest,
    Hotspot { hot_keys: u64, hot_share: f64 },
    Exponential { rate: f64 },
    Sequential,
}

impl KeyChoice {
    /// `new_keys` is the room that `zipfian` leaves for the run's inserts.
    pub fn read(properties: &PropertySet, records: &Records, new_keys: u64) -> Result<KeyChoice> {
        let own = records.own.clone();
        let count = own.end - own.start;
        let hot_data = properties.number("hotspotdatafraction", 0.2, 0.0..=1.0)?;
        let hot_share = properties.number("hotspotopnfraction", 0.8, 0.0..=1.0)?;
        let percentile = properties.number("exponential.percentile", 95.0_f64, 0.001..=99.9999)?;
        let fraction = properties.number("exponential.frac", 0.857_142_857_1, 1e-9..=1000.0)?;
        let rate = -(1.0 - percentile / 100.0).ln() / (records.count as f64 * fraction);
        let (ranks, modulus) = (Zipf::new(SCRAMBLED_ITEMS), new_keys.saturating_add(count + 1));
        let hot_keys = (count as f64 * hot_data) as u64;
        let choices = [
            ("uniform", Distribution::Uniform),
            ("zipfian", Distribution::Zipfian { ranks, modulus }),
            ("latest", Distribution::Latest),
            ("hotspot", Distribution::Hotspot { hot_keys, hot_share }),
            ("exponential", Distribution::Exponential { rate }),
            ("sequential", Distribution::Sequential),
        ];
        let distribution = properties.choice("requestdistribution", choices[0].1, &choices)?;
        Ok(KeyChoice { distribution, own, next: AtomicU64::new(0) })
    }

    /// Draws a key number below `readable`. The caller keeps `latest` as a cache.
    pub fn choose(&self, readable: u64, latest: &mut Zipf, random: &mut Random) -> u64 {
        let mut draws = (0..MAX_DRAWS).filter_map(|_| self.draw(readable, latest, random));
        let drawn = draws.find(|&number| number < readable);
        drawn.unwrap_or_else(|| random.random_range(self.own.clone()))
    }

    fn draw(&self, readable: u64, latest: &mut Zipf, random: &mut Random) -> Option<u64> {
        let Range { start, end } = self.own;
        let newest = readable - 1;
        match self.distribution {
            Distribution::Uniform => Some(random.random_range(start..end)),
            Distribution::Zipfian { ranks, modulus } => {
                Some(start + scramble(ranks.rank(random.random())) % modulus)
            }
            Distribution::Latest => {
                if latest.items() != readable {
                    *latest = Zipf::new(readable);
                }
                Some(newest - latest.rank(random.random()))
            }
            Distribution::Hotspot { hot_keys, hot_share } => {
                let (hot, cold) = (start..start + hot_keys, start + hot_keys..end);
                let is_hot = cold.is_empty() || (!hot.is_empty() && random.random_bool(hot_share));
                Some(random.random_range(if is_hot { hot } else { cold }))
            }
            Distribution::Exponential { rate } => {
                newest.checked_sub((-(1.0 - random.random::<f64>()).ln() / rate) as u64)
            }
            Distribution::Sequential => {
                Some(start + self.next.fetch_add(1, Ordering::Relaxed) % (end - start))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use rand::SeedableRng;

    use super::*;

    const DRAWS: usize = 50_000;

    fn draws(distribution: &str, own: Range<u64>, new_keys: u64, count: usize) -> Vec<u64> {
        let properties = PropertySet::of([("requestdistribution", distribution)], "-p");
        let records = Records { count: own.end, own };
        let choice = KeyChoice::read(&properties, &records, new_keys).unwrap();
        let (mut latest, mut random) = (Zipf::new(1), Random::seed_from_u64(1));
        (0..count).map(|_| choice.choose(records.count, &mut latest, &mut random)).collect()
    }

    #[track_caller]
    fn assert_share(numbers: &[u64], range: Range<u64>, expected: f64) {
        let share = numbers.iter().filter(|n| range.contains(n)).count() as f64 / DRAWS as f64;
        assert!((share / expected - 1.0).abs() < 0.06, "{share} of the draws are in {range:?}");
    }

    #[test]
    fn zipfian_has_ycsbs_hottest_keys() {
        let numbers = draws("zipfian", 0..1000, 0, DRAWS);
        let hottest = numbers.iter().counts().into_iter().sorted_by_key(|&(_, count)| count).rev();
        assert_eq!(hottest.take(3).map(|(&number, _)| number).collect_vec(), [144, 610, 213]);
        assert_share(&numbers, 144..145, 0.038);
    }

    #[test]
    fn each_distribution_favours_the_right_keys() {
        assert_share(&draws("uniform", 0..1000, 0, DRAWS), 0..250, 0.25);
        assert_share(&draws("hotspot", 500..1500, 0, DRAWS), 500..700, 0.8);
        // 1 / zeta(1000).
        assert_share(&draws("latest", 0..1000, 0, DRAWS), 999..1000, 0.1294);
        // 95% fall within 857 keys, so 29.5% within 100; 3% fall before key 0 and are drawn again.
        assert_share(&draws("exponential", 0..1000, 0, DRAWS), 900..1000, 0.295 / 0.97);
        assert_eq!(draws("sequential", 5..8, 0, 5), [5, 6, 7, 5, 6]);
    }

    #[test]
    fn no_draw_is_beyond_the_readable_keys() {
        for distribution in ["uniform", "zipfian", "latest", "hotspot", "exponential", "sequential"]
        {
            for (records, new_keys) in [(1, 0), (3, 100), (1, 1 << 50)] {
                let numbers = draws(distribution, 0..records, new_keys, 50);
                assert!(numbers.iter().all(|&number| number < records), "{distribution}");
            }
        }
    }

    /// Summing zeta term by term would not end in a test's time.
    #[test]
    fn a_billion_records_or_more_need_no_preparation() {
        for records in [1_000_000_000, 1_000_000_000_000_000] {
            for distribution in ["zipfian", "latest"] {
                let numbers = draws(distribution, 0..records, 0, 100);
                assert!(numbers.iter().any(|&number| number > records / 2), "{distribution}");
            }
        }
    }
}
