//! The names of a record's fields, on which the core workload and the table agree.

use itertools::Itertools;

use super::{PropertySet, Result};

const MAX_FIELDS: usize = 10_000;

pub fn field_names(properties: &PropertySet) -> Result<Vec<String>> {
    let count = properties.number("fieldcount", 10, 1..=MAX_FIELDS)?;
    let prefix = properties.get("fieldnameprefix").unwrap_or("field");
    let Some(list) = properties.get("fieldnames") else {
        return Ok((0..count).map(|number| format!("{prefix}{number}")).collect());
    };
    let names: Vec<_> = list.split(',').map(|name| name.trim().to_owned()).collect();
    if names.len() > MAX_FIELDS || names.iter().any(String::is_empty) || !names.iter().all_unique()
    {
        let allowed = format!("up to {MAX_FIELDS} different names, separated by commas");
        return Err(properties.invalid("fieldnames", allowed));
    }
    Ok(names)
}
