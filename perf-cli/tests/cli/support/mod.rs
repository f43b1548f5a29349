//! What the end-to-end tests share.

mod browser;
// This is a program of its own. As a module too, it is formatted and linted.
pub mod listener;
mod sandbox;
mod server;
mod site;
mod user_crate;

pub use browser::Browser;
pub use sandbox::{Ran, Sandbox, assert_keeps, statuses};
pub use server::{Protocol, Server, Version};
pub use site::{Site, Visit};
pub use user_crate::{checkout, lock_versions, manifest, user_target};
