//! A `clickhouse` binary: how it is configured, and how its programs are called.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::side::SideError;

/// The user that we log in as. `default` is left to the server's own `remote()` and dictionaries.
pub(super) const USER: &str = "chperf";

#[derive(Clone, Copy)]
pub(in crate::side) struct Ports {
    pub http: u16,
    pub tcp: u16,
    flight: u16,
}

impl Ports {
    pub(super) fn free() -> io::Result<Ports> {
        free_ports().map(|[http, tcp, flight]| Ports { http, tcp, flight })
    }
}

pub fn free_ports<const N: usize>() -> io::Result<[u16; N]> {
    // Each port is held until all are chosen, so that they differ.
    let held = (0..N).map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
    let mut ports = [0; N];
    for (port, listener) in ports.iter_mut().zip(&held.collect::<io::Result<Vec<_>>>()?) {
        *port = listener.local_addr()?.port();
    }
    Ok(ports)
}

/// Finds a program by its path, or by its bare name in the working folder or on `PATH`.
pub(in crate::side) fn locate(binary: &Path) -> Result<PathBuf, SideError> {
    let found = which::which(Path::new(".").join(binary)).or_else(|_| which::which(binary));
    found.ok().and_then(|path| std::path::absolute(path).ok()).ok_or_else(|| {
        let name = binary.display();
        SideError(match binary.extension().and_then(|extension| extension.to_str()) {
            Some("so" | "dylib") => format!("{name} is a library: write embedded:{name}"),
            _ if binary.is_dir() => format!("{name} is a folder: name the clickhouse binary in it"),
            _ if binary.exists() => format!("{name} is not executable: run chmod +x on it"),
            _ => format!(
                "there is no program {name}; name a clickhouse binary, `embedded`, or a server \
                 as http://host:port or tcp://host:port"
            ),
        })
    })
}

/// Returns the command that starts `server`, `client` or `local`. Packages that name the binary
/// `clickhouse-server` have a program for each, which need not be installed.
pub(in crate::side) fn program(binary: &Path, tool: &str) -> Option<Vec<PathBuf>> {
    let name = binary.file_name()?.to_string_lossy();
    if !["clickhouse-server", "clickhouse-client"].contains(&name.as_ref()) {
        return Some(vec![binary.to_owned(), tool.into()]);
    }
    let wanted = format!("clickhouse-{tool}");
    let found = which::which(binary.with_file_name(&wanted)).or_else(|_| which::which(wanted));
    found.ok().map(|program| vec![program])
}

pub fn xml_text(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// One configuration serves releases from 18.16 on, since each ignores what it does not know. Of
/// two elements with one name the first counts, so `extra` overrides only what follows it.
pub(super) fn config(data: &Path, users: &Path, ports: Ports, extra: &str) -> String {
    let Ports { http, tcp, flight } = ports;
    let [data, users] = [data, users].map(|path| xml_text(&path.to_string_lossy()));
    // Tests reach their own server as several shards: remote('127.0.0.{1,2}', …).
    let last = if cfg!(target_os = "linux") { 4 } else { 1 };
    let hosts: String =
        (1..=last).map(|host| format!("<listen_host>127.0.0.{host}</listen_host>")).collect();
    format!(
        "<clickhouse>
{hosts}
<http_port>{http}</http_port>
<tcp_port>{tcp}</tcp_port>
<path>{data}/</path>
<users_config>{users}</users_config>
{extra}
<arrowflight_port>{flight}</arrowflight_port>
<tmp_path>{data}/tmp/</tmp_path>
<user_files_path>{data}/user_files/</user_files_path>
<format_schema_path>{data}/format_schemas/</format_schema_path>
<access_control_path>{data}/access/</access_control_path>
<logger><level>warning</level><console>1</console></logger>
<mark_cache_size>5368709120</mark_cache_size>
<max_table_size_to_drop>0</max_table_size_to_drop>
<keep_alive_timeout>30</keep_alive_timeout>
<mlock_executable>false</mlock_executable>
<send_crash_reports><enabled>false</enabled></send_crash_reports>
<query_log><database>system</database><table>query_log</table></query_log>
<trace_log><database>system</database><table>trace_log</table></trace_log>
</clickhouse>
"
    )
}

/// Nothing is logged or profiled unless asked for, since that work would fall into samples.
pub(super) fn users(password: &str) -> String {
    let hash: String = Sha256::digest(password).iter().map(|byte| format!("{byte:02x}")).collect();
    let common = "<networks><ip>127.0.0.0/8</ip></networks><quota>default</quota>";
    format!(
        "<clickhouse>
<profiles>
  <default><log_queries>0</log_queries></default>
  <reader><readonly>2</readonly></reader>
</profiles>
<quotas><default/></quotas>
<users>
  <default><password/><profile>reader</profile>{common}</default>
  <{USER}>
    <password_sha256_hex>{hash}</password_sha256_hex><profile>default</profile>{common}
    <access_management>1</access_management>
    <named_collection_control>1</named_collection_control>
  </{USER}>
</users>
</clickhouse>
"
    )
}
