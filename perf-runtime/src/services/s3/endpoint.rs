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

impl S3Endpoint {
    /// The region in the name of an AWS host, which accepts a signature for no other region.
    pub(super) fn region(&self) -> Option<&str> {
        let host = self.server.domain()?;
        let service = host.strip_suffix(".cn").unwrap_or(host).strip_suffix(".amazonaws.com")?;
        let last = service.strip_suffix(".vpce").unwrap_or(service).rsplit('.').next()?;
        match last {
            "s3" | "s3-external-1" => Some("us-east-1"),
            _ => Some(last.strip_prefix("s3-").unwrap_or(last))
                .filter(|region| region.ends_with(|c: char| c.is_ascii_digit())),
        }
    }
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
    fn an_aws_host_names_its_region() {
        for (host, region) in [
            ("s3.eu-west-1.amazonaws.com", Some("eu-west-1")),
            ("s3-eu-west-1.amazonaws.com", Some("eu-west-1")),
            ("s3-fips.dualstack.us-gov-west-1.amazonaws.com", Some("us-gov-west-1")),
            ("bucket.vpce-1a2b.s3.ap-south-2.vpce.amazonaws.com", Some("ap-south-2")),
            ("s3.cn-north-1.amazonaws.com.cn", Some("cn-north-1")),
            ("s3.amazonaws.com", Some("us-east-1")),
            ("s3-accelerate.amazonaws.com", None),
            ("s3.rack-1.example.test", None),
            ("127.0.0.1:9", None),
        ] {
            let endpoint: S3Endpoint = format!("https://{host}/b").parse().unwrap();
            assert_eq!(endpoint.region(), region, "{host}");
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
