//! Runs each step as a process of its own, and keeps its report until the search has ended.

use std::collections::HashSet;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use itertools::Itertools;
use perf_runtime::internal::harness::{Layer, Options, RawOption};
use perf_runtime::internal::outcome::{Report, Teardown};
use perf_runtime::internal::runner::Signals;
use perf_runtime::internal::store::{self, ReportError};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};

use super::builds::Builds;
use super::search::{Effort, Step};
use super::target::Test;

const QUICK_BUDGET: Duration = Duration::from_secs(2);
/// A step shows its own progress once it has taken this long.
const SILENCE: Duration = Duration::from_secs(30);
/// It is written last, so a step that lacks it did not finish.
const REQUEST_FILE: &str = "step.json";

#[derive(Debug, thiserror::Error)]
pub enum StepError {
    #[error("{0}; the same command goes on from the last finished step")]
    Stopped(&'static str),
    /// The step has said why.
    #[error("a step was refused")]
    Refused,
    #[error("the same search is running already, with its steps in {0}")]
    Running(PathBuf),
    #[error("a step could not clean up after itself on a server; see {0}")]
    Leftovers(PathBuf),
    #[error("cannot keep the steps in {0}: {1}; choose another folder with --out")]
    Keep(PathBuf, io::Error),
    #[error("cannot run a step: {0}")]
    Run(io::Error),
    #[error("a step left no report: {0}")]
    Report(#[from] ReportError),
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub step: Step,
    pub queries: Vec<usize>,
}

pub struct Taken {
    pub request: Request,
    pub report: Report,
}

/// The steps of one test's search.
pub struct Steps<'a> {
    test: &'a Test,
    builds: &'a Builds,
    options: &'a Options,
    folder: PathBuf,
    next_number: usize,
    /// The warnings that the steps have printed.
    messages: HashSet<String>,
    _lock: File,
}

impl<'a> Steps<'a> {
    /// Also returns the steps that an earlier, interrupted run of the same search finished.
    pub fn open(
        test: &'a Test,
        builds: &'a Builds,
        options: &'a Options,
    ) -> Result<(Steps<'a>, Vec<Taken>), StepError> {
        let name = format!("bisect-{:016x}", fingerprint(test, builds, options));
        let folder = options.out().join(name);
        let lock = fs::create_dir_all(&folder).and_then(|()| File::open(&folder));
        let lock = lock.map_err(|why| StepError::Keep(folder.clone(), why))?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(StepError::Running(folder));
        }
        let places = (0..).map(|number: usize| folder.join(number.to_string()));
        let places = places.take_while(|place| place.exists()).collect_vec();
        let taken = places.iter().filter_map(|place| {
            let request = serde_json::from_slice(&fs::read(place.join(REQUEST_FILE)).ok()?).ok()?;
            Some(Taken { request, report: store::read(place).ok()? })
        });
        let moves =
            |it: &Taken| it.request.step.pair.iter().any(|(_, at)| builds.all[*at].can_move());
        let taken = taken.filter(|it| !moves(it));
        let (taken, next_number) = (taken.collect(), places.len());
        Ok((
            Steps {
                test,
                builds,
                options,
                folder,
                next_number,
                messages: HashSet::new(),
                _lock: lock,
            },
            taken,
        ))
    }

    pub async fn take(&mut self, request: Request, signals: &Signals) -> Result<Taken, StepError> {
        let place = self.folder.join(self.next_number.to_string());
        self.next_number += 1;
        let unwritable = |why| StepError::Keep(place.clone(), why);
        fs::create_dir_all(&place).map_err(unwritable)?;
        let mut child = self.command(&request, &place).spawn().map_err(StepError::Run)?;
        let messages = child.stderr.take().expect("stderr is piped");
        let (code, ()) = tokio::join!(wait(child, signals), relay(messages, &mut self.messages));
        let code = code?;
        let report = match store::read(&place) {
            Err(_) if code == Some(2) => return Err(StepError::Refused),
            report => report?,
        };
        let is_ours = request.step.pair.iter().all(|(_, build)| self.builds.all[*build].is_ours);
        if !is_ours && report.tests.iter().any(|test| test.teardown == Teardown::Incomplete) {
            return Err(StepError::Leftovers(place.join("report.html")));
        }
        let json = serde_json::to_vec(&request).expect("a request is plain data");
        fs::write(place.join(REQUEST_FILE), json).map_err(unwritable)?;
        Ok(Taken { request, report })
    }

