//! What to run, as plain data. Every way of declaring a test ends in a [`Plan`].

mod dataset;
pub mod expand;
mod json;
mod model;
mod problem;
mod sides;

pub use dataset::Dataset;
pub use model::*;
pub use problem::{Problem, Problems};
pub use sides::{Role, Sides};
