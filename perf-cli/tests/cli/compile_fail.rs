//! Each mistake in `mistakes/` gets the one message that the comment below it gives, at the marked
//! token. They are built in the shared target folder; trybuild would check every dependency again.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Ran, Sandbox, lock_versions, manifest};

/// The compiler stops after the first phase that fails, so each phase has a file.
const FILES: [(&str, &str); 3] = [
    ("src/bin/attribute.rs", include_str!("mistakes/attribute.rs")),
    ("src/bin/types.rs", include_str!("mistakes/types.rs")),
    ("src/bin/unused.rs", include_str!("mistakes/unused.rs")),
];

/// `file:line:columns` to the text that is expected there.
fn marked() -> BTreeMap<String, &'static str> {
    let mut marks = BTreeMap::new();
    for (file, source) in FILES {
        let mut code_line = 0;
        for (number, line) in (1..).zip(source.lines()) {
            let Some(start) = line.find('^') else {
                code_line = number;
                continue;
            };
            let (carets, text) = line[start..].split_once(' ').unwrap();
            let columns = start + 1..start + 1 + carets.len();
            marks.insert(format!("{file}:{code_line}:{columns:?}"), text);
        }
    }
    marks
}

/// A diagnostic's place, and its message with its notes.
fn said(diagnostic: &Value) -> Option<(String, String)> {
    let span = diagnostic["spans"].as_array()?.iter().find(|span| span["is_primary"] == true)?;
    let file = span["file_name"].as_str()?;
    let (line, start, end) = (&span["line_start"], &span["column_start"], &span["column_end"]);
    let parts = [diagnostic].into_iter().chain(diagnostic["children"].as_array()?);
    let texts: Vec<_> = parts.filter_map(|part| part["message"].as_str()).collect();
    Some((format!("{file}:{line}:{start}..{end}"), texts.join("\n")))
}

#[test]
fn each_mistake_is_named_once_at_its_token() {
    let sandbox = Sandbox::new();
    sandbox.write("Cargo.toml", manifest("mistakes", ""));
    sandbox.write("src/lib.rs", "");
    for (file, source) in FILES {
        sandbox.write(file, source);
    }
    lock_versions(sandbox.root());
    let build = ["build", "--bins", "--keep-going", "--message-format=json"];
    let ran = Ran::of(&mut sandbox.cargo(sandbox.root(), &build)).expect_code(101);

    let messages = ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let diagnostics = messages.filter_map(|message| said(&message["message"]));
    let mut expected = marked();
    let mut wrong = Vec::new();
    for (place, text) in diagnostics.filter(|(place, _)| place.starts_with("src/")) {
        if !expected.remove(&place).is_some_and(|expected| text.contains(expected)) {
            wrong.push(format!("{place}: {text}"));
        }
    }
    assert!(
        wrong.is_empty() && expected.is_empty(),
        "{wrong:#?}\nnot said: {expected:#?}\n{}",
        ran.stderr
    );
}