    /// The next run of the same search starts afresh.
    pub fn discard(self) {
        _ = fs::remove_dir_all(&self.folder);
    }

    /// Our own options go in variables, so that no password of a side is on a command line.
    fn command(&self, Request { step, queries }: &Request, place: &Path) -> Command {
        let side = |build: usize| self.builds.all[build].side.clone();
        let mut own = vec![
            ("reference", side(step.pair.reference)),
            ("tested", side(step.pair.tested)),
            ("queries-to-run", queries.iter().join(",")),
            ("out", place.display().to_string()),
            ("history", "off".into()),
        ];
        if step.effort < Effort::Final {
            own.extend([("no-diagnose", "1".into()), ("profile-seconds", "0".into())]);
        }
        if step.effort == Effort::Quick {
            let budget =
                self.options.measuring.query_budget.unwrap_or(QUICK_BUDGET).min(QUICK_BUDGET);
            own.extend([
                ("no-confirm", "1".into()),
                ("query-budget", budget.as_secs_f64().to_string()),
            ]);
        }
        let flags = self.options.given.iter().filter(|it| it.layer == Layer::Flag);
        let flags = flags.filter(|flag| own.iter().all(|(name, _)| *name != flag.name));
        let mut command = Command::new(&self.test.command[0]);
        command.args(&self.test.command[1..]).args(flags.flat_map(RawOption::words));
        command.envs(own.iter().map(|(name, value)| (RawOption::variable(name), value)));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        command
    }
}

/// Prints a step's warnings, downloads and errors, unless an earlier step has said the same.
async fn relay(stderr: ChildStderr, said: &mut HashSet<String>) {
    let (mut lines, start) = (BufReader::new(stderr).split(b'\n'), Instant::now());
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        let is_news = match line.starts_with("[1/1] ") {
            true => start.elapsed() > SILENCE,
            false => said.insert(line.to_string()),
        };
        if is_news {
            _ = writeln!(io::stderr(), "{line}");
        }
    }
}

/// Passes each request to stop on to the step, and waits for its teardown.
async fn wait(mut child: Child, signals: &Signals) -> Result<Option<i32>, StepError> {
    let id = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let stop = || id.into_iter().for_each(|id| _ = kill_process(id, Signal::TERM));
    if signals.received().is_some() {
        stop();
    }
    for _ in 0..2 {
        tokio::select! {
            _ = child.wait() => break,
            _ = signals.next_request() => stop(),
        }
    }
    let status = child.wait().await.map_err(StepError::Run)?;
    signals.received().map_or(Ok(status.code()), |why| Err(StepError::Stopped(why)))
}

/// Steps are reused only for the same test, builds and options, and the same files behind them.
fn fingerprint(test: &Test, builds: &Builds, options: &Options) -> u64 {
    let mut hasher = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), test.plan.to_string(), &test.queries, builds.last)
        .hash(&mut hasher);
    let given = options.given.iter().filter(|it| !["out", "lock", "history"].contains(&&*it.name));
    let words = given.flat_map(|it| [&it.name].into_iter().chain(&it.values));
    let program = test.command[0].to_string_lossy().into_owned();
    for word in words.chain([&program]).chain(builds.all.iter().map(|build| &build.side)) {
        word.hash(&mut hasher);
        let path = Path::new(word.strip_prefix("embedded:").unwrap_or(word));
        let inside = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
        for file in inside.sorted().chain([path.to_owned()]).filter(|file| file.is_file()) {
            file.metadata().map(|it| (it.len(), it.modified().ok())).ok().hash(&mut hasher);
        }
    }
    hasher.finish()
}
