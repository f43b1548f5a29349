//! Sums up a TabSeparated result of any size in a few numbers.

use std::hash::{DefaultHasher, Hasher};

/// A float printed with more digits than this is rounded to them in the loose fingerprint.
pub const FLOAT_DIGITS: usize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint {
    pub rows: u64,
    pub exact: Digest,
    /// With long floats rounded: the order in which threads add them moves their last digits.
    pub loose: Digest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest {
    pub in_any_order: u64,
    pub in_order: u64,
}

#[derive(Default)]
pub struct Fingerprinter {
    so_far: Fingerprint,
    unfinished_row: Vec<u8>,
}

impl Fingerprinter {
    pub fn add(&mut self, chunk: &[u8]) {
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            self.unfinished_row.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                self.end_row();
            }
        }
    }

    pub fn finish(mut self) -> Fingerprint {
        if !self.unfinished_row.is_empty() {
            self.end_row();
        }
        self.so_far
    }

    fn end_row(&mut self) {
        let row = &self.unfinished_row;
        let exact = hash(row);
        self.so_far.rows += 1;
        self.so_far.exact.add(exact);
        self.so_far.loose.add(if row.contains(&b'.') { hash(&rounded(row)) } else { exact });
        self.unfinished_row.clear();
    }
}

impl Digest {
    fn add(&mut self, row: u64) {
        self.in_any_order = self.in_any_order.wrapping_add(row);
        self.in_order = hash(&(u128::from(self.in_order) << 64 | u128::from(row)).to_le_bytes());
    }
}

fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

fn rounded(row: &[u8]) -> Vec<u8> {
    let numeric = |byte: &u8| byte.is_ascii_digit() || *byte == b'.';
    let mut out = Vec::with_capacity(row.len());
    for piece in row.chunk_by(|a, b| numeric(a) == numeric(b)) {
        let float = str::from_utf8(piece).ok().filter(|text| text.contains('.'));
        match float.and_then(|text| text.parse::<f64>().ok()) {
            Some(value) => out.extend(format!("{value:.*e}", FLOAT_DIGITS - 1).bytes()),
            None => out.extend(piece),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(chunks: &[&str]) -> Fingerprint {
        let mut fingerprinter = Fingerprinter::default();
        chunks.iter().for_each(|chunk| fingerprinter.add(chunk.as_bytes()));
        fingerprinter.finish()
    }

    #[test]
    fn chunks_do_not_matter_and_order_only_to_one_digest() {
        let (whole, swapped) = (of(&["ab\ncd\n"]), of(&["cd\nab\n"]));
        assert_eq!(whole, of(&["a", "b\nc", "d\n"]));
        assert_eq!(whole.exact.in_any_order, swapped.exact.in_any_order);
        assert_ne!(whole.exact.in_order, swapped.exact.in_order);
        assert_ne!(of(&["a\na\nb\n"]).exact.in_any_order, of(&["c\nc\nb\n"]).exact.in_any_order);
    }

    #[test]
    fn only_a_floats_last_digits_are_forgiven() {
        assert_eq!(of(&["[0.30000000000000004]\n"]).loose, of(&["[0.3]\n"]).loose);
        assert_ne!(of(&["0.30001\n"]).loose, of(&["0.3\n"]).loose);
        assert_ne!(
            of(&["1.5\t12345678901234567\n"]).loose,
            of(&["1.5\t12345678901234568\n"]).loose
        );
    }
}
