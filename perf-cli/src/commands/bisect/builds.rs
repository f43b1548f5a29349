//! Lists the builds to search, oldest first.

use std::path::{self, Path};

use itertools::Itertools;
use perf_runtime::internal::harness::{BadInput, Layer, Options, word_without_password};
use perf_runtime::internal::plan::{Role, Sides};
use perf_runtime::internal::side::SideSpec;
use perf_runtime::internal::side::builds::{self, Version};
use perf_runtime::internal::side::libraries::RELEASES;
use perf_runtime::internal::source::text;

const MOST_BUILDS: usize = 100_000;

pub struct Build {
    /// The findings call it this. It holds no password.
    pub name: String,
    /// The value for `--reference` or `--tested`.
    pub side: String,
    pub is_ours: bool,
}

pub struct Builds {
    pub all: Vec<Build>,
    /// The position of `--tested`. The builds after it are searched only for a fix.
    pub last: usize,
}

/// Reads `--sides` and `--sides-file`. The list is empty if neither is given.
pub fn listed(sides: &[String], file: Option<&Path>) -> Result<Vec<Build>, BadInput> {
    let Some(file) = file else {
        return sides.iter().map(|side| Build::parse(side.trim(), "--sides")).collect();
    };
    let text = text::read(file)?;
    let lines = (1..).zip(text.lines().map(str::trim));
    let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).collect_vec();
    if !(2..=MOST_BUILDS).contains(&lines.len()) {
        return Err(BadInput::new(format!(
            "{}: expected 2 to {MOST_BUILDS} sides or commits, one on a line, and found {}",
            file.display(),
            lines.len()
        )));
    }
    let parse = |(number, line)| Build::parse(line, &format!("{}:{number}", file.display()));
    lines.into_iter().map(parse).collect()
}

impl Build {
    fn parse(text: &str, place: &str) -> Result<Build, BadInput> {
        let side = spelled_out(text);
        let bad = |why: &dyn std::fmt::Display| {
            BadInput::new(format!("{place}: `{}`: {why}", word_without_password(text)))
        };
        let spec: SideSpec = side.parse().map_err(|why| bad(&why))?;
        let shown = spec.to_string();
        if !shown.contains(':') && !spec.is_embedded() && !Path::new(&side).is_file() {
            return Err(bad(
                &"it is no file or commit; write a release as embedded:26.7 or release:26.7",
            ));
        }
        let name = match (spec.package(), shown.strip_prefix("release:")) {
            (Some(package), _) => package.release.name,
            (_, Some(version)) => version,
            _ if Path::new(text).is_file() => text,
            _ => &shown,
        };
        Ok(Build { name: name.to_owned(), side, is_ours: spec.is_ours() })
    }

    /// Whether its name may mean other code by the time that a search is resumed.
    pub fn can_move(&self) -> bool {
        let is_series = self.side.starts_with("release:") && self.side.split('.').count() < 4;
        !self.is_ours || is_series || self.side.starts_with("pr:") && !self.side.contains('@')
    }

    fn release(name: impl ToString, side: String) -> Build {
        Build { name: name.to_string(), side, is_ours: true }
    }
}

/// Makes a path absolute, since a test crate runs in its own folder, and takes a line of
/// `git log --oneline` for a commit.
fn spelled_out(text: &str) -> String {
    let (kind, file) =
        text.strip_prefix("embedded:").map_or(("", text), |file| ("embedded:", file));
    if Path::new(file).is_file()
        && let Ok(file) = path::absolute(file)
    {
        return format!("{kind}{}", file.display());
    }
    let commit = format!("commit:{}", text.split_whitespace().next().unwrap_or_default());
    if commit.parse::<builds::Build>().is_ok() { commit } else { text.to_owned() }
}

impl Builds {
    pub async fn choose(listed: Vec<Build>, options: &Options) -> Result<Builds, BadInput> {
        let given = |role: Role| options.given.iter().find(|it| it.name == role.to_string());
        if listed.is_empty() {
            let sides = &options.sides;
            let Some(reference) = &sides.reference.0 else {
                return Err(BadInput::new("--reference none leaves nothing to compare with"));
            };
            let ends = Sides { reference, tested: &sides.tested };
            return between(Sides::from_fn(|role| given(role).map(|_| ends[role]))).await;
        }
        if Role::BOTH.into_iter().filter_map(given).any(|side| side.layer == Layer::Flag) {
            let why =
                "give either a list of sides, or --reference and --tested as the ends of a range";
            return Err(BadInput::new(why));
        }
        if listed.len() < 2 {
            return Err(BadInput::new("--sides needs two sides or more, separated by commas"));
        }
        Ok(Builds { last: listed.len() - 1, all: listed })
    }
}

