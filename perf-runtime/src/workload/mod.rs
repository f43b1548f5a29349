//! YCSB-style workloads.
