//! Names a regression's files, and says where they are.

use itertools::Itertools;
use sha2::{Digest, Sha256};

use crate::outcome::{QueryOutcome, Reproducer};

/// The folder beside the report that holds the files.
pub const FOLDER: &str = "reproducers";
const MAX_NAME: usize = 100;

/// Where the query's files are, or why there are none.
pub fn line(query: &QueryOutcome) -> Option<String> {
    let reproducer = query.cause.as_ref()?.reproducer.as_ref()?;
    let start = match reproducer.sql {
        Some(_) => format!(
            "{FOLDER}/{}.sql and .md, which hold your SQL, as the report does",
            stem(reproducer)
        ),
        None => "none".to_owned(),
    };
    Some(format!("reproducer: {}", [&start].into_iter().chain(&reproducer.notes).join("; ")))
}

/// A name that is not safe as a file's is changed, and a digest keeps it apart from others.
pub fn stem(reproducer: &Reproducer) -> String {
    let is_safe = |(at, c): (usize, char)| {
        if c.is_ascii_alphanumeric() || at > 0 && "-.".contains(c) { c } else { '_' }
    };
    let safe = String::from_iter(reproducer.name.chars().take(MAX_NAME).enumerate().map(is_safe));
    if safe == reproducer.name {
        return safe;
    }
    format!("{safe}-{}", checksum(&reproducer.name))
}

pub fn checksum(text: &str) -> String {
    format!("{:02x}", Sha256::digest(text).iter().take(4).format(""))
}
