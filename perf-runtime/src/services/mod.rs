//! What a test may require besides its sides: S3, an Iceberg catalog, Arrow Flight and Keeper.
//!
//! Each service starts with the first test that needs it and then stays, because a change in a
//! side's configuration costs a new engine and another run of `--init`.

mod error;
mod listeners;
mod needs;
#[cfg_attr(not(feature = "s3"), path = "without_s3.rs")]
mod s3;
mod side_config;

use std::collections::BTreeMap;
use std::path::PathBuf;

use error::Result;
pub use error::ServiceError;
use listeners::Listener;
pub use needs::Needs;
pub use s3::{S3Endpoint, Store};
use side_config::Additions;

use crate::plan::{Role, Sides};
use crate::side::SideConfig;

#[derive(Clone, Debug, Default)]
pub struct ServiceConfig {
    /// A bucket to use in place of SeaweedFS, except for the catalog.
    pub s3_endpoint: Option<S3Endpoint>,
    /// The folder that `perf_s3_data` is seeded from.
    pub s3_data: Option<PathBuf>,
    /// The SeaweedFS program. The default is `weed` on PATH.
    pub weed: Option<PathBuf>,
}

#[derive(Default)]
pub struct Services {
    s3: s3::S3,
    additions: Sides<Additions>,
    /// The listeners that were tried, each with the reason if the side lacks it.
    probed: BTreeMap<(Role, Listener), Option<String>>,
}

impl Services {
    /// Starts what a test needs. Returns the S3 prefixes that its teardown must empty, if any.
    pub async fn provide(
        &mut self,
        needs: &Needs,
        sides: &[(Role, &SideConfig)],
        config: &ServiceConfig,
    ) -> Result<Option<Store>> {
        for (&listener, &(role, side)) in itertools::iproduct!(&needs.listeners, sides) {
            if !self.probed.contains_key(&(role, listener)) {
                let lack = listener.add_to(&mut self.additions[role], role, side).await?;
                self.probed.insert((role, listener), lack);
            }
            if let Some(why) = &self.probed[&(role, listener)] {
                let reason = format!("the {role} side has no {}: {why}", listener.name());
                return Err(ServiceError::Unavailable(reason));
            }
        }
        let Some(s3) = needs.s3 else { return Ok(None) };
        self.s3.provide(s3, sides, config, &mut self.additions).await.map(Some)
    }

    /// The side's configuration, with what the services started so far add to it.
    pub fn configured(&self, role: Role, side: &SideConfig) -> SideConfig {
        let extra_config = self.additions[role].added_to(&side.extra_config);
        SideConfig { extra_config, ..side.clone() }
    }

    /// Gives up the fixed ports, so that they are held no longer than a test needs them.
    pub async fn after_test(&mut self) {
        self.s3.close_fixed_ports().await;
    }

    /// Stops the services. The sides must have stopped writing by now.
    pub async fn finish(self, config: &ServiceConfig) -> Vec<ServiceError> {
        self.s3.finish(config).await
    }
}
