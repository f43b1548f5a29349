//! How the user names a side.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use hyper::http::uri::Authority;
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::SideError;
use super::build_name::Build;
use super::libraries::{self, Package};

const KINDS: &str = "a side is `embedded`, `embedded:RELEASE`, `embedded:PATH` to a libchdb, \
                     `release:VERSION`, `commit:SHA`, `pr:NUMBER`, the path of a clickhouse binary, \
                     or a URL such as http://user@host:8123/database or tcp://host:9000";

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');

/// `--reference` or `--tested`. `Display` and `Debug` leave the password out.
#[derive(Clone, Default, PartialEq)]
pub struct SideSpec(pub(super) Kind);

#[derive(Clone, Default, PartialEq)]
pub(super) enum Kind {
    #[default]
    DefaultRelease,
    Release(Package),
    Library(PathBuf),
    Binary(PathBuf),
    Build(Build),
    Server {
        endpoint: Endpoint,
        database: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Protocol {
    Http,
    Native,
}

/// From this major release on, a server parses the rows of a native INSERT itself.
pub(super) const PARSES_ROWS: u64 = 22;

/// Where a ClickHouse listens, and as whom we log in. `Display` shows only where.
#[derive(Clone, PartialEq)]
pub(super) struct Endpoint {
    pub protocol: Protocol,
    pub secure: bool,
    /// An IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
    pub user: Option<String>,
    pub password: Option<String>,
}

impl Endpoint {
    pub fn user(&self) -> &str {
        self.user.as_deref().unwrap_or("default")
    }

    pub fn password(&self) -> &str {
        self.password.as_deref().unwrap_or_default()
    }

    /// Masks the password in text from elsewhere, which may repeat it.
    pub fn without_password(&self, text: &str) -> String {
        match self.password() {
            "" => text.to_owned(),
            password => text.replace(password, "…"),
        }
    }

    pub fn scheme(&self) -> &'static str {
        match (self.protocol, self.secure) {
            (Protocol::Http, false) => "http",
            (Protocol::Http, true) => "https",
            (Protocol::Native, false) => "tcp",
            (Protocol::Native, true) => "tcps",
        }
    }

    pub fn host_and_port(&self) -> String {
        match self.host.contains(':') {
            true => format!("[{}]:{}", self.host, self.port),
            false => format!("{}:{}", self.host, self.port),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme(), self.host_and_port())
    }
}

impl SideSpec {
    /// Reads the version that a candidate of a ranking names.
    pub fn of_candidate(text: &str) -> Result<SideSpec, SideError> {
        const CANDIDATES: &str = "a candidate is a .sql file, a folder of migrations, or a \
                                  ClickHouse that chperf starts, such as embedded:26.3";
        match text.parse()? {
            SideSpec(Kind::Server { .. }) => Err(SideError(format!(
                "a server cannot be a candidate, but --tested builds schemas on one; {CANDIDATES}"
            ))),
            SideSpec(Kind::Binary(path)) if text != "clickhouse" && !path.is_file() => {
                Err(SideError(format!("there is no file {text}; {CANDIDATES}")))
            }
            spec => Ok(spec),
        }
    }

    /// Whether we start it, and so may do anything to it.
    pub fn is_ours(&self) -> bool {
        !matches!(self.0, Kind::Server { .. })
    }

    pub fn is_embedded(&self) -> bool {
        matches!(self.0, Kind::DefaultRelease | Kind::Release(_) | Kind::Library(_))
    }

    /// The pinned package that it names.
    pub fn package(&self) -> Option<Package> {
        match self.0 {
            Kind::DefaultRelease => Package::named(libraries::DEFAULT).ok(),
            Kind::Release(package) => Some(package),
            _ => None,
        }
    }

    /// Whether it runs one statement at a time, and so cannot serve several clients or kill a query.
    pub fn has_one_session(&self) -> bool {
        self.package().is_some_and(|package| package.release.has_one_session)
    }

    /// The side to run against `other`. A release that is on npm is taken as a wheel if `other` is
    /// only to be had as one, because the way to Python adds wall time.
    pub fn packaged_like(&self, other: &SideSpec) -> SideSpec {
        match (self.package(), other.package()) {
            (Some(own), Some(other)) if !other.release.is_on_npm() => own.release.wheel().into(),
            _ => self.clone(),
        }
    }

