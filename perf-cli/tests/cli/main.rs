//! End-to-end tests of the real `chperf` binary, a module a topic.

mod manners;
pub mod support;
