//! One `chperf run` with one fault. The fault is placed by the requests that the run sends.

use std::cell::Cell;
use std::ops::Range;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::{Fault, KILL, Place};
use crate::running::checkpoint::{Arrival, Checkpoint, Decision};
use crate::running::live::{names_in, temporary_files};
use crate::running::{GREEN_REPORT, list};
use crate::support::{Ran, Sandbox};

/// The test's statements hold these words, so that a checkpoint can tell them apart.
pub const INIT: &str = "at_init";
pub const SETUP: &str = "at_setup";
pub const TIMED: &str = "at_timed";
pub const DROP: &str = "at_drop";

const FILES: [&str; 5] = ["junit.xml", "mine.md", "report.html", "report.json", "report.md"];

#[derive(Clone, Debug)]
pub struct Stage {
    pub name: &'static str,
    /// The stage begins when requests that hold these words have come, in this order.
    pub marks: &'static [&'static str],
    /// The fault comes so many requests later.
    pub later: Range<usize>,
}

pub const CONFIRMATION: &str = "confirmation";

#[derive(Debug)]
pub struct Trial {
    pub fault: Fault,
    pub stage: Stage,
    after: usize,
    /// The fault comes so long after that request has passed, to reach what lies between two.
    /// Without a delay the request waits for it.
    delay: Option<Duration>,
    /// The tested side is far slower, so that green is false wherever the fault comes.
    regressed: bool,
}

impl Trial {
    pub fn draw(random: &mut StdRng, fault: Fault, stages: &[Stage]) -> Trial {
        let stage = stages.choose(random).unwrap().clone();
        let delay = Duration::from_secs_f64(10_f64.powf(random.random_range(-3.5..-0.5)));
        let can_wait = !matches!(fault, Fault::Connection(_) | Fault::Outage);
        Trial {
            fault,
            after: random.random_range(stage.later.clone()),
            delay: (random.random_bool(0.5) && can_wait).then_some(delay),
            regressed: stage.name == CONFIRMATION || random.random_ratio(1, 10),
            stage,
        }
    }

    /// Runs `a.xml` and `b.sql` with the fault, and checks what the run says. `slow` is in the
    /// tested side's timed requests.
    pub fn run(&self, place: &Place, at: &Checkpoint, args: &[&str], slow: &str) -> Ran {
        place.sandbox.write("out/report.json", GREEN_REPORT);
        place.sandbox.write("out/mine.md", "mine");
        let mut args = [&["run", "--method", "paired", "--no-inspect"], args, &["a.xml"]].concat();
        // On a busy machine a slowdown may come out unsure, which only `--strict` makes red.
        args.extend(if self.regressed { &["--strict"][..] } else { &["b.sql", "--max-runs", "2"] });
        let mut live = place.start(&args);
        let last_request = Cell::new(Instant::now());
        let pass = |request: &str| {
            if self.regressed && request.contains(slow) {
                // The pause grows with the time that a request takes, so that noise cannot hide it.
                let usual = last_request.get().elapsed().min(Duration::from_secs(1));
                sleep(Duration::from_millis(100) + 2 * usual);
            }
            last_request.set(Instant::now());
            Decision::Pass
        };
        let mut hit = live.expect_next(at);
        let mut go_on = |hit: &mut Arrival| {
            hit.decide(pass(&hit.text));
            *hit = live.expect_next(at);
        };
        for (position, mark) in self.stage.marks.iter().enumerate() {
            if position > 0 {
                go_on(&mut hit);
            }
            while !hit.text.contains(mark) {
                go_on(&mut hit);
            }
        }
        (0..self.after).for_each(|_| go_on(&mut hit));

        if let Some(delay) = self.delay {
            hit.decide(Decision::Pass);
            sleep(delay);
        }
        self.fault.strike(&live, place);
        hit.decide(match self.fault {
            Fault::Connection(decision) => decision,
            Fault::Outage => Decision::Cut,
            _ => Decision::Pass,
        });
        let is_down = self.fault == Fault::Outage;
        let ran = live.watch(at, |_, request| if is_down { Decision::Cut } else { pass(request) });
        super::tell(format_args!("{:?} in {} +{}", self.fault, self.stage.name, self.after), &ran);
        self.check(place, &ran, &hit.text);
        ran
    }

    #[track_caller]
    fn check(&self, Place { sandbox, .. }: &Place, ran: &Ran, hit: &str) {
        self.fault.check_ending(ran);
        let report = sandbox.report();
        let tests = list(&report["tests"]);
        assert_eq!(tests[0]["name"], "a", "the report is stale: {ran}");
        let is_green = report["status"] == "green";
        let is_vital = [INIT, SETUP, TIMED].iter().any(|mark| hit.contains(mark));
        let must_fail = match self.fault {
            Fault::Outage => true,
            Fault::FullDisk(_) => false,
            _ => is_vital && self.delay.is_none(),
        };
        assert!(!(is_green && (must_fail || self.regressed)), "false green, {self:?}: {ran}");
        if let Some(code @ 0..=3) = ran.code {
            assert_eq!(is_green, code == 0, "{ran}");
        }
        for name in ["out/report.md", "out/report.html"] {
            assert!(is_green || !sandbox.read(name).contains("chperf green:"), "{name}: {ran}");
        }
        for test in tests.iter().filter(|test| test["status"] == "green") {
            let query = &test["queries"][0];
            assert!(query["runs"] == 2 && query["verdict"] == "unsure", "{test:#}");
            assert_eq!(test["teardown"], "complete", "{test:#}");
        }
        if self.fault != KILL {
            assert_eq!(files_in_out(sandbox), FILES, "{ran}");
        }
    }
}

/// Only a run that got as far as a regression has reproducers, so these are left out.
fn files_in_out(sandbox: &Sandbox) -> Vec<String> {
    names_in(sandbox, "out").into_iter().filter(|name| name != "reproducers").collect()
}

/// Checks the folders once the run, and any later one that was needed to tidy up, has ended.
#[track_caller]
pub fn expect_tidy(Place { sandbox, .. }: &Place, ran: &Ran) {
    assert_eq!(temporary_files(sandbox), [""; 0], "{ran}");
    assert_eq!(files_in_out(sandbox), FILES, "{ran}");
    assert_eq!(sandbox.read("out/mine.md"), "mine");
}
