//! S3 and the Iceberg catalog, served by SeaweedFS or by the user's own bucket.

mod bucket;
mod catalog;
mod endpoint;
mod gateway;
mod http;
mod store;
mod weed;

use std::sync::Arc;

pub use endpoint::S3Endpoint;
use gateway::{CATALOG_PORT, Gateway};
pub use store::Store;
use weed::Weed;

use super::needs::{OWN_PREFIX, S3_PORT, S3Needs, SHARED_DATA};
use super::side_config::{Additions, defines};
use super::{Result, ServiceConfig, ServiceError};
use crate::plan::{Role, Sides};
use crate::side::SideConfig;

#[derive(Default)]
pub struct S3 {
    weed: Option<Weed>,
    store: Option<Store>,
    /// How seeding the catalog went. It cannot be tried twice.
    seeded: Option<std::result::Result<(), Arc<ServiceError>>>,
    gateway: Gateway,
}

impl S3 {
    pub async fn provide(
        &mut self,
        needs: S3Needs,
        sides: &[(Role, &SideConfig)],
        config: &ServiceConfig,
        additions: &mut Sides<Additions>,
    ) -> Result<Store> {
        const NO_DATA: &str =
            "the test reads perf_s3_data, which is empty; seed it with --s3-data DIR";
        sides.iter().try_for_each(|&(role, side)| check_side(role, side))?;
        if needs.data && config.s3_endpoint.is_none() && config.s3_data.is_none() {
            return Err(ServiceError::Unavailable(NO_DATA.into()));
        }
        if self.weed.is_none() && (config.s3_endpoint.is_none() || needs.fixed_port) {
            self.weed = Some(Weed::start(config.weed.as_deref()).await?);
        }
        let store = match self.store.clone() {
            Some(store) => store,
            None => self.open_store(config, additions).await?,
        };
        if needs.data && !store.has_data().await? {
            return Err(ServiceError::Unavailable(NO_DATA.into()));
        }
        self.open_fixed_ports(needs).await?;
        Ok(store)
    }

    pub async fn close_fixed_ports(&mut self) {
        self.gateway.close().await;
    }

    pub async fn finish(self, config: &ServiceConfig) -> Vec<ServiceError> {
        let mut errors = Vec::new();
        if let Some(store) = self.store.filter(|_| config.s3_endpoint.is_some()) {
            errors.extend(store.empty().await.err());
        }
        if let Some(weed) = self.weed {
            errors.extend(weed.stop().await.err());
        }
        errors
    }

    async fn open_store(
        &mut self,
        config: &ServiceConfig,
        additions: &mut Sides<Additions>,
    ) -> Result<Store> {
        let store = match (&config.s3_endpoint, &self.weed) {
            (Some(endpoint), _) => Store::at(endpoint)?,
            (None, Some(weed)) => {
                let mut store = Store::new(weed.bucket(weed::BUCKET)?, "");
                store.folder = Some(weed.folder.clone());
                store
            }
            (None, None) => unreachable!("SeaweedFS is started where there is no endpoint"),
        };
        store.check().await.map_err(|why| why.during("use the S3 bucket"))?;
        if let Some(folder) = &config.s3_data {
            store.seed(folder).await?;
        }
        let fixed_url = format!("http://localhost:{S3_PORT}/");
        for (role, additions) in additions.iter_mut() {
            additions.collection(OWN_PREFIX, &store.side_url(role), store.keys());
            additions.collection(SHARED_DATA, &store.data_url(), store.keys());
            additions.keys_for("perf_localhost", &fixed_url, &weed::keys());
        }
        Ok(self.store.insert(store).clone())
    }

    async fn open_fixed_ports(&mut self, needs: S3Needs) -> Result {
        let Some(weed) = self.weed.as_ref().filter(|_| needs.fixed_port) else { return Ok(()) };
        self.gateway.forward_to_s3(S3_PORT, weed.s3_port()).await?;
        if !needs.catalog {
            return Ok(());
        }
        self.gateway.forward_to_catalog(CATALOG_PORT, weed.catalog_url()).await?;
        let seeded = match self.seeded.take() {
            Some(seeded) => seeded,
            None => catalog::seed(weed).await.map_err(Arc::new),
        };
        let failed =
            |cause| ServiceError::Step { action: "seed the Iceberg catalog".into(), cause };
        self.seeded.insert(seeded).clone().map_err(failed)
    }
}

fn check_side(role: Role, side: &SideConfig) -> Result {
    if !side.spec.is_ours() {
        return Err(ServiceError::Unavailable(format!(
            "the test needs S3, which chperf configures only on a side that it starts; the {role} \
             side is {}",
            side.spec
        )));
    }
    match [OWN_PREFIX, SHARED_DATA].into_iter().find(|name| defines(&side.extra_config, &[name])) {
        Some(name) => Err(ServiceError::Refused(format!(
            "--{role}-config defines {name}, which chperf manages; remove it there, and name your \
             bucket with --s3-endpoint"
        ))),
        None => Ok(()),
    }
}
