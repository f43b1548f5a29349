//! How fast `xml-import` converts the corpus in `CHPERF_CORPUS`, and how fast its output builds.

#[path = "../../tests/cli/support/mod.rs"]
pub mod support;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Instant;
use std::{env, fs, io};

use clap::{Parser, ValueEnum};
use support::{Ran, Sandbox, lock_versions};
use xml_import::XmlTest;

const REPEATS: usize = 3;

#[derive(Parser)]
struct Args {
    #[arg(long, value_delimiter = ',', default_value = "convert,scale,build")]
    part: Vec<Part>,
    /// Take only this many files of the corpus
    #[arg(long)]
    files: Option<usize>,
    /// Be `xml-import` with these arguments, then print the peak memory.
    #[arg(long, hide = true, num_args = 1.., allow_hyphen_values = true)]
    convert: Vec<OsString>,
    /// Passed by `cargo bench`. Without it nothing is measured, so `cargo test --benches` is quick.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The corpus, beside `chperf plan` of it
    Convert,
    /// Time and memory for ten times the files, and for one file of ten times the size
    Scale,
    /// Three copies of the corpus, beside a crate of one test
    Build,
}

fn main() -> ExitCode {
    let args = Args::parse();
    if !args.convert.is_empty() {
        let status = xml_import::run(args.convert, &mut io::sink(), &mut io::stderr());
        let memory = fs::read_to_string("/proc/self/status").expect("Linux");
        let peak = memory.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        print!("{}", peak.trim_end_matches("kB").trim());
        return status.into();
    }
    for part in args.part.iter().filter(|_| args.bench) {
        let mut files = valid_files();
        files.truncate(args.files.unwrap_or(usize::MAX));
        match part {
            Part::Convert => convert(&files),
            Part::Scale => scale(&files),
            Part::Build => build(&files),
        }
    }
    ExitCode::SUCCESS
}

fn convert(files: &[PathBuf]) {
    let sandbox = Sandbox::new();
    let folder = copies(&sandbox, files, 1);
    let plan = (0..REPEATS).map(|_| timed(sandbox.command(&["plan"]).arg(&folder)).0);
    let (plan, Cost { seconds, .. }) = (plan.fold(f64::MAX, f64::min), least_cost(&folder));
    let (count, ratio) = (files.len(), seconds / plan);
    println!("convert {count} files: {seconds:.2} s, {ratio:.1}x `chperf plan` ({plan:.2} s)");
}

fn scale(files: &[PathBuf]) {
    let sandbox = Sandbox::new();
    // Up to 10,000 queries: rustfmt overflows its stack on a function of 25,000.
    let long_file = |times: usize| {
        let query = |n| format!("<!-- Case {n}. -->\n<query>SELECT {n} FROM numbers(10)</query>\n");
        let queries: String = (0..files.len() * 4 * times).map(query).collect();
        sandbox.write(&format!("long_{times}.xml"), format!("<test>\n{queries}</test>"))
    };
    let inputs = [
        ("the files", [1, 10].map(|times| copies(&sandbox, files, times))),
        ("one file's queries", [1, 10].map(long_file)),
    ];
    for (what, paths) in inputs {
        let [small, large] = paths.map(|path| least_cost(&path));
        println!(
            "10x {what}: {:.1}x the time ({:.2} to {:.2} s), {:.1}x the memory ({:.0} to {:.0} MiB)",
            large.seconds / small.seconds,
            small.seconds,
            large.seconds,
            large.mebibytes / small.mebibytes,
            small.mebibytes,
            large.mebibytes,
        );
    }
}

fn build(files: &[PathBuf]) {
    let sandbox = Sandbox::new();
    let crate_of = |name: &str, input: &Path| {
        let folder = sandbox.path(name);
        cost(input, &folder);
        lock_versions(&folder);
        folder
    };
    let build = |folder: &Path| timed(&mut sandbox.cargo(folder, &["test", "--no-run"])).0;
    let one = sandbox.write("one.xml", "<test><query>SELECT 1</query></test>");
    build(&crate_of("dependencies", &one));
    let baseline = build(&crate_of("one", &one));

    let suite = crate_of("suite", &copies(&sandbox, files, 3));
    cost(&one, &suite);
    let whole = build(&suite);
    sandbox.write(
        "suite/src/one.rs",
        sandbox.read("suite/src/one.rs").replace("SELECT 1", "SELECT 2"),
    );
    let again = build(&suite);
    let count = 3 * files.len();
    println!(
        "build {count} tests: {whole:.1} s, {:.1}x one test ({baseline:.1} s)",
        whole / baseline
    );
    println!("rebuild after one edit: {again:.1} s, {:.1}x one test", again / baseline);
}

fn valid_files() -> Vec<PathBuf> {
    let corpus =
        PathBuf::from(env::var_os("CHPERF_CORPUS").expect("CHPERF_CORPUS names the corpus"));
    let files = inside(&corpus).filter(|path| path.is_dir()).flat_map(|folder| inside(&folder));
    let is_valid = |path: &PathBuf| is_xml(path) && XmlTest::read(path).plan.is_some();
    let mut files: Vec<_> = files.filter(is_valid).collect();
    files.sort();
    files
}

/// A folder that has each test under so many names, and the files that they refer to.
fn copies(sandbox: &Sandbox, files: &[PathBuf], times: usize) -> PathBuf {
    let mut folders: Vec<_> = files.iter().filter_map(|file| file.parent()).collect();
    folders.dedup();
    let copy = |file: &Path, prefix: &str| {
        let name = format!("{times}/{prefix}{}", file.file_name().unwrap().display());
        sandbox.write(&name, fs::read(file).unwrap());
    };
    folders.into_iter().flat_map(inside).filter(|it| !is_xml(it)).for_each(|it| copy(&it, ""));
    for number in 0..times {
        files.iter().for_each(|file| copy(file, &format!("c{number}_")));
    }
    sandbox.path(&times.to_string())
}

fn inside(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn is_xml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "xml")
}

struct Cost {
    /// With rustfmt's.
    seconds: f64,
    /// Without rustfmt's.
    mebibytes: f64,
}

fn least_cost(input: &Path) -> Cost {
    let costs = (0..REPEATS).map(|_| cost(input, &Sandbox::new().path("suite")));
    costs.min_by(|a, b| a.seconds.total_cmp(&b.seconds)).unwrap()
}

fn cost(input: &Path, out: &Path) -> Cost {
    let mut this = Command::new(env::current_exe().unwrap());
    let (seconds, ran) = timed(this.args(["--convert", "xml-import", "--out"]).args([out, input]));
    assert!(!ran.says("not formatted"), "{ran}");
    Cost { seconds, mebibytes: ran.stdout.parse::<f64>().unwrap() / 1024.0 }
}

fn timed(command: &mut Command) -> (f64, Ran) {
    let start = Instant::now();
    let ran = Ran::of(command).expect_code(0);
    (start.elapsed().as_secs_f64(), ran)
}
