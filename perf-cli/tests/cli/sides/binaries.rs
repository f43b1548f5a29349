//! How a `clickhouse` binary is configured and stopped.

use perf_runtime::internal::side::SideConfig;

use super::{config, session, start, text, try_start};
use crate::support::{Sandbox, Server};

#[tokio::test]
async fn a_modern_binary_profiles_nothing_until_asked() {
    let sandbox = Sandbox::new();
    let binary = Server::modern_program(&sandbox);
    let extra_config = "<asynchronous_metrics_update_period_s>7\
                        </asynchronous_metrics_update_period_s>";
    let config = SideConfig { extra_config: extra_config.into(), ..config(&binary) };
    let side = try_start(config).await.unwrap();
    let mut session = session(&side).await;

    let global = "SELECT value FROM system.server_settings WHERE changed AND name IN (\
                  'global_profiler_real_time_period_ns', 'global_profiler_cpu_time_period_ns', \
                  'total_memory_profiler_step', 'cgroups_memory_usage_observer_wait_time')";
    assert_eq!(text(&mut session, global).await, "0 0 0 0");
    let timers = "SELECT value FROM system.server_settings \
                  WHERE name LIKE 'asynchronous_%metrics_update_period_s' ORDER BY name";
    assert_eq!(text(&mut session, timers).await, "3600 7");

    let own = "SELECT getSetting('query_profiler_real_time_period_ns'), \
               getSetting('query_profiler_cpu_time_period_ns'), getSetting('memory_profiler_step')";
    assert_eq!(text(&mut session, own).await, "0 0 0");
    session.execute("SET query_profiler_cpu_time_period_ns = 10000000").await.unwrap();
    assert_eq!(text(&mut session, own).await, "0 10000000 0");
}

#[tokio::test]
#[ignore = "needs clickhouse-server"]
#[cfg(target_os = "linux")]
async fn a_binary_is_its_own_shards() {
    let side = start(Server::PROGRAM).await;
    let query = "SELECT count() FROM remote('127.0.0.{2,3,4,5,8}', system.one)";
    assert_eq!(text(&mut session(&side).await, query).await, "5");
}

#[tokio::test]
#[ignore = "needs clickhouse-server"]
async fn a_binary_is_not_left_waiting_for_our_connections() {
    let sandbox = Sandbox::new();
    let log = sandbox.path("server.log");
    let extra_config = format!("<logger><level>debug</level><log>{}</log></logger>", log.display());
    let data = Some(sandbox.path("data"));
    let side = try_start(SideConfig { extra_config, data, ..config(Server::PROGRAM) }).await;
    let side = side.unwrap();
    let mut open = session(&side).await;
    side.restart().await.unwrap();
    assert_eq!(text(&mut open, "SELECT 1").await, "1");
    side.stop().await;

    let log = sandbox.read("server.log");
    let closings: Vec<_> = log.lines().filter(|line| line.contains("Closed connections")).collect();
    assert_eq!(closings.len(), 2, "{log}");
    assert!(closings.iter().all(|line| line.ends_with("Closed connections.")), "{closings:?}");
}
