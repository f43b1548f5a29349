//! The embedded engine: this very program, started again under another name, with libchdb loaded.
//! A wheel can be loaded only by Python, to which this program then hands each statement.

mod arguments;
mod body;
pub mod chdb;
mod client;
mod connection;
mod execute;
mod handling;
mod host;
mod inspect;
mod local;
mod one_session;
mod pool;
mod request;
mod response;
mod server;

use std::error::Error;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

pub(super) use self::inspect::peak_memory_in;
use crate::side::protocol::{Launch, Library};

const NAME: &str = "chperf-engine";
const LAUNCH_FILE: &str = "launch.json";
const PORT_FILE: &str = "port";

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

type AnyError = Box<dyn Error>;

/// The first call in every `main`: if this process was started as an embedded engine, or as its
/// `client` or `local`, this does that job and exits.
pub fn serve_if_engine() {
    let link = PathBuf::from(env::args_os().next().unwrap_or_default());
    if !link.ends_with(NAME) {
        if let Ok(program) = env::current_exe() {
            use_engine_program(program);
        }
        return;
    }
    match run_as_engine(link.parent().unwrap_or(&link)) {
        Ok(()) => chdb::exit(0),
        Err(why) => {
            eprintln!("{why}");
            chdb::exit(1)
        }
    }
}

/// Names a program that calls [`serve_if_engine`], for a process that does not own its `main`.
pub fn use_engine_program(program: impl Into<PathBuf>) {
    PROGRAM.get_or_init(|| program.into());
}

fn run_as_engine(home: &Path) -> Result<(), AnyError> {
    let launch: Launch = serde_json::from_slice(&fs::read(home.join(LAUNCH_FILE))?)?;
    let words = env::args_os().skip(1).map(|word| word.into_string());
    let words: Vec<_> = words.collect::<Result<_, _>>().or(Err("an argument is not UTF-8"))?;
    match words.split_first().map(|(tool, rest)| (tool.as_str(), rest)) {
        Some(("server", _)) => server::start(home, launch),
        Some((server::IN_FRONT_OF_PYTHON, _)) => server::serve(home, launch),
        Some(("client", words)) => client::run(&launch, arguments::parse(words)?),
        Some(("local", words)) => local::run(home, &launch, arguments::parse(words)?),
        _ => Err("this stand-in for clickhouse has only `client` and `local`".into()),
    }
}

/// Puts into a private folder a program that takes `server`, `client` or `local`.
pub(super) fn install(home: &Path, launch: &Launch) -> io::Result<PathBuf> {
    let program = PROGRAM.get().ok_or_else(|| {
        io::Error::other("this program's `main` is not perf-runtime's, so it cannot be an engine")
    })?;
    fs::write(home.join(LAUNCH_FILE), serde_json::to_vec(launch)?)?;
    fs::write(home.join(PORT_FILE), "")?;
    let link = home.join(NAME);
    match std::os::unix::fs::symlink(program, &link) {
        Err(why) if why.kind() != ErrorKind::AlreadyExists => Err(why),
        _ => Ok(link),
    }
}

/// The port of the engine in `home`, or `None` until it listens.
pub(super) fn port(home: &Path) -> Option<u16> {
    fs::read_to_string(home.join(PORT_FILE)).ok()?.strip_suffix('\n')?.parse().ok()
}

/// The engine's configuration file. Its memory worker, which wakes 20 times a second by default,
/// would be most of an idle engine's CPU time.
pub(super) fn config(library: &Library, extra: &str) -> String {
    // With that database under another name, `default` can be an ordinary one, which is saved.
    let renamed = match library.forgets_default_database {
        true => "<default_database>_local</default_database>",
        false => "",
    };
    format!(
        "<clickhouse>
{extra}
{renamed}
<memory_worker_period_ms>1000</memory_worker_period_ms>
<max_table_size_to_drop>0</max_table_size_to_drop>
</clickhouse>
"
    )
}
