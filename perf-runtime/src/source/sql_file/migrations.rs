//! A folder of numbered migrations, as golang-migrate, goose, dbmate and Flyway write them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::plan::Problem;

/// The `.sql` files that migrate up, in the order of their versions.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let names: io::Result<Vec<_>> =
        fs::read_dir(folder).and_then(|entries| entries.map(|it| Ok(it?.file_name())).collect());
    let problem = |message: String| Problem::at(folder.display(), message);
    let mut names = names.map_err(|error| problem(format!("cannot read the folder: {error}")))?;
    names.retain(|name| migrates_up(&name.to_string_lossy()));
    if names.is_empty() {
        let message = "the folder has no .sql file that migrates up; folders inside it are not searched, so name them instead";
        return Err(problem(message.to_owned()));
    }
    names.sort_by_cached_key(|name| {
        let version = version(&name.to_string_lossy());
        (version.is_empty(), version, name.clone())
    });
    Ok(names.iter().map(|name| folder.join(name)).collect())
}

/// The text before the comment with which some tools start the way down in the same file.
pub fn up_section(text: &str) -> &str {
    const MARKERS: [&str; 3] = ["-- +goose down", "-- +migrate down", "-- migrate:down"];
    let is_marker = |line: &str, marker: &str| {
        line.trim_start().get(..marker.len()).is_some_and(|it| it.eq_ignore_ascii_case(marker))
    };
    let up =
        text.split_inclusive('\n').take_while(|line| !MARKERS.iter().any(|it| is_marker(line, it)));
    &text[..up.map(str::len).sum()]
}

fn migrates_up(name: &str) -> bool {
    let is_undo = name.starts_with('U') && name.contains("__") && !version(name).is_empty();
    let name = name.to_ascii_lowercase();
    let Some(stem) = name.strip_suffix(".sql") else { return false };
    !(name.starts_with('.') || is_undo || stem.rsplit('.').next() == Some("down"))
}

/// The first numbers of a name, such as 1 and 10 in `V1.10__add_index.sql`.
fn version(name: &str) -> Vec<u128> {
    let from_digit = name.trim_start_matches(|c: char| !c.is_ascii_digit());
    let numbers = from_digit.split(|c: char| !c.is_ascii_digit());
    numbers.map_while(|number| number.parse().ok()).collect()
}