    /// The Cargo features that a build needs to reach this side.
    pub fn features(&self) -> Vec<&'static str> {
        let Kind::Server { endpoint, .. } = &self.0 else { return Vec::new() };
        let native = (endpoint.protocol == Protocol::Native).then_some("native");
        native.into_iter().chain(endpoint.secure.then_some("tls")).collect()
    }

    /// The database that a URL names.
    pub fn database(&self) -> Option<&str> {
        match &self.0 {
            Kind::Server { database, .. } => database.as_deref(),
            _ => None,
        }
    }

    /// Supplies the password where the URL has none.
    pub fn with_password(mut self, password: &str) -> Self {
        if let Kind::Server { endpoint, .. } = &mut self.0 {
            endpoint.password.get_or_insert_with(|| password.to_owned());
        }
        self
    }
}

impl From<Package> for SideSpec {
    fn from(package: Package) -> SideSpec {
        SideSpec(Kind::Release(package))
    }
}

impl FromStr for SideSpec {
    type Err = SideError;

    /// No error repeats text that could hold a password.
    fn from_str(text: &str) -> Result<Self, SideError> {
        let text = text.trim();
        let kind = if let Some((scheme, rest)) = text.split_once("://") {
            server(scheme, rest)
        } else if text == "embedded" {
            Ok(Kind::DefaultRelease)
        } else if let Some(engine) = text.strip_prefix("embedded:") {
            embedded(engine)
        } else if Build::is_meant(text) && !Path::new(text).exists() {
            text.parse().map(Kind::Build)
        } else if text.is_empty() {
            Err(SideError(format!("the side is empty; {KINDS}")))
        } else if text.contains(':') && !Path::new(text).exists() {
            Err(SideError(format!(
                "the side is no file, and a server's address needs a scheme; {KINDS}"
            )))
        } else {
            Ok(Kind::Binary(text.into()))
        };
        kind.map(SideSpec)
    }
}

fn embedded(engine: &str) -> Result<Kind, SideError> {
    if let Ok(package) = Package::named(engine) {
        Ok(Kind::Release(package))
    } else if engine.contains('/') || Path::new(engine).is_file() {
        Ok(Kind::Library(engine.into()))
    } else {
        Err(SideError(format!(
            "`{engine}` is neither a pinned release nor the path of a libchdb; the releases are \
             {}, and `chperf engine list` says more",
            libraries::RELEASES.iter().map(|release| release.name).join(", ")
        )))
    }
}

fn server(scheme: &str, rest: &str) -> Result<Kind, SideError> {
    const SCHEMES: &str = "a server's URL begins with http://, https://, tcp:// or tcps://";
    const ESCAPE: &str = "in a user or password, write / ? # and % as %2F %3F %23 and %25";
    let (protocol, secure, usual_port) = match scheme.to_ascii_lowercase().as_str() {
        "http" => (Protocol::Http, false, 8123),
        "https" => (Protocol::Http, true, 8443),
        "tcp" => (Protocol::Native, false, 9000),
        "tcps" => (Protocol::Native, true, 9440),
        _ => return Err(SideError(SCHEMES.into())),
    };
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let path = path.trim_matches('/');
    if rest.contains(['?', '#']) || path.contains(['/', '@']) {
        return Err(SideError(format!(
            "only /DATABASE may follow the port in a server's URL; {ESCAPE}"
        )));
    }
    let (login, address) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let invalid =
        |part| SideError(format!("the server's URL has no {part} that is valid; {ESCAPE}"));
    let address: Authority = address.parse().map_err(|_| invalid("host"))?;
    let host =
        Some(address.host()).filter(|host| !host.is_empty()).ok_or_else(|| invalid("host"))?;
    let port = match address.as_str().strip_prefix(host) {
        Some("" | ":") => usual_port,
        _ => address.port_u16().ok_or_else(|| invalid("port"))?,
    };
    let decoded = |part: &str| match percent_decode_str(part).decode_utf8() {
        Ok(text) => Ok(Some(text.into_owned()).filter(|text| !text.is_empty())),
        Err(_) => Err(SideError(format!("an escape in the server's URL is not UTF-8; {ESCAPE}"))),
    };
    let endpoint = Endpoint {
        protocol,
        secure,
        host: host.trim_matches(['[', ']']).to_owned(),
        port,
        user: decoded(user)?,
        password: decoded(password)?,
    };
    Ok(Kind::Server { endpoint, database: decoded(path)? })
}

