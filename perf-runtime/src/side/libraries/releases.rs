//! The pinned releases, and the npm package of each for this platform.

use std::env::consts::{ARCH, OS};

use itertools::Itertools;

use crate::side::SideError;

/// What plain `embedded` means.
pub const NEWEST: &str = RELEASES[0].name;

/// The releases, newest first.
pub const RELEASES: &[Release] = &[
    Release {
        name: "26.7",
        version: "26.7.3-stable.1",
        linux_x64_sha256: "c0d32b129e988f2b9a9a31c9141aecf5e1e2453f9a079efc4d36ab8e3f92b2ad",
    },
    Release {
        name: "26.5",
        version: "26.5.3",
        linux_x64_sha256: "b874e449710950da3abd7e20376f7bb3387d9e03adcc7082f022be18dfdf316a",
    },
];

#[derive(Debug, PartialEq)]
pub struct Release {
    /// The name in `embedded:26.5`.
    pub name: &'static str,
    /// The version of the npm package.
    pub version: &'static str,
    linux_x64_sha256: &'static str,
}

/// A release as published for one platform.
#[derive(Debug, PartialEq)]
pub(super) struct Package {
    pub platform: &'static str,
    pub version: &'static str,
    /// The archive's checksum. Where none is pinned, only npm checks the download.
    pub sha256: Option<&'static str>,
}

impl Release {
    pub fn named(name: &str) -> Result<&'static Release, SideError> {
        RELEASES.iter().find(|release| release.name == name).ok_or_else(|| {
            let known = RELEASES.iter().map(|release| release.name).join(", ");
            SideError(format!(
                "there is no embedded release `{name}`; choose one of {known}, \
                 or give a libchdb of your own as embedded:PATH"
            ))
        })
    }

    pub(super) fn package(&self) -> Result<Package, SideError> {
        self.package_for(if cfg!(target_env = "musl") { "linux-musl" } else { OS }, ARCH)
    }

    fn package_for(&self, os: &str, arch: &str) -> Result<Package, SideError> {
        let (platform, sha256) = match (os, arch) {
            ("linux", "x86_64") => ("linux-x64-gnu", Some(self.linux_x64_sha256)),
            ("linux", "aarch64") => ("linux-arm64-gnu", None),
            ("macos", "x86_64") => ("darwin-x64", None),
            ("macos", "aarch64") => ("darwin-arm64", None),
            _ => {
                return Err(SideError(format!(
                    "the embedded ClickHouse is not published for {os} on {arch}; \
                     give --reference and --tested a clickhouse binary or a server's URL"
                )));
            }
        };
        Ok(Package { platform, version: self.version, sha256 })
    }
}

impl Package {
    /// Returns the argument of `npm pack`.
    pub fn spec(&self) -> String {
        format!("@chdb/lib-{}@{}", self.platform, self.version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_a_package_on_each_published_platform() {
        let release = Release::named("26.5").unwrap();
        let spec = |os, arch| release.package_for(os, arch).map(|package| package.spec());
        assert_eq!(spec("linux", "x86_64").unwrap(), "@chdb/lib-linux-x64-gnu@26.5.3");
        assert_eq!(spec("macos", "aarch64").unwrap(), "@chdb/lib-darwin-arm64@26.5.3");
        assert!(spec("freebsd", "x86_64").unwrap_err().to_string().contains("a server's URL"));
    }
}
