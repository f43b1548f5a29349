//! Arrow Flight and Keeper, which run inside a server.

use std::io;
use std::time::Duration;

use super::side_config::{Additions, defines};
use super::{Result, ServiceError};
use crate::plan::Role;
use crate::side::{QueryError, SessionConfig, Side, SideConfig, free_ports, within};

/// A configuration that has any of these elements brings its own Keeper.
pub const KEEPER_SECTIONS: [&str; 3] = ["zookeeper", "keeper", "keeper_server"];
const TIMEOUT: Duration = Duration::from_secs(120);
/// The code of a server that has a Keeper to talk to, and finds that it fails.
const KEEPER_EXCEPTION: u32 = 999;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Listener {
    ArrowFlight,
    Keeper,
}

impl Listener {
    pub fn name(self) -> &'static str {
        match self {
            Listener::ArrowFlight => "Arrow Flight",
            Listener::Keeper => "Keeper",
        }
    }

    /// Adds the listener if a trial shows that the side can have it. Otherwise returns why not.
    pub async fn add_to(
        self,
        additions: &mut Additions,
        role: Role,
        side: &SideConfig,
    ) -> Result<Option<String>> {
        if side.spec.is_embedded() {
            return Ok(Some(format!("the embedded engine has none; give --{role} a binary")));
        }
        let failed =
            |why| ServiceError::Probe { role, listener: self.name(), cause: Box::new(why) };
        let mut own = Additions::default();
        let probe = self.configure(&mut own, side).map_err(ServiceError::io("find a free port"));
        // The trial gets a server of its own, so that a side that fails it keeps its data.
        let extra_config = own.added_to(&side.extra_config);
        let trial = SideConfig { extra_config, data: None, ..side.clone() };
        let lack = lack(role, trial, probe.map_err(failed)?).await.map_err(failed)?;
        if lack.is_none() {
            additions.extend(own);
        }
        Ok(lack)
    }

    /// Configures the listener, and returns a query that fails if the side lacks it.
    fn configure(self, additions: &mut Additions, side: &SideConfig) -> io::Result<&'static str> {
        Ok(match self {
            // Every binary that we start is given this port, since XML tests do not ask for it.
            Listener::ArrowFlight => "SELECT getServerPort('arrowflight_port')",
            Listener::Keeper
                if side.spec.is_ours() && !defines(&side.extra_config, &KEEPER_SECTIONS) =>
            {
                additions.keeper(free_ports()?);
                "SELECT getServerPort('keeper_server.tcp_port')"
            }
            Listener::Keeper => "SELECT count() FROM system.zookeeper WHERE path = '/'",
        })
    }
}

/// Starts the side and runs `probe` on it. Returns the reason if the side lacks the listener.
async fn lack(role: Role, config: SideConfig, probe: &str) -> Result<Option<String>> {
    let side = match Side::start(role, config).await {
        Err(why) if why.to_string().contains("built without NuRaft") => {
            return Ok(Some("it was built without NuRaft".into()));
        }
        started => started?,
    };
    let ask = async { Ok(side.session(SessionConfig::default()).await?.execute(probe).await) };
    let answer = within(TIMEOUT, ask).await;
    side.stop().await;
    match answer? {
        Ok(()) => Ok(None),
        Err(QueryError::Server { code: Some(code), message }) if code != KEEPER_EXCEPTION => {
            Ok(Some(format!("`{probe}` gives {}", message.lines().next().unwrap_or_default())))
        }
        Err(why) => Err(why.into()),
    }
}
