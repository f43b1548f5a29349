//! Ranks with Zipf's distribution, after Gray et al., "Quickly generating billion-record
//! synthetic databases" (1994).

const THETA: f64 = 0.99;
/// How many terms of the zeta sum are added one by one.
const EXACT_TERMS: u64 = 32;

#[derive(Clone, Copy, Debug)]
pub struct Zipf {
    items: u64,
    zeta: f64,
    zeta_of_two: f64,
    eta: f64,
}

impl Zipf {
    /// Takes the same short time for any number of items, which must not be zero.
    pub fn new(items: u64) -> Zipf {
        let (zeta, zeta_of_two) = (zeta(items), zeta(2));
        let eta = (1.0 - (2.0 / items as f64).powf(1.0 - THETA)) / (1.0 - zeta_of_two / zeta);
        Zipf { items, zeta, zeta_of_two, eta }
    }

    pub fn items(&self) -> u64 {
        self.items
    }

    /// The rank, from 0, for a uniform draw from [0, 1).
    pub fn rank(&self, draw: f64) -> u64 {
        let rank = match draw * self.zeta {
            ..1.0 => 0,
            scaled if scaled < self.zeta_of_two => 1,
            _ => {
                let share = (self.eta * draw - self.eta + 1.0).powf(1.0 / (1.0 - THETA));
                (self.items as f64 * share) as u64
            }
        };
        rank.min(self.items - 1)
    }
}

/// The sum of 1/i^θ for i up to `items`; its tail comes from the Euler-Maclaurin formula.
fn zeta(items: u64) -> f64 {
    let exact = items.min(EXACT_TERMS);
    let head: f64 = (1..=exact).map(|i| (i as f64).powf(-THETA)).sum();
    let primitive = |x: f64| {
        x.powf(1.0 - THETA) / (1.0 - THETA) + x.powf(-THETA) / 2.0
            - THETA * x.powf(-THETA - 1.0) / 12.0
    };
    head + (primitive(items as f64) - primitive(exact as f64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zeta_matches_the_plain_sum_and_ycsbs_constant() {
        for items in [1, 2, 33, 10_000] {
            let sum: f64 = (1..=items).map(|i| (i as f64).powf(-THETA)).sum();
            assert!((zeta(items) - sum).abs() < 1e-7, "{items}");
        }
        assert!((zeta(10_000_000_000) - 26.46902820178302).abs() < 1e-7);
    }

    #[test]
    fn every_rank_is_drawn_and_none_beyond() {
        for items in [1, 2, 3, 10] {
            let zipf = Zipf::new(items);
            let mut ranks: Vec<_> = (0..1000).map(|i| zipf.rank(f64::from(i) / 1000.0)).collect();
            ranks.push(zipf.rank(1.0 - f64::EPSILON));
            ranks.dedup();
            assert_eq!(ranks, (0..items).collect::<Vec<_>>());
        }
    }
}
