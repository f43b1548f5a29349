//! What `perf_s3` and `perf_s3_data` point at.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, io};

use futures_util::{StreamExt, TryStreamExt, stream};
use rusty_s3::Credentials;

use super::bucket::Bucket;
use super::http;
use crate::plan::Role;
use crate::services::{Result, S3Endpoint, ServiceError};

/// The most that S3 takes in one request.
const LARGEST_FILE: u64 = 5 << 30;
const UPLOADS_AT_ONCE: usize = 4;

#[derive(Clone)]
pub struct Store {
    bucket: Bucket,
    /// The prefix that runs share. It is never emptied.
    data: String,
    /// This run's prefix. It is random, so that emptying it touches nobody else's objects.
    run: String,
    pub(super) folder: Option<PathBuf>,
}

struct DataFile {
    path: PathBuf,
    key: String,
    bytes: u64,
}

impl Store {
    pub(super) fn new(bucket: Bucket, prefix: &str) -> Store {
        let run = format!("{prefix}perf/run-{:032x}/", rand::random::<u128>());
        Store { bucket, data: format!("{prefix}perf/data/"), run, folder: None }
    }

    /// The folder that holds the objects, if we started their server.
    pub fn folder(&self) -> Option<PathBuf> {
        self.folder.clone()
    }

    /// Takes the keys from the environment. No profile or metadata service is ever asked.
    pub fn at(endpoint: &S3Endpoint) -> Result<Store> {
        const NO_KEYS: &str =
            "--s3-endpoint needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY to be set";
        let keys = Credentials::from_env().ok_or(ServiceError::Refused(NO_KEYS.into()))?;
        let variables = ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().flat_map(env::var);
        let mut regions = endpoint.region().map(str::to_owned).into_iter().chain(variables);
        let region = regions.find(|region| !region.is_empty()).unwrap_or("us-east-1".into());
        let bucket = Bucket::new(endpoint.server.clone(), &endpoint.bucket, &region, keys)?;
        Ok(Store::new(bucket, &endpoint.prefix))
    }

    pub fn keys(&self) -> &Credentials {
        &self.bucket.keys
    }

    /// Proves that what tests write can be removed again. SeaweedFS also takes its time over a
    /// bucket's first write, which an engine would not wait for.
    pub async fn check(&self) -> Result {
        self.bucket.list(&self.run).await?;
        self.bucket.try_writing(&format!("{}trial", self.run)).await
    }

    pub fn side_url(&self, role: Role) -> String {
        let side = if role == Role::Reference { "left" } else { "right" };
        self.bucket.url(&format!("{}{side}/", self.run)).into()
    }

    pub fn data_url(&self) -> String {
        self.bucket.url(&self.data).into()
    }

    /// Empties both sides' prefixes.
    pub async fn empty(&self) -> Result {
        let emptied = self.bucket.empty(&self.run).await;
        emptied.map_err(|why| why.during(format!("empty {}", self.bucket.url(&self.run))))
    }

    pub async fn has_data(&self) -> Result<bool> {
        Ok(!self.bucket.list(&self.data).await?.is_empty())
    }

    /// Uploads the files of `folder` that the shared data lacks. Nothing there is replaced.
    pub async fn seed(&self, folder: &Path) -> Result {
        let mut files = Vec::new();
        walk(folder, &self.data, &mut files)?;
        let stored = self.bucket.list(&self.data).await?.into_iter();
        let stored: HashMap<_, _> = stored.map(|object| (object.key, object.bytes)).collect();
        for DataFile { path, key, bytes } in &files {
            if stored.get(key).is_some_and(|stored| stored != bytes) {
                return Err(ServiceError::DataFile(format!(
                    "{} differs in size from {}, which other runs may be reading; rename the file, \
                     or remove that object",
                    path.display(),
                    self.bucket.url(key)
                )));
            }
        }
        let missing = files.iter().filter(|file| !stored.contains_key(&file.key));
        let put = async |file: &DataFile| {
            let content = File::open(&file.path).map_err(|why| unreadable(&file.path, why))?;
            self.bucket.put(&file.key, content, file.bytes).await
        };
        let upload = async |file: &DataFile| {
            let stored = http::with_retries(|| put(file)).await;
            stored.map_err(|why| why.during("upload --s3-data"))
        };
        stream::iter(missing).map(Ok).try_for_each_concurrent(UPLOADS_AT_ONCE, upload).await
    }
}

fn walk(folder: &Path, prefix: &str, files: &mut Vec<DataFile>) -> Result {
    for entry in fs::read_dir(folder).map_err(|why| unreadable(folder, why))? {
        let entry = entry.map_err(|why| unreadable(folder, why))?;
        let path = entry.path();
        let Ok(name) = entry.file_name().into_string() else {
            return Err(bad_file(&path, "has a name that is not UTF-8; rename it"));
        };
        let metadata = fs::metadata(&path).map_err(|why| unreadable(&path, why))?;
        if metadata.is_dir() {
            walk(&path, &format!("{prefix}{name}/"), files)?;
        } else if metadata.len() > LARGEST_FILE {
            return Err(bad_file(&path, "is larger than 5 GiB; split it"));
        } else if metadata.is_file() {
            files.push(DataFile { path, key: format!("{prefix}{name}"), bytes: metadata.len() });
        }
    }
    Ok(())
}

fn unreadable(path: &Path, why: io::Error) -> ServiceError {
    ServiceError::DataFile(format!("cannot read {}: {why}", path.display()))
}

fn bad_file(path: &Path, problem: &str) -> ServiceError {
    ServiceError::DataFile(format!("{} {problem}", path.display()))
}
