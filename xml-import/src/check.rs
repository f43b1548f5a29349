//! Whether a crate's tests have the plans of their XML files.

use std::collections::HashMap;
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;

use crate::Diagnostics;
use crate::convert::Converted;
use crate::destination::Destination;

/// How much of two long texts is shown, on each side of their first difference.
const CONTEXT: usize = 60;

/// One message for each test that differs.
pub(crate) fn differences(
    destination: &Destination,
    converted: &[Converted],
) -> Result<Vec<String>, Diagnostics> {
    let Some(root) = &destination.root else {
        let cause = format!("there is no crate in {}", destination.folder.display());
        return Err(Diagnostics::of(cause, "check --out, or leave out --check to write one"));
    };
    let is_untouched = |test: &Converted| {
        let is_there = |(path, text): (String, &str)| {
            fs::read(destination.sources().join(path)).is_ok_and(|found| found == text.as_bytes())
        };
        root.surely_compiles(&test.module) && test.files().all(is_there)
    };
    let touched: Vec<_> = converted.iter().filter(|test| !is_untouched(test)).collect();
    if touched.is_empty() {
        return Ok(Vec::new());
    }
    let in_rust = plans(destination)?;
    let differences = touched.into_iter().filter_map(|Converted { test, .. }| {
        let name = &test.model.name;
        let xml: Value = serde_json::from_str(&test.plan.as_ref()?.to_json()).ok()?;
        let difference = match in_rust.get(name) {
            Some(rust) => first_difference("", &xml, rust)?,
            None => format!("the crate has no test `{name}`"),
        };
        Some(format!("{}: {difference}", test.path.display()))
    });
    Ok(differences.collect())
}

/// Builds the crate, and has it print its plans.
fn plans(destination: &Destination) -> Result<HashMap<String, Value>, Diagnostics> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["test", "--quiet", "--lib", "--", "--print-plan"]);
    // The user's options could leave tests out or add parameters, so they are cleared.
    cargo.args(["--batch=", "--job=", "--options-file=/dev/null"]).env_remove("PERF_PARAM");
    let failed = |cause: String| {
        let cause = format!("cannot get the plans of {}: {cause}", destination.folder.display());
        Diagnostics::of(cause, "`cargo test --lib -- --print-plan` must work there")
    };
    cargo.current_dir(&destination.folder).stdin(Stdio::null()).stderr(Stdio::inherit());
    let output = cargo.output().map_err(|error| failed(format!("cargo: {error}")))?;
    if !output.status.success() {
        return Err(failed(format!("cargo ended with {}", output.status)));
    }
    // A test's body may print lines of its own.
    let plans = output.stdout.split(|&byte| byte == b'\n').filter_map(|line| {
        let plan: Value = serde_json::from_slice(line).ok()?;
        Some((plan["name"].as_str()?.to_owned(), plan))
    });
    Ok(plans.collect())
}

fn first_difference(place: &str, xml: &Value, rust: &Value) -> Option<String> {
    match (xml, rust) {
        _ if xml == rust => None,
        (Value::Object(ours), Value::Object(theirs)) => {
            let field =
                |key: &String| first_difference(&format!("{place}.{key}"), &xml[key], &rust[key]);
            ours.keys().chain(theirs.keys()).find_map(field)
        }
        (Value::Array(ours), Value::Array(theirs)) => (0..ours.len().max(theirs.len()))
            .find_map(|at| first_difference(&format!("{place}[{at}]"), &xml[at], &rust[at])),
        _ => {
            let texts =
                [xml, rust].map(|it| if it.is_null() { "nothing".into() } else { it.to_string() });
            let shared = texts[0].chars().zip(texts[1].chars()).take_while(|(a, b)| a == b).count();
            let [xml, rust] = texts.map(|text| excerpt(&text, shared.saturating_sub(CONTEXT)));
            let place = place.trim_start_matches('.');
            Some(format!("{place} differs\n  XML:  {xml}\n  Rust: {rust}"))
        }
    }
}

fn excerpt(text: &str, start: usize) -> String {
    let mut rest = text.chars().skip(start);
    let shown: String = rest.by_ref().take(2 * CONTEXT).collect();
    let dots = |cut| if cut { "…" } else { "" };
    format!("{}{shown}{}", dots(start > 0), dots(rest.next().is_some()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_difference_is_named_by_its_place_in_the_plan() {
        let plan = |queries: &[&str]| json!({"long": false, "queries": queries});
        assert_eq!(first_difference("", &plan(&["a"]), &plan(&["a"])), None);
        assert_eq!(
            first_difference("", &plan(&["a"]), &plan(&["a", "b"])).unwrap(),
            "queries[1] differs\n  XML:  nothing\n  Rust: \"b\""
        );
    }

    #[test]
    fn long_texts_are_shown_where_they_part() {
        let text = |middle| json!(format!("{0}{middle}{0}", "é".repeat(500)));
        let message = first_difference("sql", &text("one"), &text("two")).unwrap();
        assert!(message.contains("éoneé") && message.contains("étwoé"), "{message}");
        assert!(message.chars().count() < 300, "{message}");
    }
}
