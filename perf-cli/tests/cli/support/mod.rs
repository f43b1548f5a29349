//! What the end-to-end tests share.

mod browser;
mod sandbox;
mod server;
mod user_crate;

pub use browser::Browser;
pub use sandbox::{Ran, Sandbox, assert_keeps, statuses};
pub use server::Server;
pub use user_crate::{checkout, lock_versions, manifest, user_target};
