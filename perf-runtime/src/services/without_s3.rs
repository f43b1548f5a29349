//! Takes the place of `s3` in a build without that feature, and refuses a test that needs it.

use std::convert::Infallible;
use std::str::FromStr;

use super::needs::S3Needs;
use super::side_config::Additions;
use super::{Result, ServiceConfig, ServiceError};
use crate::plan::{Role, Sides};
use crate::side::SideConfig;

/// Any value is accepted, since crates with and without the feature may share one `perf.toml`.
#[derive(Clone, Debug)]
pub struct S3Endpoint;

impl FromStr for S3Endpoint {
    type Err = Infallible;

    fn from_str(_: &str) -> std::result::Result<S3Endpoint, Infallible> {
        Ok(S3Endpoint)
    }
}

#[derive(Clone)]
pub enum Store {}

impl Store {
    pub fn folder(&self) -> Option<std::path::PathBuf> {
        match *self {}
    }

    pub async fn empty(&self) -> Result {
        match *self {}
    }
}

#[derive(Default)]
pub struct S3 {}

impl S3 {
    pub async fn provide(
        &mut self,
        _: S3Needs,
        _: &[(Role, &SideConfig)],
        _: &ServiceConfig,
        _: &mut Sides<Additions>,
    ) -> Result<Store> {
        Err(ServiceError::Refused(crate::feature::missing("a test that uses S3", "s3")))
    }

    pub async fn close_fixed_ports(&mut self) {}

    pub async fn finish(self, _: &ServiceConfig) -> Vec<ServiceError> {
        Vec::new()
    }
}
