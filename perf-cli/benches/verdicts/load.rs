//! Bursts of background work, as a shared machine has.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// One thread for each core, each busy about a third of the time. It stops when dropped.
pub struct Load {
    stop: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl Load {
    pub fn start() -> Load {
        let stop = Arc::new(AtomicBool::new(false));
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let spawn = |seed| {
            let stop = stop.clone();
            thread::spawn(move || burst_until(&stop, StdRng::seed_from_u64(seed)))
        };
        let threads = (0..cores as u64).map(spawn).collect();
        Load { stop, threads }
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        self.threads.drain(..).for_each(|thread| thread.join().expect("the load does not panic"));
    }
}

/// Copies more memory than the caches hold, so it takes them as well as a core.
fn burst_until(stop: &AtomicBool, mut random: StdRng) {
    const HALF: usize = 32 << 20;
    let mut memory = vec![1_u8; 2 * HALF];
    while !stop.load(Ordering::Relaxed) {
        let end = Instant::now() + Duration::from_millis(random.random_range(50..1000));
        while Instant::now() < end {
            black_box(&mut memory).copy_within(..HALF, HALF);
        }
        thread::sleep(Duration::from_millis(random.random_range(100..2000)));
    }
}
