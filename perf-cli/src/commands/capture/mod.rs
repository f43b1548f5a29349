//! Makes a test of a production workload.

#![allow(dead_code)]

pub mod analysis;
pub mod stand_in;
