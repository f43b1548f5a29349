//! Two real servers behind one address.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use perf_runtime::internal::plan::Role;
use perf_runtime::internal::side::{Replicas, Side};

use super::balancer::{self, Chooses};
use super::{config, session, text};
use crate::support::{Protocol, Sandbox, Server, Version};

const TEST: &str = "CREATE TABLE t ENGINE = Memory AS SELECT number FROM numbers(7);
                    SELECT sum(number) AS on_one_replica FROM t;
                    DROP TABLE t";

fn replicas(protocol: Protocol, config: &str) -> [Server; 2] {
    ["one", "two"].map(|name| {
        let config = format!("<display_name>{name}</display_name>{config}");
        Server::new(Version::Modern, &config, "").over(protocol)
    })
}

fn in_turn(servers: &[Server; 2], when: Chooses) -> String {
    let ports = servers.each_ref().map(Server::port);
    servers[0].url_at(balancer::start(when, move |count| ports[count % 2]))
}

#[test]
fn both_sides_keep_to_one_replica_and_say_so() {
    for protocol in [Protocol::Http, Protocol::Tcp] {
        let (sandbox, servers) = (Sandbox::new(), replicas(protocol, ""));
        let url = in_turn(&servers, Chooses::PerConnection);
        let run = |sql: &str, flag: &str| {
            sandbox.write("q.sql", sql);
            let sides = ["--reference", &url, "--tested", &url];
            sandbox.chperf(&[&["run", "q.sql", "--max-runs=2", flag], &sides[..]].concat())
        };
        run(TEST, "--allow-server-wide").expect_code(0).expect_text("leads to several replicas");
        let usage = sandbox.queries().remove(0).sides.tested.usage.unwrap();
        assert!(usage.events.contains_key("SelectedRows"), "{usage:?}");
        let mut has_run = servers.each_ref().map(|server| {
            server.query("SYSTEM FLUSH LOGS");
            server.query("SELECT count() > 0 FROM system.query_log WHERE query_id LIKE 'q.query0%'")
        });
        has_run.sort();
        assert_eq!(has_run, ["0\n", "1\n"]);

        let endless = "SELECT max(sleep(0.05)) FROM system.numbers \
                       SETTINGS max_block_size = 1, interactive_delay = 600000000";
        run(endless, "--prewarm-max-query-seconds=1").expect_code(3).expect_text("timed out");
        for server in &servers {
            assert_eq!(server.query("SELECT count() FROM system.processes"), "1\n");
            assert_eq!(server.databases(), ["default"]);
        }
    }
}

#[test]
fn a_balancer_that_chooses_for_each_request_is_explained_before_anything_is_written() {
    let (sandbox, servers) = (Sandbox::new(), replicas(Protocol::Http, ""));
    sandbox.write("q.sql", TEST);
    let url = in_turn(&servers, Chooses::PerRequest);
    let ran = sandbox.chperf(&["run", "q.sql", "--reference=none", "--tested", &url]);
    ran.expect_code(3).expect_text("several replicas, among them one and two");
    servers.iter().for_each(|server| assert_eq!(server.databases(), ["default"]));
}

#[test]
fn a_server_that_closes_every_connection_still_runs_a_test() {
    let config = "<max_keep_alive_requests>1</max_keep_alive_requests>";
    let (sandbox, server) = (Sandbox::new(), Server::new(Version::Modern, config, ""));
    sandbox.write("q.sql", TEST);
    let run = ["run", "q.sql", "--max-runs=2", "--reference=none", "--tested", &server.http()];
    assert!(!sandbox.chperf(&run).expect_code(0).says("replica;"));
}

#[tokio::test]
async fn a_replica_that_is_taken_away_is_not_replaced_in_silence() {
    let servers = replicas(Protocol::Tcp, "");
    let current = Arc::new(AtomicU16::new(servers[0].port()));
    let chosen = current.clone();
    let port = balancer::start(Chooses::PerConnection, move |_| chosen.load(Ordering::SeqCst));
    let (config, replicas) = (config(&servers[0].url_at(port)), Replicas::default());
    let side = Side::start_with(Role::Tested, config, Some(&replicas)).await.unwrap();
    let first = text(&mut session(&side).await, "SELECT hostName() || ':' || tcpPort()").await;

    current.store(servers[1].port(), Ordering::SeqCst);
    let why = side.session(Default::default()).await.map(drop).unwrap_err().to_string();
    assert!(why.contains(&format!("no longer leads to the replica {first},")), "{why}");
}
