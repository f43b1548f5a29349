//! A ClickHouse to run on: embedded, a binary that we start, or a server over HTTP or TCP.

mod engine;
mod error;
mod handle;
mod http;
mod kill;
pub mod libraries;
mod native;
mod process;
mod session;
mod shell;
mod spec;
mod statement;
#[cfg(feature = "tls")]
pub(crate) mod tls;
mod transport;
mod usage;

pub use engine::{chdb, serve_if_engine, use_engine_program};
pub use error::{QueryError, SideError};
pub use handle::{Side, SideConfig};
pub use session::{Request, Session, SessionConfig, Timing};
pub use spec::SideSpec;
