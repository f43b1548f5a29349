//! A table's sampled rows, as tab-separated text that is valid UTF-8.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

pub struct RowWriter {
    file: BufWriter<File>,
    /// A response may end within a row, which is then not written.
    unfinished: Vec<u8>,
    pub rows: u64,
    failure: Option<io::Error>,
}

impl RowWriter {
    pub fn create(path: &Path) -> io::Result<RowWriter> {
        let file = BufWriter::new(File::create(path)?);
        Ok(RowWriter { file, unfinished: Vec::new(), rows: 0, failure: None })
    }

    pub fn write(&mut self, chunk: &[u8]) {
        self.unfinished.extend_from_slice(chunk);
        let Some(last) = chunk.iter().rposition(|byte| *byte == b'\n') else { return };
        let rest = self.unfinished.split_off(self.unfinished.len() - chunk.len() + last + 1);
        let rows = escaped(&std::mem::replace(&mut self.unfinished, rest));
        self.rows += rows.matches('\n').count() as u64;
        if let Err(why) = self.file.write_all(rows.as_bytes()) {
            self.failure.get_or_insert(why);
        }
    }

    pub fn finish(mut self) -> io::Result<u64> {
        self.failure.take().map_or_else(|| self.file.flush(), Err)?;
        Ok(self.rows)
    }
}

/// Bytes that are not UTF-8, as in an aggregate state, become escapes that ClickHouse reads back.
pub fn escaped(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}")));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_rows_are_written_wherever_the_chunks_end() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut writer = RowWriter::create(file.path()).unwrap();
        for chunk in [&b"caf\xc3"[..], b"\xa9\n\xff", b"\nhalf"] {
            writer.write(chunk);
        }
        assert_eq!(writer.finish().unwrap(), 2);
        assert_eq!(std::fs::read_to_string(file.path()).unwrap(), "café\n\\xFF\n");
    }
}
