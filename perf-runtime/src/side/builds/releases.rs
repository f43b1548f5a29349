//! The list of published releases, as plain data.

use itertools::Itertools;

use crate::side::build_name::Version;

/// How many versions on each side of an unknown one are suggested.
const NEIGHBOURS: usize = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub version: Version,
    pub is_lts: bool,
    /// The day it was published, as `2025-09-19`.
    pub date: String,
}

/// Reads lines such as `v25.8.4.13-lts⇥2025-09-19`, and returns the releases, oldest version first.
/// Lines of other channels are left out, since they have no packages.
pub(super) fn parse(list: &str) -> Vec<Release> {
    let release = |line: &str| {
        let (tag, date) = line.split_whitespace().next_tuple()?;
        let is_lts = tag.ends_with("-lts");
        let version = Version::parse(tag).filter(|_| is_lts || tag.ends_with("-stable"))?;
        Some(Release { version, is_lts, date: date.to_owned() })
    };
    let releases = list.trim_start_matches('\u{feff}').lines().filter_map(release);
    releases.sorted_by(|a, b| a.version.cmp(&b.version)).collect()
}

pub(super) fn newest<'a>(releases: &'a [Release], start: &Version) -> Option<&'a Release> {
    releases.iter().rfind(|release| release.version.starts_with(start))
}

/// The newest release of each series, such as 25.8, in the same order.
pub fn newest_of_each_series(releases: &[Release]) -> impl DoubleEndedIterator<Item = &Release> {
    releases.chunk_by(|a, b| a.version.series() == b.version.series()).filter_map(<[_]>::last)
}

/// The patches around `wanted` if its series exists, or else the series around it.
pub(super) fn nearest(releases: &[Release], wanted: &Version) -> Vec<Version> {
    let versions = releases.iter().map(|release| release.version.clone());
    let mut choices = versions.clone().filter(|it| it.series() == wanted.series()).collect_vec();
    if choices.is_empty() {
        choices = versions.map(|version| version.series()).dedup().collect();
    }
    let after = choices.partition_point(|version| version < wanted);
    choices.into_iter().take(after + NEIGHBOURS).skip(after.saturating_sub(NEIGHBOURS)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIST: &str = "\u{feff}v25.10.1.3-stable\t2025-10-31\r\nv25.9.2.1-stable\t2025-09-30\n\
        v25.8.10.7-lts\t2025-10-08\nv25.8.4.13-lts\t2025-09-19\nv25.8.2.29-lts\t2025-09-04\n\n\
        v25.8.1.1-testing\t2025-08-01\nv25.1.8.25-stable\t2025-03-07\nv18.16.1-stable\t2018-12-20\n";

    fn version(text: &str) -> Version {
        Version::parse(text).unwrap()
    }

    #[test]
    fn releases_are_ordered_by_number() {
        let releases = parse(LIST);
        let series = newest_of_each_series(&releases).map(|release| &release.version).join(" ");
        assert_eq!(series, "18.16.1 25.1.8.25 25.8.10.7 25.9.2.1 25.10.1.3");
        let found = |start| newest(&releases, &version(start)).map(|it| it.version.to_string());
        assert_eq!(found("25.1").unwrap(), "25.1.8.25");
        assert_eq!(found("25.8.4").unwrap(), "25.8.4.13");
        assert_eq!(found("25.8.1"), None);
    }

    #[test]
    fn an_unknown_version_has_neighbours() {
        let near = |wanted| nearest(&parse(LIST), &version(wanted)).iter().join(" ");
        assert_eq!(near("25.8.4.12"), "25.8.2.29 25.8.4.13 25.8.10.7");
        assert_eq!(near("25.5"), "18.16 25.1 25.8 25.9");
        assert_eq!(near("99.1.1.1"), "25.9 25.10");
    }
}
