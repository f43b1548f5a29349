//! Reads `HTTPS_PROXY` and `NO_PROXY`, for our own connections and for child processes.

use std::env;
use std::net::IpAddr;
use std::process::Command;

use hyper::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

/// The value is not repeated, since it may hold a password.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("HTTPS_PROXY must have the form http://[USER:PASSWORD@]HOST:PORT")]
pub struct UnusableProxy;

/// Returns the proxy that a connection to `target` goes through. Only `https://` has one.
pub fn for_target(target: &Uri) -> Result<Option<Intercept>, UnusableProxy> {
    choose(target, &variable("https_proxy"), &variable("no_proxy"))
}

/// Makes a child choose as we do. ClickHouse reads only the lower-case names, and both it and curl
/// would send a request for loopback to the proxy.
pub fn pass_on(command: &mut Command) {
    let (proxy, exceptions) = (variable("https_proxy"), variable("no_proxy"));
    if !proxy.is_empty() {
        command.env("https_proxy", &proxy);
    }
    if [proxy, variable("http_proxy"), variable("all_proxy")].iter().any(|it| !it.is_empty()) {
        let loopback = "localhost,127.0.0.1,::1";
        match exceptions.as_str() {
            "" => command.env("no_proxy", loopback),
            "*" => command.env("no_proxy", "*"),
            others => command.env("no_proxy", format!("{others},{loopback}")),
        };
    }
}

/// The lower-case name comes first, as it does for curl.
fn variable(name: &str) -> String {
    let values = [name, &name.to_uppercase()].map(|name| env::var(name).unwrap_or_default());
    values.iter().map(|value| value.trim()).find(|value| !value.is_empty()).unwrap_or("").into()
}

fn choose(target: &Uri, proxy: &str, exceptions: &str) -> Result<Option<Intercept>, UnusableProxy> {
    // The matcher applies `*` to names only, and not to addresses.
    if proxy.is_empty() || exceptions == "*" || is_loopback(target.host().unwrap_or_default()) {
        return Ok(None);
    }
    // The matcher ignores a value that it cannot read, so a stand-in tells whether one is needed.
    let through = |proxy: &str| Matcher::builder().https(proxy).no(exceptions).build();
    if through("proxy").intercept(target).is_none() {
        return Ok(None);
    }
    let found = through(proxy).intercept(target);
    found.filter(|proxy| proxy.uri().scheme_str() == Some("http")).map(Some).ok_or(UnusableProxy)
}

fn is_loopback(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        Err(_) => {
            host.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case("localhost"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(target: &str, proxy: &str, exceptions: &str) -> Result<Option<Uri>, UnusableProxy> {
        Ok(choose(&target.parse().unwrap(), proxy, exceptions)?.map(|it| it.uri().clone()))
    }

    #[test]
    fn only_https_beyond_loopback_and_the_exceptions_is_proxied() {
        let proxy = Some(Uri::from_static("http://proxy.test:3128/"));
        for (target, exceptions, is_proxied) in [
            ("https://db.test:8443", "", true),
            ("https://192.0.2.1", "other.test", true),
            ("https://notdb.test", "db.test", true),
            ("https://localhost.test", "", true),
            ("https://a.db.test", "x.test, db.test", false),
            ("https://192.0.2.1", "192.0.2.0/24", false),
            ("https://192.0.2.1", "*", false),
            ("https://LOCALHOST:8443", "", false),
            ("https://127.0.0.5", "", false),
            ("https://[::1]:8443", "", false),
            ("http://db.test:8123", "", false),
            ("tcps://db.test:9440", "", false),
        ] {
            let found = chosen(target, "ann:secret@proxy.test:3128", exceptions).unwrap();
            assert_eq!(found, proxy.clone().filter(|_| is_proxied), "{target} {exceptions}");
        }
    }

    #[test]
    fn an_unusable_proxy_is_an_error_only_where_it_would_be_used() {
        for proxy in ["socks5://proxy.test:1080", "https://proxy.test", "my proxy"] {
            assert_eq!(chosen("https://db.test", proxy, ""), Err(UnusableProxy));
            assert_eq!(chosen("https://db.test", proxy, "db.test"), Ok(None));
        }
    }
}
