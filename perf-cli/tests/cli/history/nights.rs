//! Builds reports with chosen times, since a real engine cannot be made to show a given shift.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// This text holds the characters that are special in SQL, TabSeparated and VALUES.
pub const AWKWARD: &str = "SELECT 'it''s\\', ?, {x:Int8},\t\"é\"\n\n), ('; DROP TABLE raw_runs -- ";

pub struct Night {
    pub day: u32,
    pub cpu: &'static str,
    /// How many times slower than usual the host is.
    pub host: f64,
    /// The index of the query named `scan`, and its time on a usual host.
    pub scan: (usize, f64),
}

/// `scan` moves to index 1 on the 4th and doubles on the 7th; on the 13th the host gets slower.
pub fn march() -> Value {
    let nights = (1..=18).map(|day| Night {
        day,
        cpu: if day < 13 { "Fast" } else { "Slow" },
        host: if day < 13 { 1.0 } else { 3.0 },
        scan: (usize::from(day >= 4), if day < 7 { 0.1 } else { 0.2 }),
    });
    report(&Vec::from_iter(nights))
}

/// Queues so many runs in a history folder. They are of six months by turns.
pub fn enqueue(sandbox: &Sandbox, folder: &str, runs: u32) {
    let night = report(&[Night { day: 1, cpu: "Fast", host: 1.0, scan: (0, 0.1) }]).to_string();
    for run in 0..runs {
        let night = night.replace("night1", &format!("run{run}"));
        let night = night.replace("2026-03", &format!("2026-0{}", 3 + run % 6));
        sandbox.write(&format!("{folder}/queue/{run:032x}.json"), night);
    }
}

pub fn report(nights: &[Night]) -> Value {
    let runs: Vec<_> = nights.iter().map(Night::run).collect();
    let tests: Vec<_> = nights.iter().flat_map(Night::tests).collect();
    json!({ "format": 1, "runs": runs, "tests": tests })
}

impl Night {
    fn run(&self) -> Value {
        json!({
            "id": self.id(),
            "started": format!("2026-03-{:02}T01:00:00Z", self.day),
            "sides": { "reference": { "version": "26.5" }, "tested": { "version": "26.7" } },
            "machine": { "cpu": self.cpu, "arch": "x86_64" },
            "labels": { "workflow_name": "nightly" },
        })
    }

    fn tests(&self) -> [Value; 2] {
        let (index, seconds) = self.scan;
        let above = (0..index).map(|index| self.query(index, None, AWKWARD, 0.01));
        let joins = above.chain([self.query(index, Some("scan"), "SELECT 1", seconds)]).collect();
        [("calibration", vec![self.query(0, None, "SELECT 0", 0.5)]), ("joins", joins)].map(
            |(name, queries)| {
                json!({
                    "name": name,
                    "run": self.id(),
                    "status": "green",
                    "teardown": "complete",
                    "queries": queries,
                })
            },
        )
    }

    fn query(&self, index: usize, name: Option<&str>, text: &str, seconds: f64) -> Value {
        let time = seconds * self.host;
        let side = json!({ "time": time, "samples": [{ "wall": time }, { "wall": time }] });
        json!({
            "index": index,
            "name": name,
            "text": text,
            "verdict": "same",
            "change": 0.0,
            "sides": { "reference": side, "tested": side },
        })
    }

    fn id(&self) -> String {
        format!("night{}", self.day)
    }
}
