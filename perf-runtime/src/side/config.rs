//! How a side is started or reached.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::SideSpec;

#[derive(Clone, Debug, Default)]
pub struct SideConfig {
    pub spec: SideSpec,
    /// These settings apply to every session on this side, and override a session's own.
    pub settings: BTreeMap<String, String>,
    /// Whether to leave the server's caches as they are configured, as `perf.py` does.
    pub keeps_server_settings: bool,
    /// Wait for `system.query_log` even where only the ProfileEvents, with CPU time, are missing.
    pub needs_profile_events: bool,
    /// Where a side that we start keeps its data. The default is a temporary folder.
    pub data: Option<PathBuf>,
    /// Whether the server must refuse every write.
    pub read_only: bool,
    /// Whether we may flush the logs of a server that is not ours.
    pub server_wide: bool,
    /// XML elements to add to the configuration file of a side that we start.
    pub extra_config: String,
    /// Shell queries use this binary and these ports on a server that we did not start.
    pub binary: Option<PathBuf>,
    pub http_port: Option<u16>,
    pub tcp_port: Option<u16>,
}
