//! Writes decoded values as the server would in TabSeparated.

use std::fmt::{Display, LowerExp};
use std::io::Write;

use itertools::Itertools;
use jiff::Timestamp;
use klickhouse::block::Block;
use klickhouse::{Date, DateTime, Type, Value};

use super::packets::Column;

/// The name of a type that has no text here.
pub type UnsupportedType = String;

pub fn tab_separated(
    block: &Block,
    columns: &[Column],
    in_utc: bool,
    out: &mut Vec<u8>,
) -> Result<(), UnsupportedType> {
    if !in_utc && block.column_types.values().any(has_time) {
        return Err("a DateTime from a server that is not in UTC".into());
    }
    // klickhouse keeps one of the columns that share a name, and so their values.
    let find = |Column { name, .. }: &Column| {
        block.column_types.get(name).zip(block.column_data.get(name))
    };
    let columns = columns.iter().filter_map(find).collect_vec();
    for row in 0..block.rows as usize {
        for (at, (kind, values)) in columns.iter().enumerate() {
            write(&values[row], kind, Place::Cell, out)?;
            out.push(if at + 1 < columns.len() { b'\t' } else { b'\n' });
        }
    }
    Ok(())
}

/// Writes a column of strings as they are.
pub fn concatenated(block: &Block, out: &mut Vec<u8>) -> Result<(), UnsupportedType> {
    for value in block.column_data.values().flatten() {
        let Value::String(row) = value else { return Err("a row that is not text".into()) };
        out.extend(row);
    }
    Ok(())
}

/// A line of the columns' names, and one of their types.
pub fn header(columns: &[Column]) -> Vec<u8> {
    let (names, types): (Vec<_>, Vec<_>) = columns.iter().map(|it| (&it.name, &it.kind)).unzip();
    let mut out = Vec::new();
    for line in [names, types] {
        for (at, cell) in line.iter().enumerate() {
            string(cell, Place::Cell, &mut out);
            out.push(if at + 1 < line.len() { b'\t' } else { b'\n' });
        }
    }
    out
}

/// klickhouse takes a time that names no zone for UTC, though it is in the server's zone.
fn has_time(kind: &Type) -> bool {
    match kind {
        Type::Nullable(inner) | Type::LowCardinality(inner) | Type::Array(inner) => has_time(inner),
        Type::Tuple(kinds) => kinds.iter().any(has_time),
        _ => matches!(kind, Type::DateTime(_)),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Cell,
    /// In an array or a tuple, where text is quoted.
    Inside,
}

fn write(
    value: &Value,
    kind: &Type,
    place: Place,
    out: &mut Vec<u8>,
) -> Result<(), UnsupportedType> {
    match (value, kind) {
        (Value::Null, _) => plain(if place == Place::Cell { "\\N" } else { "NULL" }, out),
        (_, Type::Nullable(inner) | Type::LowCardinality(inner)) => {
            write(value, inner, place, out)?
        }
        (Value::String(bytes), Type::FixedString(length)) => {
            let mut padded = bytes.clone();
            padded.resize(*length, 0);
            string(padded, place, out);
        }
        (Value::String(bytes), _) => string(bytes, place, out),
        (Value::Int8(n), _) => plain(n, out),
        (Value::Int16(n), _) => plain(n, out),
        (Value::Int32(n), _) => plain(n, out),
        (Value::Int64(n), _) => plain(n, out),
        (Value::Int128(n), _) => plain(n, out),
        (Value::UInt8(n), _) => plain(n, out),
        (Value::UInt16(n), _) => plain(n, out),
        (Value::UInt32(n), _) => plain(n, out),
        (Value::UInt64(n), _) => plain(n, out),
        (Value::UInt128(n), _) => plain(n, out),
        (Value::Float32(n), _) => plain(float(*n), out),
        (Value::Float64(n), _) => plain(float(*n), out),
        (Value::Decimal32(scale, n), _) => plain(decimal((*n).into(), *scale), out),
        (Value::Decimal64(scale, n), _) => plain(decimal((*n).into(), *scale), out),
        (Value::Decimal128(scale, n), _) => plain(decimal(*n, *scale), out),
        (Value::Uuid(uuid), _) => string(uuid.to_string(), place, out),
        (Value::Date(Date(days)), _) => string(utc(i64::from(*days) * 86_400, "%F"), place, out),
        (Value::DateTime(DateTime(zone, seconds)), _) if zone.name() == "UTC" => {
            string(utc((*seconds).into(), "%F %T"), place, out);
        }
        (Value::Enum8(n), Type::Enum8(names)) => string(name(n, names, kind)?, place, out),
        (Value::Enum16(n), Type::Enum16(names)) => string(name(n, names, kind)?, place, out),
        (Value::Array(items), Type::Array(inner)) => {
            list(items.iter().map(|item| (item, &**inner)), *b"[]", out)?;
        }
        (Value::Tuple(items), Type::Tuple(kinds)) => list(items.iter().zip(kinds), *b"()", out)?,
        _ => return Err(kind.to_string()),
    }
    Ok(())
}

fn list<'a>(
    items: impl Iterator<Item = (&'a Value, &'a Type)>,
    [open, close]: [u8; 2],
    out: &mut Vec<u8>,
) -> Result<(), UnsupportedType> {
    out.push(open);
    for (at, (item, kind)) in items.enumerate() {
        out.extend((at > 0).then_some(b','));
        write(item, kind, Place::Inside, out)?;
    }
    out.push(close);
    Ok(())
}

fn plain(text: impl Display, out: &mut Vec<u8>) {
    write!(out, "{text}").expect("a Vec takes any write");
}

fn string(bytes: impl AsRef<[u8]>, place: Place, out: &mut Vec<u8>) {
    const SPECIAL: &[u8] = b"\x08\x0c\n\r\t\0\\'";
    const LETTERS: &[u8] = b"bfnrt0\\'";
    let quote = (place == Place::Inside).then_some(b'\'');
    out.extend(quote);
    for byte in bytes.as_ref() {
        match SPECIAL.iter().position(|special| special == byte) {
            Some(at) => out.extend([b'\\', LETTERS[at]]),
            None => out.push(*byte),
        }
    }
    out.extend(quote);
}

/// The shortest digits, with an exponent only below 1e-6 and from 1e21.
fn float(number: impl Display + LowerExp) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(_, exponent)| exponent.parse::<i32>().ok()) {
        Some(-6..=20) => number.to_string(),
        _ => scientific.to_ascii_lowercase(),
    }
}

fn decimal(units: i128, scale: usize) -> String {
    let digits = format!("{:0width$}", units.unsigned_abs(), width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    let (sign, point) = (if units < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" });
    format!("{sign}{whole}{point}{fraction}")
}

fn utc(seconds: i64, layout: &str) -> String {
    let moment = Timestamp::from_second(seconds).expect("32 bits of seconds are in range");
    moment.strftime(layout).to_string()
}

fn name<'a, N: PartialEq>(
    n: &N,
    names: &'a [(String, N)],
    kind: &Type,
) -> Result<&'a str, UnsupportedType> {
    let found = names.iter().find(|(_, number)| number == n);
    found.map(|(name, _)| name.as_str()).ok_or_else(|| kind.to_string())
}
