//! Checks that the manual's links lead somewhere, and that it names code that exists.

use std::fs;
use std::path::Path;

use pulldown_cmark::{Event, Parser, Tag};

use crate::support::checkout;

#[test]
fn each_step_of_the_architecture_names_a_file_and_functions_that_it_defines() {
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

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let headings = text.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    let is_kept = |letter: char| letter.is_alphanumeric() || "-_".contains(letter);
    let anchor =
        |title: &str| title.to_lowercase().replace(' ', "-").replace(|it| !is_kept(it), "");
    headings.map(|(_, title)| anchor(title)).collect()
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let pages = fs::read_dir(checkout().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages.chain([checkout().join("README.md")]) {
        for event in Parser::new(&fs::read_to_string(&page).unwrap()) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || anchor.is_empty() || anchors(&target).iter().any(|it| it == anchor);
            if !(file.contains("://") || target.exists() && has_anchor()) {
                broken.push(format!("{}: {dest_url}", page.display()));
            }
            links += 1;
        }
    }
    assert!(links > 100 && broken.is_empty(), "of {links} links: {broken:#?}");
}
