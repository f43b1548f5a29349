//! Arrow Flight and Keeper, which run inside a server.

use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;
use std::{fmt, io};

use super::side_config::{Additions, defines};
use crate::plan::Role;
use crate::runner::host::within;
use crate::side::{QueryError, SessionConfig, Side, SideConfig};

/// With any of these in a configuration, Keeper is the user's business.
pub const KEEPER_SECTIONS: [&str; 3] = ["zookeeper", "keeper", "keeper_server"];
const PATIENCE: Duration = Duration::from_secs(60);
/// The server has a Keeper to talk to, and that one fails.
const KEEPER_EXCEPTION: u32 = 999;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Listener {
    ArrowFlight,
    Keeper,
}

impl Listener {
    /// Adds it if a trial shows that the side can have it, and otherwise returns why not.
    pub async fn add_to(
        self,
        additions: &mut Additions,
        role: Role,
        side: &SideConfig,
    ) -> Result<Option<String>, String> {
        if side.spec.is_embedded() {
            return Ok(Some(format!("the embedded engine has none; give --{role} a binary")));
        }
        let mut own = Additions::default();
        let probe = self.configure(&mut own, side);
        let probe = probe.map_err(|why| format!("cannot find a free port for {self}: {why}"))?;
        // On a server of its own, so that one which fails it keeps its configuration and its data.
        let extra_config = own.added_to(&side.extra_config);
        let trial = SideConfig { extra_config, data: None, ..side.clone() };
        let lack = lack(role, trial, probe).await;
        let lack = lack.map_err(|why| format!("cannot try {self}: {why}"))?;
        if lack.is_none() {
            additions.extend(own);
        }
        Ok(lack)
    }

    /// Returns a query that fails where the side lacks it.
    fn configure(self, additions: &mut Additions, side: &SideConfig) -> io::Result<&'static str> {
        let is_left_to_us =
            |names: &[&str]| side.spec.is_ours() && !defines(&side.extra_config, names);
        Ok(match self {
            Listener::ArrowFlight => {
                if is_left_to_us(&["arrowflight_port"]) {
                    let [port] = free_ports()?;
                    additions.arrow_flight(port);
                }
                "SELECT getServerPort('arrowflight_port')"
            }
            Listener::Keeper if is_left_to_us(&KEEPER_SECTIONS) => {
                additions.keeper(free_ports()?);
                "SELECT getServerPort('keeper_server.tcp_port')"
            }
            Listener::Keeper => "SELECT count() FROM system.zookeeper WHERE path = '/'",
        })
    }
}

impl fmt::Display for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Listener::ArrowFlight => "Arrow Flight",
            Listener::Keeper => "Keeper",
        })
    }
}

async fn lack(role: Role, config: SideConfig, probe: &str) -> Result<Option<String>, String> {
    let side = match Side::start(role, config).await.map_err(|why| why.to_string()) {
        Ok(side) => side,
        Err(why) if why.contains("built without NuRaft") => {
            return Ok(Some("it was built without NuRaft".into()));
        }
        Err(why) => return Err(why),
    };
    let answer = match within(PATIENCE, side.session(SessionConfig::default())).await {
        Ok(mut session) => Ok(within(PATIENCE, session.execute(probe)).await),
        Err(why) => Err(why.to_string()),
    };
    side.stop().await;
    match answer? {
        Ok(()) => Ok(None),
        Err(QueryError::Server { code: Some(code), message }) if code != KEEPER_EXCEPTION => {
            Ok(Some(format!("`{probe}` gives {}", message.lines().next().unwrap_or_default())))
        }
        Err(why) => Err(why.to_string()),
    }
}

fn free_ports<const N: usize>() -> io::Result<[u16; N]> {
    let mut ports = [0; N];
    // Held until all are chosen, so that they differ.
    let mut held = Vec::new();
    for port in &mut ports {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        *port = listener.local_addr()?.port();
        held.push(listener);
    }
    Ok(ports)
}