impl fmt::Display for SideSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::DefaultRelease => f.write_str("embedded"),
            Kind::Release(name) => write!(f, "embedded:{name}"),
            Kind::Library(path) => write!(f, "embedded:{}", path.display()),
            Kind::Binary(path) => write!(f, "{}", path.display()),
            Kind::Build(build) => build.fmt(f),
            Kind::Server { endpoint, database } => {
                write!(f, "{}://", endpoint.scheme())?;
                if let Some(user) = &endpoint.user {
                    write!(f, "{}@", utf8_percent_encode(user, RESERVED))?;
                }
                f.write_str(&endpoint.host_and_port())?;
                database
                    .iter()
                    .try_for_each(|name| write!(f, "/{}", utf8_percent_encode(name, RESERVED)))
            }
        }
    }
}

impl fmt::Debug for SideSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SideSpec({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_side_is_shown_as_named_but_without_its_password() {
        for (given, shown) in [
            ("embedded", "embedded"),
            (" embedded:26.5\r\n", "embedded:26.5"),
            ("embedded:lib/libchdb.so", "embedded:lib/libchdb.so"),
            ("build/clickhouse", "build/clickhouse"),
            ("release:25.8", "release:25.8"),
            ("http://ann:secret@db/", "http://ann@db:8123"),
            ("HTTPS://ann:se@cret@db:443/my%20db", "https://ann@db:443/my%20db"),
            ("tcp://:secret@[::1]", "tcp://[::1]:9000"),
            ("tcps://a%40b@db", "tcps://a%40b@db:9440"),
        ] {
            let spec: SideSpec = given.parse().unwrap();
            assert_eq!(spec.to_string(), shown);
            assert_eq!(format!("{spec:?}"), format!("SideSpec({shown})"));
        }
    }

    #[test]
    fn a_bad_side_is_refused_without_repeating_its_password() {
        for (given, hint) in [
            ("http://ann:secret#1@db", "%23"),
            ("http://ann:12/secret@db", "%2F"),
            ("http://db:8123/?password=secret", "only /DATABASE"),
            ("ann:secret@db:9000", "needs a scheme"),
            ("mysql://ann:secret@db", "tcp://"),
            ("http://", "no host"),
            ("http://ann:secret@:8123", "no host"),
            ("http://ann:secret@my db", "no host"),
            ("http://ann:secret", "no port"),
            ("http://db:65536", "no port"),
            ("embedded:19.1", "chperf engine list"),
            ("", "empty"),
        ] {
            let error = given.parse::<SideSpec>().unwrap_err().to_string();
            assert!(error.contains(hint) && !error.contains("secret"), "{given}: {error}");
        }
    }

    #[test]
    fn a_release_is_a_wheel_if_the_other_side_can_only_be_one() {
        for (side, other, expected) in [
            ("embedded", "embedded:25.8", "embedded:26.7-wheel"),
            ("embedded:26.5", "embedded:26.11", "embedded:26.5-wheel"),
            ("embedded:25.8", "embedded", "embedded:25.8"),
            ("embedded", "embedded:26.5", "embedded"),
            ("embedded", "embedded:26.7-wheel", "embedded"),
            ("embedded", "build/clickhouse", "embedded"),
        ] {
            let [side, other] = [side, other].map(|text| text.parse::<SideSpec>().unwrap());
            assert_eq!(side.packaged_like(&other), expected.parse().unwrap());
        }
    }

    #[test]
    fn the_password_in_the_url_beats_a_supplied_one() {
        let parsed = |text: &str| text.parse::<SideSpec>().unwrap();
        assert_eq!(parsed("http://a:x%2F@db").with_password("y"), parsed("http://a:x%2F@db"));
        assert_eq!(parsed("http://a@db").with_password("x/"), parsed("http://a:x%2F@db"));
        assert_ne!(parsed("http://a@db"), parsed("http://a:x@db"));
    }
}
