//! How much of a run's wall time went to waiting for a core that other work held.

use std::collections::HashMap;
use std::time::Duration;

#[derive(Clone, Copy, Default)]
pub struct ThreadTime {
    pub cpu: Duration,
    /// Ready to run, without a core.
    pub in_line: Duration,
}

/// Since each thread's birth, by its id.
pub type ThreadTimes = HashMap<i32, ThreadTime>;

/// A thread is a worker if it has this share of the busiest one's CPU time.
const WORKER_SHARE: f64 = 0.3;

/// The part of `wall` that other work cost.
pub fn queued(wall: Duration, before: &ThreadTimes, after: &ThreadTimes, cores: usize) -> Duration {
    let during = after.iter().map(|(thread, after)| {
        let before = before.get(thread).copied().unwrap_or_default();
        let cpu = after.cpu.saturating_sub(before.cpu);
        let in_line = after.in_line.saturating_sub(before.in_line);
        // Some kernels count a thread's whole sleep since its last run as time in line.
        (cpu, if cpu + in_line > wall { Duration::ZERO } else { in_line })
    });
    // A thread that hands the query over often stands behind the worker that it woke, and that
    // delays nothing.
    let busiest = during.clone().map(|(cpu, _)| cpu).max().unwrap_or_default();
    let all_cpu: Duration = during.clone().map(|(cpu, _)| cpu).sum();
    let workers = during.filter(|(cpu, _)| *cpu >= busiest.mul_f64(WORKER_SHARE));
    let longest = workers.clone().map(|(cpu, in_line)| cpu + in_line).max().unwrap_or_default();
    let (cpus, lines): (Vec<_>, Vec<_>) = workers.unzip();
    let (cpu, in_line): (Duration, Duration) = (cpus.iter().sum(), lines.iter().sum());

    // Workers that overlap stand in line side by side, so their sum overstates the delay by their
    // number. Counting them over the whole run would pass part of a sleep off as queued.
    let abreast =
        if cpu + in_line > wall { (cpu + in_line).div_duration_f64(longest) } else { 1.0 };
    // And some only stand behind each other, or behind the thread that woke them.
    let least = all_cpu / cpus.len().clamp(1, cores) as u32;
    in_line.div_f64(abreast).min(wall.saturating_sub(least))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In milliseconds, on two cores, from each thread's CPU time and time in line.
    fn queued_of(wall: u64, threads: &[(u64, u64)]) -> u128 {
        let ms = Duration::from_millis;
        let after_earlier_runs = |share| {
            let times = threads.iter().map(|&(cpu, in_line)| ThreadTime {
                cpu: ms(900 + share * cpu),
                in_line: ms(700 + share * in_line),
            });
            (0..).zip(times).collect()
        };
        queued(ms(wall), &after_earlier_runs(0), &after_earlier_runs(1), 2).as_millis()
    }

    #[test]
    fn only_standing_behind_other_work_counts_as_queued() {
        assert_eq!(queued_of(150, &[(100, 0)]), 0, "a sleep");
        assert_eq!(queued_of(250, &[(100, 100)]), 100, "a sleep, on half a core");
        assert_eq!(queued_of(100, &[(50, 50); 2]), 50, "two threads, each on half a core");
        assert_eq!(queued_of(120, &[(50, 50); 2]), 50, "the same, after a sleep");
        assert_eq!(queued_of(200, &[(50, 50); 2]), 100, "two threads, one after the other");
        assert_eq!(queued_of(40, &[(10, 30); 8]), 0, "eight threads on two free cores");
        assert_eq!(queued_of(30, &[(24, 0), (3, 9)]), 0, "a caller behind its worker");
        assert_eq!(queued_of(27, &[(24, 3), (3, 0)]), 0, "a worker behind its caller");
        assert_eq!(queued_of(30, &[(26, 28)]), 0, "the sleep before the run, counted as in line");
        assert_eq!(queued_of(30, &[]), 0, "a dead engine");
    }
}
