//! What to run, as plain data. Every way of declaring a test ends in a [`Plan`].

mod model;
mod sides;
pub mod sql;

pub use model::*;
pub use sides::{Role, Sides};
