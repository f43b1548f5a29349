//! The pinned releases, and the packages that each is published as.

use std::env::consts::{ARCH, OS};
use std::fmt;
use std::ops::RangeInclusive;

use itertools::Itertools;

use crate::side::SideError;

/// What plain `embedded` means.
pub const DEFAULT: &str = "26.7";

/// The releases, oldest first.
pub const RELEASES: &[Release] = &[
    Release {
        is_lts: true,
        has_one_session: true,
        forgets_default_database: true,
        wheel: Wheel { project: "chdb", version: "3.2.0", pythons: 8..=13, is_abi3: false },
        ..Release::of("24.8", "")
    },
    Release {
        is_lts: true,
        has_one_session: true,
        wheel: Wheel { project: "chdb", version: "3.7.2", pythons: 8..=14, is_abi3: true },
        ..Release::of("25.8", "")
    },
    Release::of("26.1", "26.1.0"),
    Release { is_lts: true, ..Release::of("26.3", "26.3.0") },
    Release {
        npm: Some(Npm {
            version: "26.5.3",
            linux_x64_sha256: "b874e449710950da3abd7e20376f7bb3387d9e03adcc7082f022be18dfdf316a",
        }),
        ..Release::of("26.5", "26.5.0")
    },
    Release {
        npm: Some(Npm {
            version: "26.7.3-stable.1",
            linux_x64_sha256: "c0d32b129e988f2b9a9a31c9141aecf5e1e2453f9a079efc4d36ab8e3f92b2ad",
        }),
        ..Release::of("26.7", "26.7.3")
    },
    Release::of("26.9", "26.9.0"),
    Release::of("26.11", "26.11.1"),
];

/// The checksum of each wheel, as `sha256sum` prints them.
const WHEEL_CHECKSUMS: &str = include_str!("wheels.sha256");

#[derive(Debug, PartialEq)]
pub struct Release {
    /// The name in `embedded:26.5`.
    pub name: &'static str,
    pub is_lts: bool,
    /// All connections of a process share one session, which runs one statement at a time.
    pub has_one_session: bool,
    /// The database that it starts in is kept only in memory.
    pub(super) forgets_default_database: bool,
    pub(super) wheel: Wheel,
    npm: Option<Npm>,
}

/// A release on PyPI.
#[derive(Debug, PartialEq)]
pub(super) struct Wheel {
    pub project: &'static str,
    pub version: &'static str,
    /// The minor versions of Python 3 that can load it.
    pub pythons: RangeInclusive<u32>,
    /// Whether one file serves all of those versions.
    pub is_abi3: bool,
}

/// A release on npm.
#[derive(Debug, PartialEq)]
pub(super) struct Npm {
    pub version: &'static str,
    linux_x64_sha256: &'static str,
}

/// A release in one packaging.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Package {
    pub release: &'static Release,
    /// This is `None` for the wheel.
    pub(super) npm: Option<&'static Npm>,
}

impl Release {
    const fn of(name: &'static str, version: &'static str) -> Release {
        let wheel = Wheel { project: "chdb-core", version, pythons: 9..=14, is_abi3: true };
        Release {
            name,
            is_lts: false,
            has_one_session: false,
            forgets_default_database: false,
            wheel,
            npm: None,
        }
    }

    pub fn is_on_npm(&self) -> bool {
        self.npm.is_some()
    }

    /// Every release has a wheel, so these can all be compared with each other.
    pub fn wheel(&'static self) -> Package {
        Package { release: self, npm: None }
    }
}

impl Package {
    /// Every package, oldest first.
    pub fn all() -> impl Iterator<Item = Package> {
        RELEASES.iter().flat_map(|release| {
            let npm = release.npm.as_ref().map(|npm| Package { release, npm: Some(npm) });
            npm.into_iter().chain([release.wheel()])
        })
    }

    pub fn named(name: &str) -> Result<Package, SideError> {
        Package::all().find(|package| package.to_string() == name).ok_or_else(|| {
            let known = RELEASES.iter().map(|release| release.name).join(", ");
            SideError(format!(
                "there is no embedded release `{name}`; choose one of {known}, \
                 or give a libchdb of your own as embedded:PATH"
            ))
        })
    }

    pub fn is_wheel(self) -> bool {
        self.npm.is_none()
    }
}

/// The name after `embedded:`. A release's own name means npm's package, if it has one.
impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = if self.is_wheel() && self.release.is_on_npm() { "-wheel" } else { "" };
        write!(f, "{}{suffix}", self.release.name)
    }
}

impl Wheel {
    /// The checksum of the file of that name, if it is one of this release's.
    pub fn sha256(&self, file: &str) -> Option<&'static str> {
        let start = format!("{}-{}-", self.project.replace('-', "_"), self.version);
        let mut lines = WHEEL_CHECKSUMS.lines().filter_map(|line| line.split_once("  "));
        lines.find(|(_, name)| *name == file && name.starts_with(&start)).map(|(sum, _)| sum)
    }
}

impl Npm {
    /// Returns the argument of `npm pack`.
    pub fn spec(&self, platform: &str) -> String {
        format!("@chdb/lib-{platform}@{}", self.version)
    }

    /// The archive's checksum. Where none is pinned, only npm checks the download.
    pub fn sha256(&self, platform: &str) -> Option<&'static str> {
        (platform == "linux-x64-gnu").then_some(self.linux_x64_sha256)
    }
}

/// This platform, as npm's packages name it.
pub(super) fn platform() -> Result<&'static str, SideError> {
    platform_of(if cfg!(target_env = "musl") { "linux-musl" } else { OS }, ARCH)
}

fn platform_of(os: &str, arch: &str) -> Result<&'static str, SideError> {
    match (os, arch) {
        ("linux", "x86_64") => Ok("linux-x64-gnu"),
        ("linux", "aarch64") => Ok("linux-arm64-gnu"),
        ("macos", "x86_64") => Ok("darwin-x64"),
        ("macos", "aarch64") => Ok("darwin-arm64"),
        _ => Err(SideError(format!(
            "the embedded ClickHouse is not published for {os} on {arch}; \
             give --reference and --tested a clickhouse binary or a server's URL"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_a_package_on_each_published_platform() {
        let npm = Package::named("26.5").unwrap().npm.unwrap();
        let spec = |os, arch| platform_of(os, arch).map(|platform| npm.spec(platform));
        assert_eq!(spec("linux", "x86_64").unwrap(), "@chdb/lib-linux-x64-gnu@26.5.3");
        assert_eq!(spec("macos", "aarch64").unwrap(), "@chdb/lib-darwin-arm64@26.5.3");
        assert!(spec("freebsd", "x86_64").unwrap_err().to_string().contains("a server's URL"));
    }

    #[test]
    fn the_releases_are_in_order() {
        let number = |part: &str| part.parse::<u32>().unwrap();
        let numbers = RELEASES.iter().map(|it| it.name.split('.').map(number).collect_vec());
        assert!(numbers.is_sorted());
    }

    #[test]
    fn every_wheel_has_a_checksum_for_each_python_on_linux() {
        for Release { wheel, .. } in RELEASES {
            for (minor, arch) in wheel.pythons.clone().cartesian_product(["x86_64", "aarch64"]) {
                let abi = if wheel.is_abi3 { "-abi3-".into() } else { format!("-cp3{minor}-") };
                let mut files = WHEEL_CHECKSUMS.split_whitespace().filter(|file| {
                    file.contains(&abi) && file.contains("manylinux") && file.contains(arch)
                });
                assert!(files.any(|file| wheel.sha256(file).is_some()), "{wheel:?} {abi} {arch}");
            }
        }
    }
}
