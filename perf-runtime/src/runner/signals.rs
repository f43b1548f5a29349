//! Cuts a test short on a signal, at the end of its budget, or after a panic.

use std::ffi::c_int;
use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::select_all;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::abort::{Abort, error};
use crate::outcome::{Failure, FailureKind};

/// `timeout` and process supervisors signal a process and then its group: that is one request.
const SAME_REQUEST: Duration = Duration::from_secs(1);

/// The signals that ask a process to end, each with the reason that a stopped test gives.
const POLITE: [(c_int, &str); 8] = [
    (libc::SIGINT, "stopped by SIGINT"),
    (libc::SIGTERM, "stopped by SIGTERM"),
    (libc::SIGHUP, "stopped by SIGHUP"),
    (libc::SIGQUIT, "stopped by SIGQUIT"),
    (libc::SIGUSR1, "stopped by SIGUSR1"),
    (libc::SIGUSR2, "stopped by SIGUSR2"),
    (libc::SIGALRM, "stopped by SIGALRM"),
    (libc::SIGXCPU, "stopped by SIGXCPU"),
];
/// Only these cut a teardown short. A closing terminal and a CPU limit repeat theirs by themselves.
const INSISTENT: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT];

#[derive(Clone, Copy)]
struct Request {
    reason: &'static str,
    at: Instant,
    repeated: bool,
}

type Requests = watch::Sender<Option<Request>>;

/// While one of these lives, a polite signal asks for a stop instead of ending the process.
#[derive(Clone)]
pub struct Signals(watch::Receiver<Option<Request>>);

/// The time that one test may take.
#[derive(Clone, Copy)]
pub struct Budget {
    length: Duration,
    started: Instant,
}

impl Budget {
    pub fn starting_now(length: Duration) -> Budget {
        Budget { length, started: Instant::now() }
    }

    pub fn is_spent(self) -> bool {
        self.started.elapsed() >= self.length
    }

    pub fn remaining(self) -> Duration {
        self.length.saturating_sub(self.started.elapsed())
    }

    pub fn failure(self) -> Failure {
        let message = format!("the test was stopped at the end of its budget of {:?}", self.length);
        Failure { exit_status: Some(124), ..Failure::new(FailureKind::Timeout, None, message) }
    }
}

impl Signals {
    pub fn watch() -> Signals {
        static REQUESTS: LazyLock<Requests> = LazyLock::new(listen);
        Signals(REQUESTS.subscribe())
    }

    pub fn received(&self) -> Option<&'static str> {
        self.0.borrow().map(|request| request.reason)
    }

    /// Returns a future that ends at the next request to stop, with its reason.
    pub fn next_request(&self) -> impl Future<Output = &'static str> {
        let is_stopping = self.received().is_some();
        self.request(move |request| request.repeated || !is_stopping)
    }

    /// Runs `work` until it ends, panics or is asked to stop.
    pub async fn supervise<T>(
        &self,
        work: impl Future<Output = Result<T, Abort>>,
        budget: Option<Budget>,
    ) -> Result<T, Abort> {
        tokio::select! {
            biased;
            failure = self.stop_requested(budget) => Err(failure.into()),
            ended = catch_panic(work) => ended?,
        }
    }

    /// Runs `work`, which cleans up, until `grace` after a request to stop or until a second one.
    pub async fn supervise_teardown(
        &self,
        work: impl Future<Output = ()>,
        budget: Budget,
        grace: Duration,
    ) -> Result<(), Failure> {
        let overdue = async {
            self.stop_requested(Some(budget)).await;
            sleep(grace).await;
        };
        let when = tokio::select! {
            ended = catch_panic(work) => return ended,
            () = overdue => format!("{grace:?} after it was asked to stop"),
            _ = self.request(|request| request.repeated) => "by a second signal".to_owned(),
        };
        let message = format!("the test was killed {when}, before its teardown had finished");
        Err(Failure { exit_status: Some(137), ..Failure::new(FailureKind::Timeout, None, message) })
    }

    async fn stop_requested(&self, budget: Option<Budget>) -> Failure {
        let spent = async {
            let Some(budget) = budget else { return pending().await };
            sleep(budget.length.saturating_sub(budget.started.elapsed())).await;
            budget.failure()
        };
        tokio::select! {
            reason = self.request(|_| true) => error(None, reason),
            failure = spent => failure,
        }
    }

    async fn request(&self, counts: impl Fn(Request) -> bool) -> &'static str {
        let mut requests = self.0.clone();
        let request = requests.wait_for(|request| request.is_some_and(&counts)).await;
        request.ok().and_then(|request| *request).expect("the sender is a static").reason
    }
}

async fn catch_panic<T>(work: impl Future<Output = T>) -> Result<T, Failure> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        error(None, format!("chperf panicked: {text}"))
    })
}

/// Listens on a thread of its own, so that a signal is seen between tests too.
fn listen() -> Requests {
    let requests = Requests::new(None);
    let sender = requests.clone();
    let (listening, wait) = mpsc::channel();
    let forward = async move {
        let mut streams = Vec::new();
        for (number, reason) in POLITE.into_iter().filter(|(number, _)| is_ours(*number)) {
            streams.push((signal(SignalKind::from_raw(number))?, number, reason));
        }
        _ = listening.send(());
        loop {
            let arrivals = streams.iter_mut().map(|(stream, ..)| Box::pin(stream.recv()));
            let (Some(()), at, _) = select_all(arrivals).await else {
                return std::io::Result::Ok(());
            };
            let (_, number, reason) = streams[at];
            let first = *sender.borrow();
            if first.is_some_and(|first| first.at.elapsed() < SAME_REQUEST) {
                continue;
            }
            // A handler cannot be removed again, so with no runner left, act as the default would.
            if sender.receiver_count() == 0 {
                std::process::exit(128 + number);
            }
            if first.is_some() && !INSISTENT.contains(&number) {
                continue;
            }
            let request = Request { reason, at: Instant::now(), repeated: first.is_some() };
            sender.send_replace(Some(request));
        }
    };
    std::thread::spawn(|| {
        tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(forward)
    });
    // If the thread could not listen, signals keep their default effect.
    _ = wait.recv();
    requests
}

/// Whether to handle the signal. One that is ignored, as under `nohup`, or that the program handles
/// itself, is left so. SIGINT is not, since a script ignores it for each job in the background.
#[allow(unsafe_code)]
fn is_ours(number: c_int) -> bool {
    // SAFETY: All zeros are a valid `sigaction`, and without a new action the call only fills it.
    let handler = unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut current);
        current.sa_sigaction
    };
    handler == libc::SIG_DFL || [libc::SIGINT, libc::SIGTERM].contains(&number)
}
