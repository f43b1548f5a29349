//! Checks that `docs/architecture.md` names code that exists.

use std::fs;

use crate::support::checkout;

#[test]
fn each_step_names_a_file_and_functions_that_it_defines() {
    let page = fs::read_to_string(checkout().join("docs/architecture.md")).unwrap();
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `")?.split_once(".rs` | "));
    let rows = Vec::from_iter(rows);
    assert!(rows.len() > 30, "only {} steps were found", rows.len());
    for (file, rest) in rows {
        let folder = if file.starts_with("perf-") { "" } else { "perf-runtime/src" };
        let source = fs::read_to_string(checkout().join(folder).join(format!("{file}.rs")));
        let source = source.unwrap_or_else(|error| panic!("{file}.rs: {error}"));
        for path in rest.split(" | ").next().unwrap().split(", ").map(|it| it.trim_matches('`')) {
            let (owner, function) = path.rsplit_once("::").unwrap_or(("", path));
            let is_defined =
                ['(', '<'].iter().any(|next| source.contains(&format!("fn {function}{next}")));
            assert!(is_defined && source.contains(owner), "{file}.rs does not define {path}");
        }
    }
}
