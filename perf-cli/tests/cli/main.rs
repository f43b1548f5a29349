//! End-to-end tests of the real `chperf` binary, a module a topic.

mod manners;
mod sql_files;
pub mod support;
