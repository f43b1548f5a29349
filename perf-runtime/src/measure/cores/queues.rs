//! Works out how much of a run's wall time went to waiting for a core that other work held.

use std::collections::HashMap;
use std::time::Duration;

#[derive(Clone, Copy, Default)]
pub struct ThreadTime {
    pub cpu: Duration,
    /// The run queue delay: the time for which it was ready to run, and had no core.
    pub delay: Duration,
}

/// Each thread's totals since it started, by its id.
pub type ThreadTimes = HashMap<i32, ThreadTime>;

/// A thread is a worker if it has this share of the busiest one's CPU time.
const WORKER_SHARE: f64 = 0.3;

/// The part of `wall` that other work cost.
pub fn queued(wall: Duration, before: &ThreadTimes, after: &ThreadTimes, cores: usize) -> Duration {
    let during = after.iter().map(|(thread, after)| {
        let before = before.get(thread).copied().unwrap_or_default();
        let cpu = after.cpu.saturating_sub(before.cpu);
        let delay = after.delay.saturating_sub(before.delay);
        // Some kernels count a thread's whole sleep since its last run as run queue delay.
        (cpu, if cpu + delay > wall { Duration::ZERO } else { delay })
    });
    // A thread that hands the query over often waits behind the worker that it woke, and that
    // delays nothing.
    let busiest = during.clone().map(|(cpu, _)| cpu).max().unwrap_or_default();
    let all_cpu: Duration = during.clone().map(|(cpu, _)| cpu).sum();
    let workers = during.filter(|(cpu, _)| *cpu >= busiest.mul_f64(WORKER_SHARE));
    let longest = workers.clone().map(|(cpu, delay)| cpu + delay).max().unwrap_or_default();
    let (cpus, delays): (Vec<_>, Vec<_>) = workers.unzip();
    let (cpu, delay): (Duration, Duration) = (cpus.iter().sum(), delays.iter().sum());

    // Workers that overlap wait in the queue at the same time, so their sum overstates the delay by their
    // number. Counting them over the whole run would pass part of a sleep off as queued.
    let concurrency =
        if cpu + delay > wall { (cpu + delay).div_duration_f64(longest) } else { 1.0 };
    // Waiting behind the query's own threads is not the fault of other work.
    let least = all_cpu / cpus.len().clamp(1, cores) as u32;
    delay.div_f64(concurrency).min(wall.saturating_sub(least))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In milliseconds, on two cores, from each thread's CPU time and run queue delay.
    fn queued_of(wall: u64, threads: &[(u64, u64)]) -> u128 {
        let ms = Duration::from_millis;
        let after_earlier_runs = |share| {
            let times = threads.iter().map(|&(cpu, delay)| ThreadTime {
                cpu: ms(900 + share * cpu),
                delay: ms(700 + share * delay),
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
        assert_eq!(queued_of(30, &[(26, 28)]), 0, "the sleep before the run, counted as delay");
        assert_eq!(queued_of(30, &[]), 0, "a dead engine");
    }
}
