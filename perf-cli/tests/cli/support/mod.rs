//! What the end-to-end tests share.

mod sandbox;

pub use sandbox::{Ran, Sandbox};
