//! A row reduced to what comparing needs, and sorting any number of them in bounded memory.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use itertools::Itertools;

use super::types::{Piece, Type};

/// Floats are equal within this many steps between neighbouring Float64 values, which is about
/// ten digits. The order in which threads add them moves the digits after those.
const TOLERANCE: u64 = 1 << 20;
/// A step between Float32 values counts as this many, which leaves them about six digits.
const FLOAT32_STEP: u64 = TOLERANCE / 8;
/// This leaves a rough float about two digits.
const ROUGH_STEP: u64 = FLOAT32_STEP >> 13;
/// For sorting, floats are rounded to this many steps. It is far above the tolerance, so that
/// equal floats are seldom rounded apart.
const ROUNDING: u64 = 64 * TOLERANCE;
/// Keys are sorted in batches of about this many bytes, and then merged from disk.
const BATCH_BYTES: usize = if cfg!(test) { 1 << 10 } else { 32 << 20 };

/// The derived order puts rows that are equal within the tolerance next to each other.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// A hash of everything but the floats.
    text: u64,
    /// Each float rounded, so that noise in one does not outweigh the next, and then each exactly.
    floats: Vec<u64>,
    /// Counted from 0.
    pub row: u64,
}

impl Key {
    pub fn of<'a>(row: u64, values: impl Iterator<Item = (&'a Type, &'a [u8])>) -> Key {
        let (mut hasher, mut exact) = (DefaultHasher::new(), Vec::new());
        for (kind, value) in values {
            kind.split(value, &mut |piece| {
                let (is_negative, steps) = match piece {
                    Piece::Text(text) => return Some(text).hash(&mut hasher),
                    Piece::Float32(x) => (x < 0.0, u64::from(x.abs().to_bits()) * FLOAT32_STEP),
                    Piece::RoughFloat(x) => (x < 0.0, u64::from(x.abs().to_bits()) * ROUGH_STEP),
                    Piece::Float64(x) => (x < 0.0, x.abs().to_bits()),
                };
                None::<&[u8]>.hash(&mut hasher);
                exact.push(if is_negative { (1 << 63) - steps } else { (1 << 63) + steps });
            });
        }
        let rounded = exact.iter().map(|float| (float + ROUNDING / 2) / ROUNDING);
        Key { text: hasher.finish(), floats: rounded.chain(exact.iter().copied()).collect(), row }
    }

    pub fn matches(&self, other: &Key) -> bool {
        let mut floats = self.floats.iter().zip(&other.floats).skip(self.floats.len() / 2);
        self.text == other.text && floats.all(|(a, b)| a.abs_diff(*b) <= TOLERANCE)
    }

    fn write(&self, to: &mut impl Write) -> io::Result<()> {
        let head = [self.text, self.row, self.floats.len() as u64];
        head.iter().chain(&self.floats).try_for_each(|word| to.write_all(&word.to_le_bytes()))
    }

    fn read(from: &mut impl Read) -> io::Result<Key> {
        let mut word = || {
            let mut bytes = [0; 8];
            from.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
        };
        let (text, row, count) = (word()?, word()?, word()?);
        Ok(Key { text, row, floats: (0..count).map(|_| word()).try_collect()? })
    }
}

pub fn sorted(
    keys: impl Iterator<Item = io::Result<Key>>,
) -> io::Result<impl Iterator<Item = io::Result<Key>>> {
    let (mut files, mut batch, mut bytes) = (Vec::new(), Vec::new(), 0);
    for key in keys {
        let key = key?;
        bytes += size_of::<Key>() + size_of_val(&*key.floats);
        batch.push(key);
        if bytes >= BATCH_BYTES {
            files.push(sort_to_disk(std::mem::take(&mut batch))?);
            bytes = 0;
        }
    }
    files.push(sort_to_disk(batch)?);
    let batches =
        files.into_iter().map(|(mut file, count)| (0..count).map(move |_| Key::read(&mut file)));
    // An error sorts first, so that it ends the comparison.
    Ok(batches.kmerge_by(|a, b| a.as_ref().ok() < b.as_ref().ok()))
}

fn sort_to_disk(mut keys: Vec<Key>) -> io::Result<(BufReader<File>, usize)> {
    keys.sort_unstable();
    let mut writer = BufWriter::new(tempfile::tempfile()?);
    keys.iter().try_for_each(|key| key.write(&mut writer))?;
    let mut file = writer.into_inner()?;
    file.rewind()?;
    Ok((BufReader::new(file), keys.len()))
}
