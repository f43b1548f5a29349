//! Injects seeded faults at random stages. No run may be falsely green, hang or leave anything.
//!
//! `CHPERF_FAULTS` is how many to inject, half on each kind of side, and `CHPERF_FAULT_SEED` the
//! first seed. Each fault has a seed of its own, which a failure names.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{env, thread};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rustix::process::{Signal, kill_process};

use super::checkpoint::{Arrival, Checkpoint, Decision};
use super::live::{Live, eventually, expect_no_engines, temporary_files};
use super::server::scratch_databases;
use super::{CREATE_T, IS_REFERENCE, MARK_REFERENCE, list, no_table, xml};
use crate::support::{Ran, Sandbox, Server};

const WORKERS: usize = 2;
const DATASET: &str = "CREATE TABLE IF NOT EXISTS dataset ENGINE = Log AS SELECT 7 AS x";
const SIGNALS: [Fault; 3] =
    [Fault::Signal(Signal::INT), Fault::Signal(Signal::TERM), Fault::Signal(Signal::KILL)];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Signal(Signal),
    /// The first or the second engine is killed.
    KillEngine(usize),
    Connection(Decision),
    /// Every connection is cut, for the rest of the run.
    Outage,
}

#[derive(Debug)]
struct Trial {
    fault: Fault,
    /// The fault comes after so many requests at the checkpoint.
    after: usize,
    /// A signal or a kill comes so long after that request has passed, to reach what lies between
    /// two. Without a delay the request waits for it.
    delay: Option<Duration>,
    /// The tested side is far slower, so that green is false wherever the fault comes.
    regressed: bool,
}

impl Trial {
    /// `requests` is how many a run makes at least, unchanged and regressed.
    fn draw(random: &mut StdRng, faults: &[Fault], requests: [usize; 2]) -> Trial {
        let regressed = random.random_ratio(1, 4);
        let delay = Duration::from_micros(random.random_range(0..30_000));
        Trial {
            fault: *[&SIGNALS[..], faults].concat().choose(random).unwrap(),
            after: random.random_range(0..requests[usize::from(regressed)]),
            delay: random.random_bool(0.5).then_some(delay),
            regressed,
        }
    }

    /// Runs `a.xml` and `b.sql` with the fault, and checks what the run says.
    fn run(
        &self,
        sandbox: &Sandbox,
        at: &Checkpoint,
        args: &[&str],
        slow: fn(&str) -> bool,
    ) -> Ran {
        let mut args = [&["a.xml", "--method", "paired", "--no-inspect"], args].concat();
        if !self.regressed {
            args.extend(["b.sql", "--max-runs", "2"]);
        }
        let mut live = Live::start(sandbox, &args);
        let pass = |request: &str| {
            if self.regressed && slow(request) {
                thread::sleep(Duration::from_millis(100));
            }
            Decision::Pass
        };
        for _ in 0..self.after {
            let arrival = live.expect_next(at);
            arrival.decide(pass(&arrival.text));
        }
        let hit = live.expect_next(at);
        self.strike(&live, &hit);
        let is_down = self.fault == Fault::Outage;
        let ran = live.watch(at, |_, request| if is_down { Decision::Cut } else { pass(request) });
        self.check(sandbox, &ran, &hit.text);
        ran
    }

    fn strike(&self, live: &Live, hit: &Arrival) {
        let wait = || {
            if let Some(delay) = self.delay {
                hit.decide(Decision::Pass);
                thread::sleep(delay);
            }
        };
        match self.fault {
            Fault::Connection(decision) => hit.decide(decision),
            Fault::Outage => hit.decide(Decision::Cut),
            Fault::Signal(signal) => {
                wait();
                live.signal(signal);
            }
            Fault::KillEngine(nth) => {
                wait();
                // One that is being restarted may not be there to be killed.
                _ = live.engines().get(nth).map(|&engine| kill_process(engine, Signal::KILL));
            }
        }
        hit.decide(Decision::Pass);
    }

    #[track_caller]
    fn check(&self, sandbox: &Sandbox, ran: &Ran, hit: &str) {
        let report = sandbox.report();
        let tests = list(&report["tests"]);
        let is_green =
            list(&report["failures"]).is_empty() && tests.iter().all(|it| it["status"] == "green");
        let must_fail = match self.fault {
            Fault::Outage => true,
            Fault::Connection(_) => hit.contains("'timed'"),
            Fault::Signal(_) | Fault::KillEngine(_) => {
                self.delay.is_none() && hit.contains("timed")
            }
        };
        assert!(!(is_green && (must_fail || self.regressed)), "false green after {hit:?}: {ran}");
        assert!(!ran.says("panicked"), "{ran}");
        match ran.code {
            Some(0) => assert!(is_green, "{ran}"),
            Some(1 | 3) => assert!(!is_green, "{ran}"),
            // A signal ends the process outright once there is nothing left to clean up.
            None | Some(130 | 143) => assert!(matches!(self.fault, Fault::Signal(_)), "{ran}"),
            Some(_) => panic!("{ran}"),
        }
        for test in tests.iter().filter(|test| test["status"] == "green") {
            let query = &test["queries"][0];
            assert!(query["runs"] == 2 && query["verdict"] == "unsure", "{test:#}");
            assert_eq!(test["teardown"], "complete", "{test:#}");
        }
    }

