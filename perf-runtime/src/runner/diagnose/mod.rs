//! Finds the settings behind a regression, and writes the SQL that reproduces it.
//!
//! `test_run::diagnosis` is the stage that calls these, and takes the measurements.

pub mod candidates;
pub mod reproducer;
pub mod search;
pub mod symptoms;
