//! Cuts a test short on a signal, at the end of its budget, or after a panic.

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::abort::{Abort, error};
use crate::outcome::{Failure, FailureKind};

/// `timeout` and process supervisors signal a process and then its group: that is one request.
const SAME_REQUEST: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
struct Request {
    reason: &'static str,
    at: Instant,
    repeated: bool,
}

type Requests = watch::Sender<Option<Request>>;

/// While one of these lives, SIGINT and SIGTERM ask for a stop instead of ending the process.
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
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        _ = listening.send(());
        loop {
            let (reason, number) = tokio::select! {
                Some(()) = interrupt.recv() => ("stopped by SIGINT", libc::SIGINT),
                Some(()) = terminate.recv() => ("stopped by SIGTERM", libc::SIGTERM),
                else => return std::io::Result::Ok(()),
            };
            let first = *sender.borrow();
            if first.is_some_and(|first| first.at.elapsed() < SAME_REQUEST) {
                continue;
            }
            // A handler cannot be removed again, so with no runner left, act as the default would.
            if sender.receiver_count() == 0 {
                std::process::exit(128 + number);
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