    fn is_kill(&self) -> bool {
        self.fault == Fault::Signal(Signal::KILL)
    }
}

/// Runs half of the faults, each on a thread named after its seed.
fn inject<Shared: Sync>(prepare: fn() -> Shared, trial: fn(&Shared, &mut StdRng)) {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let first: u64 = number("CHPERF_FAULT_SEED", 0);
    let (next, end) = (AtomicU64::new(first), first + number("CHPERF_FAULTS", 16).div_ceil(2));
    let work = || {
        let shared = &prepare();
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for seed in seeds.take_while(|&seed| seed < end) {
            thread::scope(|scope| {
                let named = thread::Builder::new().name(format!("CHPERF_FAULT_SEED={seed}"));
                let run = move || trial(shared, &mut StdRng::seed_from_u64(seed));
                named.spawn_scoped(scope, run).unwrap();
            });
        }
    };
    thread::scope(|scope| (0..WORKERS).for_each(|_| _ = scope.spawn(work)));
}

#[test]
fn on_the_embedded_engine() {
    inject(
        || (),
        |(), random| {
            let trial = Trial::draw(random, &[0, 1, 0, 1].map(Fault::KillEngine), [14, 40]);
            let keeps_data = random.random_bool(0.5);
            println!("{:?}: {trial:?}, --data {keeps_data}", thread::current().name());

            let (sandbox, gate) = (Sandbox::new(), &Checkpoint::gate());
            let side = format!("timed/' || toString({IS_REFERENCE}) || '");
            let test = [
                ("create_query", CREATE_T),
                ("fill_query", &format!("INSERT INTO t {}", gate.visit("setup"))),
                ("query", &gate.visit(&side)),
                ("drop_query", &gate.visit("drop")),
                ("drop_query", "DROP TABLE IF EXISTS t"),
            ];
            sandbox.write("a.xml", xml(&test));
            sandbox.write("b.sql", format!("{} FROM dataset", no_table("t")));
            sandbox.write("load.sql", format!("{DATASET}; {}", gate.visit("init")));
            let mut args = [&["--init", "load.sql"][..], &MARK_REFERENCE].concat();
            if keeps_data {
                args.extend(["--data", "data"]);
            }
            let ran = trial.run(&sandbox, gate, &args, |request| request == "timed/0");

            expect_no_engines(&sandbox);
            if trial.is_kill() || keeps_data {
                let mut later =
                    Live::start(&sandbox, &[&["b.sql", "--max-runs", "0"], &args[..]].concat());
                let swept = later.finish(gate).expect_code(0).says("which a killed run left");
                assert!(!swept || trial.is_kill() || ran.says("teardown incomplete"), "{ran}");
            }
            assert_eq!(temporary_files(&sandbox), [""; 0], "{ran}");
        },
    );
}

#[test]
#[ignore = "needs Debian's clickhouse-server"]
fn on_a_server_that_is_not_ours() {
    let prepare = || {
        let server = Server::start();
        server.query(DATASET);
        server
    };
    inject(prepare, |server, random| {
        let cuts = [Decision::Cut, Decision::CutAnswer, Decision::Cut, Decision::CutAnswer]
            .map(Fault::Connection);
        let trial = Trial::draw(random, &[&cuts[..], &[Fault::Outage]].concat(), [24, 32]);
        let ports = [("http", server.http_port), ("tcp", server.tcp_port)];
        let (scheme, port) = *ports.choose(random).unwrap();
        println!("{:?}: {trial:?}, {scheme}", thread::current().name());

        let (sandbox, proxy) = (Sandbox::new(), Checkpoint::proxy(port));
        let test = [
            ("create_query", CREATE_T),
            ("fill_query", "INSERT INTO t SELECT x FROM default.dataset"),
            ("query", "SELECT 'timed', throwIf(count() != 2) FROM t"),
            ("drop_query", "DROP TABLE IF EXISTS t"),
        ];
        sandbox.write("a.xml", xml(&test));
        sandbox.write("b.sql", "SELECT x FROM default.dataset");
        let args = ["--reference", &server.http(), "--tested", &proxy.url.replace("http", scheme)];
        let ran = trial.run(&sandbox, &proxy, &args, |request| request.contains("'timed'"));

        let is_idle = || server.query("SELECT count() FROM system.processes") == "1\n";
        eventually("no query is running", is_idle);
        if trial.is_kill() || ran.says("is left on the server") {
            let later = [&["b.sql", "--max-runs", "0", "--no-inspect"], &args[..]].concat();
            Live::start(&sandbox, &later).finish(&proxy).expect_code(0);
        }
        assert_eq!(scratch_databases(server), [""; 0], "{ran}");
        assert_eq!(temporary_files(&sandbox), [""; 0], "{ran}");
        assert_eq!(server.query("SELECT x FROM dataset"), "7\n");
    });
}
