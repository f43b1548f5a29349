//! A file of settings: `{"settings": {"name": value, …}}`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::text;
use crate::plan::Problem;

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct SettingsFile {
    settings: BTreeMap<String, Value>,
}

/// The settings in `json`, the text of the file called `origin`. Booleans become 1 and 0.
pub fn parse(origin: &str, json: &str) -> Result<BTreeMap<String, String>, Problem> {
    let file: SettingsFile = serde_json::from_str(&text::normalized(json)).map_err(|error| {
        let shape = r#"{"settings": {"max_threads": 1}}"#;
        Problem::at(origin, format!("{error}; a settings file looks like {shape}"))
    })?;
    let as_text = |(name, value)| match value {
        Value::String(text) => Ok((name, text)),
        Value::Bool(on) => Ok((name, u8::from(on).to_string())),
        Value::Number(number) => Ok((name, number.to_string())),
        _ => Err(Problem::at(origin, format!("give `{name}` a string, a number or a boolean"))),
    };
    file.settings.into_iter().map(as_text).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_become_text() {
        let json = "\u{feff}{\"settings\": {\"a\": true, \"b\": 1.0, \"c\": \" x\", \"d\": 7}}";
        let values: Vec<_> = parse("s.json", json).unwrap().into_values().collect();
        assert_eq!(values, ["1", "1.0", " x", "7"]);
    }

    #[test]
    fn another_shape_is_explained() {
        let message = |json| parse("s.json", json).unwrap_err().to_string();
        assert!(message(r#"{"a": 1}"#).starts_with("s.json: missing field `settings` at line 1"));
        assert!(message(r#"{"settings": {"a": null}}"#).contains("give `a` a string"));
    }
}
