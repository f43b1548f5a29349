//! What the end-to-end tests share.

mod sandbox;
mod user_crate;

pub use sandbox::{Ran, Sandbox, statuses};
pub use user_crate::{checkout, lock_versions, manifest, user_target};
