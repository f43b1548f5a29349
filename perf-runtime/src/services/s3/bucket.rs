//! The few S3 requests that the services need.

use std::fs::File;
use std::time::Duration;

use hyper::Request;
use rusty_s3::actions::{DeleteObjectsResponse, ListObjectsV2, ObjectIdentifier};
use rusty_s3::{Credentials, S3Action, UrlStyle};
use url::Url;

use super::http;
use crate::services::{Result, ServiceError};

/// How long a signed URL is valid.
const EXPIRY: Duration = Duration::from_secs(900);
/// The most keys that S3 takes in one request.
const DELETE_BATCH: usize = 1000;

#[derive(Clone)]
pub struct Bucket {
    bucket: rusty_s3::Bucket,
    pub keys: Credentials,
}

pub struct Object {
    pub key: String,
    pub bytes: u64,
}

impl Bucket {
    pub fn new(server: Url, name: &str, region: &str, keys: Credentials) -> Result<Bucket> {
        if server.scheme() == "https" && !cfg!(feature = "tls") {
            let why = crate::feature::missing("an https:// --s3-endpoint", "tls");
            return Err(ServiceError::Refused(why));
        }
        let bucket =
            rusty_s3::Bucket::new(server, UrlStyle::Path, name.to_owned(), region.to_owned());
        Ok(Bucket { bucket: bucket.map_err(|why| ServiceError::Refused(why.to_string()))?, keys })
    }

    pub fn url(&self, key: &str) -> Url {
        self.bucket.object_url(key)
    }

    pub async fn create(&self) -> Result {
        let url = self.bucket.create_bucket(&self.keys).sign(EXPIRY);
        http::send(Request::put(url.as_str()), http::text("")).await.map(drop)
    }

    /// Writes an object and removes it again.
    pub async fn try_writing(&self, key: &str) -> Result {
        let url = self.bucket.put_object(Some(&self.keys), key).sign(EXPIRY);
        http::with_retries(|| http::send(Request::put(url.as_str()), http::text("trial"))).await?;
        self.empty(key).await
    }

    pub async fn get(&self, key: &str) -> Result<String> {
        let url = self.bucket.get_object(Some(&self.keys), key).sign(EXPIRY);
        fetch(&url).await
    }

    pub async fn put(&self, key: &str, file: File, bytes: u64) -> Result {
        let url = self.bucket.put_object(Some(&self.keys), key).sign(EXPIRY);
        let request = Request::put(url.as_str()).header("content-length", bytes);
        http::upload(request, file, bytes).await
    }

    pub async fn list(&self, prefix: &str) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        let mut action = self.bucket.list_objects_v2(Some(&self.keys));
        action.with_prefix(prefix);
        loop {
            let page = fetch(&action.sign(EXPIRY)).await?;
            let page = ListObjectsV2::parse_response(&page)
                .map_err(|why| self.error(format!("the answer is no S3 listing: {why}")))?;
            for listed in page.contents {
                // What is listed may be deleted, so a server that ignores the prefix is not obeyed.
                if !listed.key.starts_with(prefix) {
                    return Err(self.error(format!("the server listed a key outside {prefix}")));
                }
                objects.push(Object { key: listed.key, bytes: listed.size.unwrap_or(0) });
            }
            match page.next_continuation_token {
                Some(token) => action.with_continuation_token(token),
                None => return Ok(objects),
            }
        }
    }

    pub async fn empty(&self, prefix: &str) -> Result {
        let objects = self.list(prefix).await?.into_iter();
        let objects: Vec<_> = objects.map(|object| ObjectIdentifier::new(object.key)).collect();
        for batch in objects.chunks(DELETE_BATCH) {
            http::with_retries(|| self.delete(batch)).await?;
        }
        Ok(())
    }

    async fn delete(&self, objects: &[ObjectIdentifier]) -> Result {
        let mut action = self.bucket.delete_objects(Some(&self.keys), objects.iter());
        action.set_quiet(true);
        let url = action.sign(EXPIRY);
        let (body, md5) = action.body_with_md5();
        let request = Request::post(url.as_str()).header("content-md5", md5);
        let answer = http::send(request, http::text(body)).await?;
        let answer = DeleteObjectsResponse::parse(&answer).map_err(|why| self.error(why))?;
        let Some(refusal) = answer.errors.first() else { return Ok(()) };
        let reason = format!("{} was not deleted: {}", refusal.key, refusal.message);
        // S3 may also be too busy for single keys, in a response that is a success.
        Err(match refusal.code.as_str() {
            "InternalError" | "ServiceUnavailable" | "SlowDown" => {
                ServiceError::Transient { request: self.url("").into(), reason }
            }
            _ => self.error(reason),
        })
    }

    fn error(&self, reason: impl ToString) -> ServiceError {
        ServiceError::request(self.url(""), reason)
    }
}

async fn fetch(url: &Url) -> Result<String> {
    http::with_retries(|| http::send(Request::get(url.as_str()), http::text(""))).await
}
