//! What the embedded engine costs: to start, to stream a large result, and for each sample.

use std::time::{Duration, Instant};

use clap::Parser;
use perf_runtime::internal::plan::Role;
use perf_runtime::internal::side::{
    Request, Session, SessionConfig, Side, SideConfig, chdb, libraries, serve_if_engine,
};

#[derive(Parser)]
struct Args {
    /// The share of the full number of starts, bytes and samples
    #[arg(long, default_value_t = 1.0)]
    size: f64,
    /// Passed by `cargo bench`. Without it nothing is measured, so `cargo test --benches` is quick.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    serve_if_engine();
    let args = Args::parse();
    if !args.bench {
        return;
    }
    let scaled = |full: usize| (full as f64 * args.size).ceil() as usize;
    // One thread, as in a run.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime").block_on(async {
        starting(scaled(10)).await;
        if cfg!(target_os = "linux") {
            idling().await;
            streaming(scaled(1000)).await;
        }
        sampling(scaled(2000)).await;
    });
    // `sampling` has loaded the library into this process.
    chdb::exit(0)
}

async fn ready(spec: &str) -> Session {
    let config = SideConfig { spec: spec.parse().expect("a side"), ..SideConfig::default() };
    let side = Side::start(Role::Tested, config).await.expect("an engine");
    side.session(SessionConfig::default()).await.expect("a session")
}

fn request<'a>(sql: &'a str, format: &'a str) -> Request<'a> {
    Request { sql, id: "engine.query0.run0", limit: Duration::from_secs(100), format }
}

async fn starting(times: usize) {
    // Fetched, and read into the page cache.
    tokio::join!(ready("embedded:26.5"), ready("embedded:26.7"));
    let (mut one, mut both) = (Vec::new(), Vec::new());
    for _ in 0..times {
        let started = Instant::now();
        let alone = ready("embedded:26.7").await;
        one.push(ms(started.elapsed()));
        drop(alone);
        let started = Instant::now();
        let _pair = tokio::join!(ready("embedded:26.5"), ready("embedded:26.7"));
        both.push(ms(started.elapsed()));
    }
    let (one, worst, both) =
        (quantile(&mut one, 0.5), quantile(&mut both, 1.0), quantile(&mut both, 0.5));
    println!("ready to query, median of {times}");
    println!("  26.7 alone      {one:6.0} ms");
    println!("  26.5 and 26.7   {both:6.0} ms  ×{:.2}, at worst {worst:.0} ms", both / one);
}

async fn idling() {
    let mut session = ready("embedded").await;
    let create = "CREATE TABLE t ENGINE = MergeTree ORDER BY number AS SELECT * FROM numbers(1000)";
    session.execute(create).await.expect("a table");
    let tasks = format!("/proc/{}/task", session.side().pid().expect("a process"));
    let cpu_ms = || -> f64 {
        let tasks = std::fs::read_dir(&tasks).expect("its threads").flatten();
        let stats = tasks.flat_map(|task| std::fs::read_to_string(task.path().join("schedstat")));
        stats.filter_map(|stat| stat.split(' ').next()?.parse::<f64>().ok()).sum::<f64>() / 1e6
    };
    tokio::time::sleep(Duration::from_secs(1)).await;
    let before = cpu_ms();
    tokio::time::sleep(Duration::from_secs(4)).await;
    println!("idle, with a MergeTree table: {:.3}% of a core", (cpu_ms() - before) / 40.0);
}

async fn streaming(megabytes: usize) {
    println!("peak memory       engine  runner");
    let mut session = ready("embedded").await;
    let engine = session.side().pid().expect("a process");
    let mut baseline = None;
    for megabytes in [megabytes.div_ceil(20), megabytes] {
        let sql = format!("SELECT repeat('x', 99) FROM numbers({})", megabytes * 10_000);
        let (result, mut bytes) = (request(&sql, "TabSeparated"), 0);
        session.timed(result).await.expect("a discarded result");
        session.stream_tsv(result, &mut |chunk| bytes += chunk.len()).await.expect("a result");
        assert_eq!(bytes, megabytes * 1_000_000);
        let peaks = [engine, std::process::id()].map(peak_mb);
        let ratio = (peaks[0] + peaks[1]) / *baseline.get_or_insert(peaks[0] + peaks[1]);
        println!(
            "  {megabytes:4} MB result  {:3.0} MB  {:3.0} MB  ×{ratio:.2}",
            peaks[0], peaks[1]
        );
    }
}

fn peak_mb(pid: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).expect("a status");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    peak.and_then(|kb| kb.trim().parse::<f64>().ok()).expect("a peak") / 1024.0
}

/// The baseline is the same statement as a bare call of the library.
async fn sampling(count: usize) {
    let mut session = ready("embedded").await;
    let library = libraries::fetch(libraries::DEFAULT).await.expect("a library");
    let library = chdb::Library::load(&library).expect("a libchdb");
    let mut direct = library.connect(&[]).expect("a connection");
    // Each is a wall time, and the part of it that ClickHouse's own timer does not cover.
    let (mut bare, mut sampled) = (Vec::new(), Vec::new());
    for _ in 0..count.div_ceil(50) {
        for _ in 0..50 {
            let started = Instant::now();
            let inside = direct.query(b"SELECT 1", "Null").expect("a result").summary().elapsed;
            let wall = ms(started.elapsed());
            bare.push((wall, wall - ms(inside)));
        }
        for _ in 0..50 {
            let timing = session.timed(request("SELECT 1", "Null")).await.expect("a sample");
            let inside = timing.server_time.expect("the engine's time");
            sampled.push((ms(timing.wall), ms(timing.wall) - ms(inside)));
        }
    }
    let build = if cfg!(debug_assertions) { "debug" } else { "release" };
    println!("{} times SELECT 1, {build} build", bare.len());
    for (name, share) in [("median", 0.5), ("fastest", 0.0)] {
        let [(bare, bare_outside), (sampled, outside)] = [&bare, &sampled].map(|times| {
            let (mut walls, mut outsides): (Vec<_>, Vec<_>) = times.iter().copied().unzip();
            (quantile(&mut walls, share), quantile(&mut outsides, share))
        });
        println!(
            "  {name:8} library call {bare:.3} ms, sample {sampled:.3} ms  ×{:.2}; our own cost {:.3} ms",
            sampled / bare,
            outside - bare_outside
        );
    }
}

fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

fn quantile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}
