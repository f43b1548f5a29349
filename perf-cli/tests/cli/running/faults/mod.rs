//! Injects seeded faults at random stages. No run may be falsely green, hang, leave anything, or
//! change what is the user's.
//!
//! `CHPERF_FAULTS` is how many to inject in all, and `CHPERF_FAULT_SEED` the first seed. Each fault
//! has a seed of its own, which a failure names.

mod embedded;
mod history;
mod servers;
mod trial;

use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, thread};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rustix::process::{Signal, kill_process};

use super::checkpoint::Decision;
use super::disk::Disk;
use super::live::{DEFAULT_SIGNALS, Live};
use crate::support::{Ran, Sandbox};

const WORKERS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Signal(Signal),
    /// One of the engines is killed, counting round them.
    KillEngine(usize),
    /// The disk fills, but for so many pages.
    FullDisk(u64),
    Connection(Decision),
    /// Every connection is cut, for the rest of the run.
    Outage,
}

const KILL: Fault = Fault::Signal(Signal::KILL);

/// Where a run takes place, and the disk that is to fill under it, if one is.
struct Place {
    disk: Option<Disk>,
    sandbox: Sandbox,
}

impl Fault {
    /// Draws a signal or one of `others`.
    fn draw(random: &mut StdRng, others: &[Fault]) -> Fault {
        let signals = [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL].map(Fault::Signal);
        *[&signals, others].concat().choose(random).unwrap()
    }

    fn full_disk(random: &mut StdRng) -> Fault {
        Fault::FullDisk(if random.random_bool(0.5) { 0 } else { random.random_range(1..24) })
    }

    /// A fault of the connection is the checkpoint's to inject.
    fn strike(self, live: &Live, place: &Place) {
        match self {
            Fault::Signal(signal) => live.signal(signal),
            Fault::KillEngine(nth) => {
                // While they are restarted there may be none.
                let engine = live.engines().into_iter().cycle().nth(nth);
                _ = engine.map(|engine| kill_process(engine, Signal::KILL));
            }
            Fault::FullDisk(pages) => place.disk.as_ref().unwrap().fill(pages),
            Fault::Connection(_) | Fault::Outage => {}
        }
    }

    /// Fails if the process ended in a way that this fault does not explain.
    #[track_caller]
    fn check_ending(self, ran: &Ran) {
        assert!(!ran.says("panicked"), "{ran}");
        match ran.code {
            Some(0 | 1 | 3) => {}
            None => assert_eq!(self, KILL, "{ran}"),
            // A signal ends the process outright once there is nothing left to clean up.
            Some(code) => {
                assert!(matches!(self, Fault::Signal(it) if 128 + it.as_raw() == code), "{ran}");
            }
        }
    }
}

impl Place {
    fn new(fault: Fault) -> Place {
        let sandbox = Sandbox::new();
        let folders = ["out", "data", "history", "tmp"];
        let disk = matches!(fault, Fault::FullDisk(_)).then(|| Disk::holding(&sandbox, &folders));
        Place { disk, sandbox }
    }

    fn start(&self, args: &[&str]) -> Live {
        let launcher = self.disk.iter().flat_map(Disk::launcher).chain(DEFAULT_SIGNALS);
        Live::launch(&self.sandbox, &Vec::from_iter(launcher), args)
    }

    /// Starts a command once the fault is over.
    fn start_later(&self, args: &[&str]) -> Live {
        self.disk.iter().for_each(Disk::make_room);
        self.start(args)
    }
}

/// Runs this percentage of the faults, each on a thread named after its seed.
fn inject<Shared: Sync>(percent: u64, prepare: fn() -> Shared, trial: fn(&Shared, &mut StdRng)) {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let first: u64 = number("CHPERF_FAULT_SEED", 0);
    let end = first + (number("CHPERF_FAULTS", 40) * percent).div_ceil(100);
    let next = AtomicU64::new(first);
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

/// Prints one line for a fault, which `--nocapture` shows.
fn tell(what: impl std::fmt::Display, ran: &Ran) {
    println!("{} {what}: exit {:?}", thread::current().name().unwrap(), ran.code);
}
