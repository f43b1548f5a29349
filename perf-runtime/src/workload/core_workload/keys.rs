//! Key numbers as keys, and which of them may be read.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::workload::hash::fnv;
use crate::workload::{PropertySet, Result};

pub struct KeyNames {
    hashed: bool,
    digits: usize,
}

impl KeyNames {
    pub fn read(properties: &PropertySet) -> Result<KeyNames> {
        Ok(KeyNames {
            hashed: properties.choice(
                "insertorder",
                true,
                &[("hashed", true), ("ordered", false)],
            )?,
            digits: properties.number("zeropadding", 1, 0..=10_000)?,
        })
    }

    pub fn name(&self, number: u64) -> String {
        let number = if self.hashed { scramble(number) } else { number };
        // There is room for any number, so that no operation pays for a reallocation.
        let mut name = String::with_capacity(32);
        let _ = write!(name, "user{number:0digits$}", digits = self.digits);
        name
    }
}

pub fn scramble(number: u64) -> u64 {
    fnv(&number.to_le_bytes()).cast_signed().unsigned_abs()
}

/// Hands out the numbers of the records that a run inserts.
pub struct Inserts {
    next: AtomicU64,
    readable: AtomicU64,
    /// These inserts have finished, but one with a lower number has not.
    waiting: Mutex<BTreeSet<u64>>,
}

impl Inserts {
    pub fn starting_at(first: u64) -> Inserts {
        Inserts { next: first.into(), readable: first.into(), waiting: Mutex::default() }
    }

    pub fn begin(&self) -> u64 {
        self.next.fetch_add(1, Ordering::Relaxed)
    }

    pub fn finish(&self, number: u64) {
        let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.insert(number);
        let mut readable = self.readable();
        while waiting.remove(&readable) {
            readable += 1;
        }
        self.readable.store(readable, Ordering::Release);
    }

    /// Every record below this number is finished.
    pub fn readable(&self) -> u64 {
        self.readable.load(Ordering::Acquire)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_ycsbs() {
        let hashed = KeyNames { hashed: true, digits: 1 };
        assert_eq!(
            [0, 1, 2].map(|number| hashed.name(number)),
            ["user6284781860667377211", "user8517097267634966620", "user1820151046732198393"]
        );
        assert_eq!(KeyNames { hashed: false, digits: 5 }.name(42), "user00042");
    }

    #[test]
    fn a_key_is_readable_once_all_before_it_are_finished() {
        let inserts = Inserts::starting_at(1000);
        let (held, quick) = (inserts.begin(), inserts.begin());
        inserts.finish(quick);
        assert_eq!((held, quick, inserts.readable()), (1000, 1001, 1000));
        inserts.finish(held);
        assert_eq!(inserts.readable(), 1002);
    }
}
