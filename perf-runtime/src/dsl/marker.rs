//! Encodes a value with several texts as a marker inside one string.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use serde::{Deserialize, Serialize};

use crate::plan::Sides;

/// This delimits a marker. Between two of them is Base64, so that nothing in a marker looks like
/// a quote, a comment or a semicolon.
const FENCE: &str = "⟦Subst⟧";

#[derive(Serialize, Deserialize)]
pub enum Marker {
    /// `labels` are the declared values, and `texts` what each became through `Subst::map`.
    Subst {
        name: String,
        labels: Vec<String>,
        texts: Vec<String>,
    },
    Sides(Sides<String>),
    /// Stands for a value that was given a width or a precision, which cannot reach its texts.
    Padded,
}

pub enum Segment<'a> {
    Text(&'a str),
    Marker(Marker),
}

#[derive(Debug, thiserror::Error)]
#[error(
    "text that holds a `Subst` or `Sides` was cut or altered; change the values themselves, with `Subst::map`"
)]
pub struct Altered;

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let padded = f.width().is_some() || f.precision().is_some() || f.sign_plus();
        let marker = if padded { &Marker::Padded } else { self };
        let json = serde_json::to_vec(marker).expect("a marker holds only strings");
        let sealed = [&checksum(&json), json.as_slice()].concat();
        write!(f, "{FENCE}{}{FENCE}", BASE64_STANDARD_NO_PAD.encode(sealed))
    }
}

/// Whether the text holds a marker, or part of a damaged one.
pub fn is_in(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    text.contains("⟦subst") || text.contains("subst⟧")
}

pub fn segments(text: &str) -> Result<Vec<Segment<'_>>, Altered> {
    let parts: Vec<_> = text.split(FENCE).collect();
    if parts.len() % 2 == 0 {
        return Err(Altered);
    }
    let segment = |(position, part)| match position % 2 {
        0 if is_in(part) => Err(Altered),
        0 => Ok(Segment::Text(part)),
        _ => unseal(part).map(Segment::Marker).ok_or(Altered),
    };
    parts.into_iter().enumerate().map(segment).collect()
}

fn unseal(base64: &str) -> Option<Marker> {
    let sealed = BASE64_STANDARD_NO_PAD.decode(base64).ok()?;
    let (sum, json) = sealed.split_first_chunk()?;
    (*sum == checksum(json)).then(|| serde_json::from_slice(json).ok())?
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    hasher.finish().to_le_bytes()
}
