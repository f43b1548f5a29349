//! What a field holds.

use rand::Rng;

use crate::workload::client::Random;

/// Returns random bytes from 32 to 127.
pub fn random(length: usize, random: &mut Random) -> Vec<u8> {
    let mut value = vec![0; length];
    random.fill_bytes(&mut value);
    for byte in &mut value {
        *byte = 32 + (u16::from(*byte) * 96 / 256) as u8;
    }
    value
}

/// The value that `dataintegrity` writes and expects. Lengths are Java's, in UTF-16 units.
pub fn deterministic(key: &str, field: &str, length: usize) -> Vec<u8> {
    let mut units: Vec<u16> = format!("{key}:{field}").encode_utf16().collect();
    let (mut hash, mut hashed) = (0_i32, 0);
    while units.len() < length {
        units.push(u16::from(b':'));
        for &unit in &units[hashed..] {
            hash = hash.wrapping_mul(31).wrapping_add(i32::from(unit));
        }
        hashed = units.len();
        units.extend(hash.to_string().encode_utf16());
    }
    String::from_utf16_lossy(&units[..length]).into_bytes()
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn deterministic_values_are_ycsbs() {
        let value = |length| deterministic("user6284781860667377211", "field0", length);
        assert!(value(100).starts_with(b"user6284781860667377211:field0:-56807877:2032869390:"));
        assert_eq!(value(100).len(), 100);
        assert_eq!(value(6), b"user62");
    }

    #[test]
    fn random_values_use_every_byte_from_32_to_127() {
        let value = random(10_000, &mut Random::seed_from_u64(1));
        assert_eq!(value.into_iter().sorted().dedup().collect_vec(), (32..=127).collect_vec());
    }
}
