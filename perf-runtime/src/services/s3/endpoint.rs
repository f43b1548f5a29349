//! `--s3-endpoint`: a bucket of the user's, and a prefix in it.

use std::str::FromStr;

use url::Url;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct S3Endpoint {
    /// The server's URL, without a path.
    pub(super) server: Url,
    pub(super) bucket: String,
    /// The prefix is empty or ends in a slash.
    pub(super) prefix: String,
}

impl FromStr for S3Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<S3Endpoint, Self::Err> {
        const EXPECTED: &str = "expected http[s]://HOST[:PORT]/BUCKET[/PREFIX]";
        let mut server = Url::parse(text).map_err(|_| EXPECTED)?;
        if !server.username().is_empty() || server.password().is_some() {
            return Err("give the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
        }
        let is_plain = server.query().is_none() && server.fragment().is_none();
        if !is_plain || !["http", "https"].contains(&server.scheme()) {
            return Err(EXPECTED);
        }
        // ClickHouse reads some other characters as globs, and would then reach beyond the prefix.
        if !server.path().chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
            return Err("the bucket and the prefix may hold letters, digits and . _ - /");
        }
        let mut segments = server.path().split('/').filter(|segment| !segment.is_empty());
        let bucket = segments.next().ok_or(EXPECTED)?.to_owned();
        let prefix = segments.flat_map(|segment| [segment, "/"]).collect();
        server.set_path("");
        Ok(S3Endpoint { server, bucket, prefix })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slashes_do_not_move_the_prefix() {
        for (path, prefix) in [("b", ""), ("b/", ""), ("b/ci/x", "ci/x/"), ("b//ci/x/", "ci/x/")] {
            let endpoint: S3Endpoint = format!("http://127.0.0.1:9/{path}").parse().unwrap();
            assert_eq!(endpoint.server.as_str(), "http://127.0.0.1:9/");
            assert_eq!((endpoint.bucket.as_str(), endpoint.prefix.as_str()), ("b", prefix));
        }
    }

    #[test]
    fn what_is_not_a_bucket_and_a_plain_prefix_is_refused() {
        for (text, why) in [
            ("s3://bucket/prefix", "expected"),
            ("http://127.0.0.1:9/", "expected"),
            ("http://127.0.0.1:9/b?x=1", "expected"),
            ("http://127.0.0.1:9/b/*", "may hold"),
            ("http://key:secret@127.0.0.1:9/b", "AWS_ACCESS_KEY_ID"),
        ] {
            assert!(text.parse::<S3Endpoint>().unwrap_err().contains(why), "{text}");
        }
    }
}