async fn between(ends: Sides<Option<&SideSpec>>) -> Result<Builds, BadInput> {
    let version = |side: &SideSpec| match side.to_string().parse() {
        Ok(builds::Build::Release(version)) => Some(version),
        _ => None,
    };
    let given = || ends.iter().filter_map(|(_, side)| *side);
    if given().all(|side| side.package().is_some()) {
        return embedded(ends.map(|side| Some(side?.package()?.release.name)));
    }
    match ends.reference.and_then(version) {
        Some(first) if given().all(|side| version(side).is_some()) => {
            let releases = builds::releases().await.map_err(BadInput::new)?;
            published(releases, &first, ends.tested.and_then(version).as_ref())
        }
        _ => Err(BadInput::new(
            "the builds between --reference and --tested are not known: make both `embedded:VERSION` \
             or both `release:VERSION`, or list the builds, oldest first, with --sides or --sides-file",
        )),
    }
}

fn embedded(ends: Sides<Option<&str>>) -> Result<Builds, BadInput> {
    let position = |name: Option<&str>| RELEASES.iter().position(|it| Some(it.name) == name);
    let first = position(ends.reference).unwrap_or(0);
    let last = position(ends.tested).unwrap_or(RELEASES.len() - 1);
    check_order(first < last, RELEASES[first].name, RELEASES[last].name)?;
    let all =
        RELEASES[first..].iter().map(|it| Build::release(it.name, format!("embedded:{}", it.name)));
    Ok(Builds { all: all.collect(), last: last - first })
}

/// Takes the newest patch of each series, and every patch if both ends are of one series.
fn published(
    releases: &[builds::Release],
    first: &Version,
    last: Option<&Version>,
) -> Result<Builds, BadInput> {
    let newest = |start: Option<&Version>| {
        let found =
            releases.iter().rfind(|it| start.is_none_or(|start| it.version.starts_with(start)));
        found.map(|it| &it.version).ok_or_else(|| {
            let name = start.iter().join("");
            BadInput::new(format!(
                "there is no release {name}; `chperf engine list --releases` has them"
            ))
        })
    };
    let (first, last) = (newest(Some(first))?, newest(last)?);
    check_order(first < last, &first.to_string(), &last.to_string())?;
    let series = builds::newest_of_each_series(releases).map(|it| &it.version).collect_vec();
    let is_patch = |it: &Version| it.series() == first.series() && it.series() == last.series();
    let is_chosen =
        |it: &&Version| [first, last].contains(it) || series.contains(it) || is_patch(it);
    let versions = releases.iter().map(|it| &it.version).filter(|it| *it >= first);
    let versions = versions.filter(is_chosen).dedup().collect_vec();
    let build = |version: &&Version| {
        let is_alone = versions.iter().filter(|it| it.series() == version.series()).count() == 1;
        let name = if is_alone { &version.series() } else { *version };
        Build::release(name, format!("release:{version}"))
    };
    Ok(Builds {
        all: versions.iter().map(build).collect(),
        last: versions.partition_point(|it| *it < last),
    })
}

fn check_order(is_in_order: bool, first: &str, last: &str) -> Result<(), BadInput> {
    is_in_order.then_some(()).ok_or_else(|| {
        BadInput::new(format!(
            "the range from {first} to {last} is empty; --reference must be older than --tested"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        let Ok(builds::Build::Release(version)) = format!("release:{text}").parse() else {
            panic!()
        };
        version
    }

    fn range(first: &str, last: &str) -> Result<String, BadInput> {
        let all = ["25.3.1.1", "25.3.2.1", "25.4.1.1", "25.4.2.1", "25.4.3.1", "25.10.1.1"];
        let releases =
            all.map(|it| builds::Release { version: version(it), is_lts: false, date: "".into() });
        let Builds { all, last } = published(&releases, &version(first), Some(&version(last)))?;
        let (range, later) = all.split_at(last + 1);
        Ok([range, later].map(|it| it.iter().map(|it| &it.name).join(" ")).join(" | "))
    }

    #[test]
    fn a_range_of_releases_goes_by_series_unless_it_lies_within_one() {
        assert_eq!(range("25.3", "25.4").unwrap(), "25.3 25.4 | 25.10");
        assert_eq!(range("25.3.1", "25.10").unwrap(), "25.3.1.1 25.3.2.1 25.4 25.10 | ");
        assert_eq!(range("25.4.1", "25.4.2").unwrap(), "25.4.1.1 25.4.2.1 | 25.4.3.1 25.10");
        assert!(range("25.4", "25.3").unwrap_err().to_string().contains("must be older"));
        assert!(range("25.5", "25.10").unwrap_err().to_string().contains("no release 25.5"));
    }
}
