//! What the embedded engine costs: to start, to stream a large result, for each sample, and to
//! generate a dataset.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clap::Parser;
use perf_runtime::internal::dataset;
use perf_runtime::internal::plan::{Dataset, Role};
use perf_runtime::internal::side::libraries::{Cache, DEFAULT, Library, Package};
use perf_runtime::internal::side::{
    Request, Session, SessionConfig, Side, SideConfig, chdb, serve_if_engine,
};

/// Bare calls and samples take turns in batches of this size.
const BATCH: usize = 50;

#[derive(Parser)]
struct Args {
    /// The release to measure, as in embedded:RELEASE
    #[arg(long, default_value = DEFAULT, value_parser = Package::named)]
    release: Package,
    /// The share of the full number of starts, bytes and samples
    #[arg(long, default_value_t = 1.0)]
    size: f64,
    /// Measure only generating hits_100m_single, with these rows and with ten times as many
    #[arg(long, value_name = "hits:ROWS")]
    dataset: Option<Dataset>,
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
        let spec = &format!("embedded:{}", args.release);
        if let Some(dataset) = args.dataset {
            return generating(spec, dataset).await;
        }
        starting(spec, scaled(10)).await;
        if cfg!(target_os = "linux") {
            idling(spec).await;
            streaming(spec, scaled(1000)).await;
        }
        sampling(spec, args.release, scaled(2000)).await;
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

async fn starting(spec: &str, times: usize) {
    // Fetched, and read into the page cache.
    ready(spec).await;
    let (mut one, mut both) = (Vec::new(), Vec::new());
    for _ in 0..times {
        let started = Instant::now();
        let alone = ready(spec).await;
        one.push(ms(started.elapsed()));
        drop(alone);
        let started = Instant::now();
        let _pair = tokio::join!(ready(spec), ready(spec));
        both.push(ms(started.elapsed()));
    }
    let (one, worst, both) =
        (quantile(&mut one, 0.5), quantile(&mut both, 1.0), quantile(&mut both, 0.5));
    println!("{spec}: ready to query, median of {times}");
    println!("  one engine  {one:6.0} ms");
    println!("  two at once {both:6.0} ms  ×{:.2}, at worst {worst:.0} ms", both / one);
}

async fn idling(spec: &str) {
    let mut session = ready(spec).await;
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

async fn streaming(spec: &str, megabytes: usize) {
    println!("peak memory       engine  runner");
    let mut session = ready(spec).await;
    let engine = session.side().pid().expect("a process");
    // A wheel's HTTP server is a child of its Python.
    let children = std::fs::read_to_string(format!("/proc/{engine}/task/{engine}/children"));
    let children = children.expect("its children");
    let children = children.split_whitespace().map(|pid| pid.parse().expect("an id"));
    let engine: Vec<u32> = children.chain([engine]).collect();
    let mut baseline = None;
    for megabytes in [megabytes.div_ceil(20), megabytes] {
        let sql = format!("SELECT repeat('x', 99) FROM numbers({})", megabytes * 10_000);
        let (result, mut bytes) = (request(&sql, "TabSeparated"), 0);
        session.timed(result).await.expect("a discarded result");
        session.stream_tsv(result, &mut |chunk| bytes += chunk.len()).await.expect("a result");
        assert_eq!(bytes, megabytes * 1_000_000);
        let peaks = [engine.iter().copied().map(peak_mb).sum(), peak_mb(std::process::id())];
        let ratio = (peaks[0] + peaks[1]) / *baseline.get_or_insert(peaks[0] + peaks[1]);
        println!(
            "  {megabytes:4} MB result  {:3.0} MB  {:3.0} MB  ×{ratio:.2}",
            peaks[0], peaks[1]
        );
    }
}

/// Each size has a new engine, whose peak memory is then that of generating it.
async fn generating(spec: &str, Dataset { rows }: Dataset) {
    let mut baseline = None;
    for rows in [rows, 10 * rows] {
        let mut session = ready(spec).await;
        let started = Instant::now();
        for step in dataset::steps(Dataset { rows }, |table| table == "hits_100m_single") {
            session.execute(&step.sql.tested).await.expect("a generated table");
        }
        let (time, peak) = (started.elapsed(), peak_mb(session.side().pid().expect("a process")));
        let count = session.rows("SELECT count() FROM hits_100m_single").await.expect("a count");
        assert_eq!(count.concat(), [rows.to_string()]);
        let (least_time, least_peak) = *baseline.get_or_insert((time, peak));
        let (slower, larger) = (time.div_duration_f64(least_time), peak / least_peak);
        println!(
            "{rows:10} rows  {time:7.1?} ×{slower:.1}  peak memory {peak:4.0} MB ×{larger:.2}"
        );
    }
}

fn peak_mb(pid: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).expect("a status");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    peak.and_then(|kb| kb.trim().parse::<f64>().ok()).expect("a peak") / 1024.0
}

/// Returns a function that makes a batch of bare calls. It gives each one's wall time, and the time
/// by ClickHouse's own timer, in milliseconds.
fn bare_calls(library: Library) -> Box<dyn FnMut() -> Vec<(f64, f64)>> {
    let Some(python) = library.python else {
        let library = chdb::Library::load(&library.path).expect("a libchdb");
        let mut direct = library.connect(&[]).expect("a connection");
        let mut call = move || {
            let started = Instant::now();
            let inside = direct.query(b"SELECT 1", "Null").expect("a result").summary().elapsed;
            (ms(started.elapsed()), ms(inside))
        };
        return Box::new(move || (0..BATCH).map(|_| call()).collect());
    };
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut python = Command::new(python);
    python.args(["-S", "-B"]).arg(root.join("benches/bare_calls.py")).arg(library.path);
    python.env("PYTHONPATH", root.join("../perf-runtime/src/side/engine"));
    #[expect(clippy::zombie_processes, reason = "it ends when this process closes its input")]
    let mut python = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("Python");
    let mut lines = BufReader::new(python.stdout.take().expect("a pipe")).lines();
    Box::new(move || {
        writeln!(python.stdin.as_ref().expect("a pipe"), "{BATCH}").expect("Python reads");
        serde_json::from_str(&lines.next().expect("a line").expect("text")).expect("times")
    })
}

/// The baseline is the same statement as a bare call of the library.
async fn sampling(spec: &str, package: Package, count: usize) {
    let mut session = ready(spec).await;
    let library = package.fetch(&Cache::of_user().expect("a cache")).await.expect("a library");
    let mut bare_calls = bare_calls(library);
    let sample = request("SELECT 1", "Null");
    session.ready_for(sample.limit).await.expect("a session");
    // Each is a wall time, and the part of it that ClickHouse's own timer does not cover.
    let (mut bare, mut sampled) = (Vec::new(), Vec::new());
    for _ in 0..count.div_ceil(BATCH) {
        bare.extend(bare_calls().into_iter().map(|(wall, inside)| (wall, wall - inside)));
        for _ in 0..BATCH {
            let timing = session.timed(sample).await.expect("a sample");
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
