//! Why a build cannot be had.

use std::io;
use std::process::Output;

use itertools::Itertools;

use super::web::{MIRROR, Url, WebError};
use crate::side::build_name::Version;
use crate::side::libraries::{FetchError, quoted};

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(
        "ClickHouse's builds are fetched only for Linux on x86-64 and Arm; use an embedded release, \
         or name a clickhouse binary"
    )]
    Platform,
    #[error(
        "there is no such release. The nearest are {}, and `chperf engine list --releases` shows \
         more",
        .0.iter().join(", ")
    )]
    UnknownRelease(Vec<Version>),
    #[error("GitHub does not know it in ClickHouse/ClickHouse: {0}")]
    UnknownToGithub(WebError),
    #[error("{0}. GitHub limits such requests; none is needed if you give {1} with all 40 digits")]
    Github(WebError, &'static str),
    #[error("no binary is published at {}. {hint}", .tried.iter().join(" or "))]
    NotPublished { tried: Vec<Url>, hint: &'static str },
    #[error(
        "{url} is damaged or altered, and was discarded: its SHA-512 is not the published one. Run \
         again; if it recurs, check {MIRROR} and any proxy"
    )]
    Checksum { url: Url },
    #[error("{0} holds no usr/bin/clickhouse")]
    NoBinary(Url),
    #[error("what {0} holds does not start here: {1}")]
    DoesNotStart(Url, io::Error),
    #[error(
        "what {0} holds did not answer --version as ClickHouse does ({status}).{said}\nIt unpacks \
         itself, so see that the cache folder has 5 GB free",
        status = .1.status, said = quoted(.1)
    )]
    NotClickhouse(Url, Output),
    #[error(transparent)]
    Web(#[from] WebError),
    #[error(transparent)]
    Archive(#[from] FetchError),
}

impl From<io::Error> for BuildError {
    fn from(why: io::Error) -> BuildError {
        WebError::Disk(why).into()
    }
}
