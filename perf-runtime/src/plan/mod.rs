//! What to run, as plain data. Every way of declaring a test ends in a [`Plan`].

pub mod expand;
mod json;
mod model;
mod problem;
pub mod properties_file;
pub mod query_file;
pub mod session_change;
pub mod settings_file;
mod sides;
pub mod sql;
pub mod sql_file;
pub mod text;
mod validate;

pub use model::*;
pub use problem::{Problem, Problems};
pub use sides::{Role, Sides};
