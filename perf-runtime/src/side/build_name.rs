//! How the user names one of ClickHouse's own builds.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use super::SideError;

const FULL_SHA: usize = 40;
/// This is the shortest that git shows.
const SHORT_SHA: usize = 7;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Build {
    /// The newest release whose version starts so.
    Release(Version),
    /// A commit of master. Its SHA may be cut short.
    Commit(String),
    /// The newest commit of a pull request, unless one is named.
    PullRequest { number: u32, commit: Option<String> },
}

/// Two to four numbers, such as 25.8 or 25.8.4.13. They are ordered as numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(Vec<u32>);

impl Build {
    /// Whether `text` is meant as a build, even if the rest of it is wrong.
    pub fn is_meant(text: &str) -> bool {
        text.split_once(':').is_some_and(|(kind, _)| ["release", "commit", "pr"].contains(&kind))
    }

    /// Whether the name will always mean the same binary.
    pub(super) fn is_exact(&self) -> bool {
        match self {
            Build::Release(version) => version.0.len() == 4,
            Build::Commit(commit) | Build::PullRequest { commit: Some(commit), .. } => {
                commit.len() == FULL_SHA
            }
            Build::PullRequest { commit: None, .. } => false,
        }
    }

    /// Whether this name means `exact`, or once did.
    pub(super) fn covers(&self, exact: &Build) -> bool {
        match (self, exact) {
            (Build::Release(start), Build::Release(version)) => version.starts_with(start),
            (
                Build::PullRequest { number, commit: None },
                Build::PullRequest { number: of, .. },
            ) => number == of,
            (Build::Release(_), _) => false,
            _ => exact.to_string().starts_with(&self.to_string()),
        }
    }
}

impl Version {
    /// The first two numbers, which the patches of a release share.
    pub fn series(&self) -> Version {
        Version(self.0[..2].to_vec())
    }

    pub fn starts_with(&self, start: &Version) -> bool {
        self.0.starts_with(&start.0)
    }

    /// It may be written as a git tag is: `v25.8.4.13-lts`.
    pub(super) fn parse(text: &str) -> Option<Version> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let text = text.strip_suffix("-lts").or(text.strip_suffix("-stable")).unwrap_or(text);
        let numbers: Vec<u32> = text.split('.').map(str::parse).try_collect().ok()?;
        (2..=4).contains(&numbers.len()).then_some(Version(numbers))
    }
}

pub(super) fn sha(text: &str) -> Option<String> {
    let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_hex && (SHORT_SHA..=FULL_SHA).contains(&text.len())).then(|| text.to_ascii_lowercase())
}

fn pull_request(text: &str) -> Option<Build> {
    let (number, commit) = match text.split_once('@') {
        Some((number, commit)) => (number, Some(sha(commit)?)),
        None => (text, None),
    };
    let number = number.trim_start_matches('#').parse().ok().filter(|number| *number > 0)?;
    Some(Build::PullRequest { number, commit })
}

impl FromStr for Build {
    type Err = SideError;

    fn from_str(text: &str) -> Result<Build, SideError> {
        let (build, expected) = match text.split_once(':') {
            Some(("release", version)) => (
                Version::parse(version).map(Build::Release),
                "a release is written as release:25.8 or release:25.8.4.13",
            ),
            Some(("commit", commit)) => (
                sha(commit).map(Build::Commit),
                "a commit is written as commit:SHA, with 7 to 40 hexadecimal digits",
            ),
            Some(("pr", rest)) => {
                (pull_request(rest), "a pull request is written as pr:NUMBER or pr:NUMBER@SHA")
            }
            _ => (None, "a build is written as release:VERSION, commit:SHA or pr:NUMBER"),
        };
        build.ok_or_else(|| SideError(expected.to_owned()))
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Build::Release(version) => write!(f, "release:{version}"),
            Build::Commit(commit) => write!(f, "commit:{commit}"),
            Build::PullRequest { number, commit: None } => write!(f, "pr:{number}"),
            Build::PullRequest { number, commit: Some(commit) } => {
                write!(f, "pr:{number}@{commit}")
            }
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.iter().join("."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_be_pasted_from_github() {
        for (given, shown) in [
            ("release:25.8", "release:25.8"),
            ("release:v25.8.4.13-lts", "release:25.8.4.13"),
            ("commit:ABCDEF0", "commit:abcdef0"),
            ("pr:#81944", "pr:81944"),
            ("pr:7@abcdef0", "pr:7@abcdef0"),
        ] {
            assert_eq!(given.parse::<Build>().unwrap().to_string(), shown);
        }
        for wrong in
            ["release:25", "release:25.8.", "release:lts", "commit:abc", "pr:0", "pr:7@../x"]
        {
            assert!(wrong.parse::<Build>().unwrap_err().0.contains("is written as"), "{wrong}");
        }
    }

    #[test]
    fn a_name_covers_whole_numbers_only() {
        let covers = |name: &str, exact: &str| {
            name.parse::<Build>().unwrap().covers(&exact.parse().unwrap())
        };
        assert!(covers("release:25.1", "release:25.1.2.3") && covers("pr:7", "pr:7@abcdef01"));
        assert!(covers("commit:abcdef0", "commit:abcdef01"));
        assert!(!covers("release:25.1", "release:25.10.2.3") && !covers("pr:7", "pr:77@abcdef01"));
        assert!(!covers("commit:abcdef0", "pr:7@abcdef0"));
    }
}
