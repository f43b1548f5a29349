//! What the scheduler knows of an engine that we started, and pinning it. Only Linux has either.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod other;

use std::time::Duration;

#[cfg(target_os = "linux")]
pub use linux::{Process, SharedCore, free_memory};
#[cfg(not(target_os = "linux"))]
pub use other::{Process, SharedCore, free_memory};

/// The part of `wall` that other work cost, from the CPU time of a run's threads and the time that
/// they stood in line for a core.
pub fn queued(wall: Duration, cpu: Duration, in_line: Duration, cores: usize) -> Duration {
    // Threads stand in line side by side, so their sum overstates the delay by their number.
    let threads = (cpu + in_line).div_duration_f64(wall).max(1.0);
    // And some only stand behind each other.
    let least = cpu / cores as u32;
    in_line.div_f64(threads).min(wall.saturating_sub(least))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_standing_behind_other_work_counts_as_queued() {
        let ms = Duration::from_millis;
        let queued = |wall, cpu, in_line| queued(ms(wall), ms(cpu), ms(in_line), 2);
        assert_eq!(queued(150, 100, 0), ms(0), "a sleep");
        assert_eq!(queued(250, 100, 100), ms(100), "a sleep, on half a core");
        assert_eq!(queued(100, 100, 100), ms(50), "two threads, each on half a core");
        assert_eq!(queued(50, 100, 300), ms(0), "eight threads on two free cores");
    }
}
