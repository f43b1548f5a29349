//! Decides which queries each slice of a load holds, and in what order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rand::SeedableRng;
use rand::seq::SliceRandom;

use crate::plan::{Load, Share};
use crate::workload::client::Random;

/// With fewer, most of a slice would go to its start and its end, when some clients are idle.
const QUERIES_PER_CLIENT: u64 = 4;
/// At a target rate, a slice lasts at least this long, so that a queue has time to form.
const MIN_PACED_SECONDS: f64 = 0.25;
/// At a low rate, a slice lasts no longer than this for the sake of idle clients.
const MAX_PACED_SECONDS: f64 = 2.0;
/// This keeps a slice short at a rate that the side cannot reach.
const MAX_QUERIES_PER_CLIENT: u64 = 64;
/// If this many queries can give the weights exactly, then every slice does.
const MAX_EXACT_SLICE: u64 = 256;

/// An endless series of slices, which depends on the load alone.
pub struct Mix {
    pub slice_size: u64,
    shares: Vec<Share>,
    /// Stride scheduling: when each member is next due, its position and its runs so far.
    due: BinaryHeap<Reverse<(u128, usize, u64)>>,
    /// The queries of all earlier slices.
    dealt: u64,
}

/// Members are named by their position in the load.
#[derive(Debug, Default, PartialEq)]
pub struct Slice {
    pub queries: VecDeque<usize>,
    /// Each statement, after the number of this slice's queries that must have begun before it.
    pub background: VecDeque<(u64, usize)>,
}

impl Mix {
    pub fn new(load: &Load) -> Mix {
        let shares: Vec<_> = load.members.iter().map(|(_, query)| query.share).collect();
        let mut mix =
            Mix { slice_size: slice_size(load, &shares), shares, due: BinaryHeap::new(), dealt: 0 };
        (0..load.members.len()).for_each(|member| mix.schedule(member, 0));
        mix
    }

    pub fn next_slice(&mut self) -> Slice {
        let mut queries = Vec::new();
        for _ in 0..self.slice_size {
            let Reverse((_, member, runs)) = self.due.pop().expect("a load has a query");
            queries.push(member);
            self.schedule(member, runs + 1);
        }
        queries.shuffle(&mut Random::seed_from_u64(self.dealt));

        let mut background = Vec::new();
        for (member, share) in self.shares.iter().enumerate() {
            let Share::Background { every } = *share else { continue };
            let first = self.dealt.next_multiple_of(every.into()) - self.dealt;
            let positions = (first..self.slice_size).step_by(every as usize);
            background.extend(positions.map(|position| (position, member)));
        }
        background.sort_unstable();
        self.dealt += self.slice_size;
        Slice { queries: queries.into(), background: background.into() }
    }

    /// A member's n-th run is due at (n + ½) / weight, here in fixed point.
    fn schedule(&mut self, member: usize, runs: u64) {
        if let Share::Weight(weight) = self.shares[member] {
            let due = (u128::from(2 * runs + 1) << 64) / u128::from(weight);
            self.due.push(Reverse((due, member, runs)));
        }
    }
}

fn slice_size(load: &Load, shares: &[Share]) -> u64 {
    let clients = load.clients as u64;
    let mut size = clients * QUERIES_PER_CLIENT;
    if let Some(rate) = load.rate {
        let within = |seconds: f64| (rate * seconds).ceil() as u64;
        size = size.clamp(within(MIN_PACED_SECONDS), within(MAX_PACED_SECONDS));
        size = size.min(clients * MAX_QUERIES_PER_CLIENT);
    }
    let (mut total, mut divisor) = (0, 0);
    for share in shares {
        match *share {
            Share::Background { every } => size = size.max(every.into()),
            Share::Weight(weight) => {
                total += u64::from(weight);
                divisor = gcd(divisor, weight.into());
            }
        }
    }
    let period = total / divisor;
    if period <= MAX_EXACT_SLICE { size.next_multiple_of(period) } else { size }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::plan::{Body, Query};

    fn mix(clients: usize, rate: Option<f64>, shares: &[Share]) -> Mix {
        let query = |&share| Query { share, ..Query::new(Body::Sql(Vec::new())) };
        Mix::new(&Load { clients, rate, members: shares.iter().map(query).enumerate().collect() })
    }

    fn counts(members: impl IntoIterator<Item = usize>) -> Vec<usize> {
        members.into_iter().counts().into_iter().sorted().map(|(_, count)| count).collect()
    }

    #[test]
    fn every_slice_has_small_weights_exactly_in_a_new_order() {
        let shares = [70, 20, 10].map(Share::Weight);
        let (mut reference, mut tested) = (mix(8, None, &shares), mix(8, None, &shares));
        let slices = (0..20).map(|_| reference.next_slice()).collect_vec();
        for slice in &slices {
            assert_eq!(*slice, tested.next_slice());
            assert_eq!(counts(slice.queries.clone()), [28, 8, 4]);
        }
        assert!(slices.iter().map(|slice| &slice.queries).all_unique());
    }

    #[test]
    fn large_weights_hold_over_many_short_slices() {
        let mut mix = mix(2, None, &[9_973, 24, 3].map(Share::Weight));
        assert_eq!(mix.slice_size, 8);
        assert_eq!(counts((0..1250).flat_map(|_| mix.next_slice().queries)), [9_973, 24, 3]);
    }

    #[test]
    fn background_statements_keep_their_interval_across_slices() {
        let background = |every| Share::Background { every };
        let mut mix = mix(1, None, &[background(5), Share::DEFAULT, background(3)]);
        assert_eq!(mix.next_slice().background, [(0, 0), (0, 2), (3, 2)]);
        assert_eq!(mix.next_slice().background, [(0, 0), (1, 2), (4, 2)]);
        assert_eq!(mix.next_slice().queries, [1; 5]);
    }

    #[test]
    fn a_paced_slice_is_short_at_any_rate() {
        let size = |rate| mix(8, Some(rate), &[Share::DEFAULT]).slice_size;
        assert_eq!([0.01, 5.0, 100.0, 1000.0, 1e9].map(size), [1, 10, 32, 250, 512]);
    }
}
