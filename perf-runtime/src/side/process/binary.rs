//! A `clickhouse` binary: how it is configured, and how its programs are called.

use std::collections::BTreeSet;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use itertools::Itertools;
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

/// Tests reach their own server as several shards: `remote('127.0.0.{2,3,4,5}', …)`.
const LOOPBACK_ADDRESSES: u8 = if cfg!(target_os = "linux") { 8 } else { 1 };

/// These profilers and timers would add work of their own to some samples and not to others.
const QUIET: [(&str, &str); 6] = [
    ("global_profiler_real_time_period_ns", "0"),
    ("global_profiler_cpu_time_period_ns", "0"),
    ("total_memory_profiler_step", "0"),
    ("cgroups_memory_usage_observer_wait_time", "0"),
    ("asynchronous_metrics_update_period_s", "60"),
    ("asynchronous_heavy_metrics_update_period_s", "3600"),
];

/// One configuration serves releases from 18.16 on. The user's `extra` replaces any element but
/// the addresses, the data path and the users: of two elements with one name the first counts.
pub(super) fn config(data: &Path, users: &Path, ports: Ports, extra: &str) -> String {
    let Ports { http, tcp, flight } = ports;
    let [data, users] = [data, users].map(|path| xml_text(&path.to_string_lossy()));
    let hosts = (1..=LOOPBACK_ADDRESSES).map(|n| format!("<listen_host>127.0.0.{n}</listen_host>"));
    let defaults: [(&str, &str); 15] = [
        // A server from 2026 would refuse to start on an element that only other releases know.
        ("skip_check_for_incorrect_settings", "1"),
        ("arrowflight_port", &flight.to_string()),
        ("tmp_path", &format!("{data}/tmp/")),
        ("user_files_path", &format!("{data}/user_files/")),
        ("format_schema_path", &format!("{data}/format_schemas/")),
        ("access_control_path", &format!("{data}/access/")),
        ("logger", "<level>warning</level><console>1</console>"),
        ("mark_cache_size", "5368709120"),
        ("max_table_size_to_drop", "0"),
        ("keep_alive_timeout", "30"),
        // The server's connections to itself, from `remote()`, notice a shutdown within 10 s.
        ("shutdown_wait_unfinished", "15"),
        ("mlock_executable", "false"),
        ("send_crash_reports", "<enabled>false</enabled>"),
        ("query_log", "<database>system</database><table>query_log</table>"),
        ("trace_log", "<database>system</database><table>trace_log</table>"),
    ];
    let theirs = element_names(extra);
    let ours = defaults.iter().chain(&QUIET).filter(|(name, _)| !theirs.contains(*name));
    format!(
        "<clickhouse>
{}
<http_port>{http}</http_port>
<tcp_port>{tcp}</tcp_port>
<path>{data}/</path>
<users_config>{users}</users_config>
{extra}
{}
</clickhouse>
",
        hosts.format("\n"),
        ours.map(|(name, content)| format!("<{name}>{content}</{name}>")).format("\n")
    )
}

/// The names of the outermost elements. Text that is not XML has none, and the server says why.
fn element_names(elements: &str) -> BTreeSet<String> {
    let wrapped = format!("<root>{elements}</root>");
    let Ok(document) = roxmltree::Document::parse(&wrapped) else { return BTreeSet::new() };
    document.root_element().children().map(|node| node.tag_name().name().to_owned()).collect()
}

/// No query is logged unless we ask, since that work would fall into samples. The query profilers
/// are switched off by each session instead, as 18.16 refuses a profile that names them.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_element_is_written_twice_and_the_users_own_counts() {
        let theirs = "<arrowflight_port>7</arrowflight_port><logger/>";
        let ports = Ports { http: 1, tcp: 2, flight: 3 };
        for (extra, flight) in [("", "3"), (theirs, "7")] {
            let config = config(Path::new("/d"), Path::new("/u"), ports, extra);
            let config = roxmltree::Document::parse(&config).unwrap();
            let elements = config.root_element().children().filter(|node| node.is_element());
            let texts = elements.map(|node| (node.tag_name().name(), node.text())).into_group_map();
            let repeated = texts.iter().filter(|(_, all)| all.len() > 1).map(|(name, _)| name);
            assert!(repeated.clone().all(|name| *name == "listen_host"), "{repeated:?}");
            assert_eq!(texts["arrowflight_port"], [Some(flight)]);
            assert_eq!(texts["skip_check_for_incorrect_settings"], [Some("1")]);
        }
    }
}
