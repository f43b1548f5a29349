//! What to run, as plain data. Every way of declaring a test ends in a [`Plan`].

mod dataset;
pub mod expand;
mod from_json;
mod json;
mod model;
pub mod pairing;
mod problem;
mod sides;

pub use dataset::Dataset;
pub use model::*;
pub use problem::{Problem, Problems};
pub use sides::{Role, Sides};
