//! A workload file, in Java's properties format.

use std::collections::BTreeMap;

use java_properties::{PropertiesError, PropertiesIter};

use super::text;

/// A name that is given twice takes its last value.
pub fn parse(file_text: &str) -> Result<BTreeMap<String, String>, PropertiesError> {
    let file_text = text::normalized(file_text);
    let mut properties = BTreeMap::new();
    PropertiesIter::new_with_encoding(file_text.as_bytes(), encoding_rs::UTF_8).read_into(
        |name, value| {
            properties.insert(name, value.trim().to_owned());
        },
    )?;
    Ok(properties)
}
