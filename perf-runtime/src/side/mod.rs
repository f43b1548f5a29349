//! A ClickHouse to run on: embedded, a binary that we start, or a server over HTTP or TCP.

mod call;
mod engine;
mod error;
mod handle;
mod http;
mod kill;
pub mod libraries;
#[cfg(feature = "native")]
mod native;
mod process;
mod protocol;
mod session;
mod shell;
mod spec;
mod statement;
mod timing_settings;
#[cfg(feature = "tls")]
pub(crate) mod tls;
mod transport;
mod usage;

pub use call::TSV_WITH_TYPES;
pub use call::Timing;
pub use engine::{chdb, serve_if_engine, use_engine_program};
pub use error::{QueryError, SideError};
pub use handle::{Side, SideConfig};
pub use session::{Request, Session, SessionConfig};
pub use spec::SideSpec;
