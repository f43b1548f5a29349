//! A ClickHouse to run on: embedded, a binary that we start, or a server over HTTP or TCP.

mod build_name;
pub mod builds;
mod call;
mod child;
mod config;
mod damage;
mod engine;
mod error;
mod handle;
pub(crate) mod http;
mod infile;
mod kill;
pub mod libraries;
#[cfg(feature = "native")]
mod native;
mod process;
mod protocol;
mod proxy;
mod replica;
mod session;
mod shell;
mod socket;
mod spec;
mod timing_settings;
#[cfg(feature = "tls")]
mod tls;
mod transport;
mod usage;
mod wake;

pub use call::{TSV_WITH_TYPES, Timing};
pub use config::SideConfig;
pub use damage::BrokenParts;
pub use engine::{chdb, serve_if_engine, use_engine_program};
pub use error::{QueryError, SideError, within};
pub use handle::Side;
pub(crate) use process::binary::{free_ports, xml_text};
pub use replica::Replicas;
pub use session::{Request, Session, SessionConfig};
pub use spec::SideSpec;
