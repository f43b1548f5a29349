//! What the scheduler knows of an engine that we started, and pinning it. Only Linux has either.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod other;
mod queues;

#[cfg(target_os = "linux")]
pub use linux::{Process, SharedCore, free_memory};
#[cfg(not(target_os = "linux"))]
pub use other::{Process, SharedCore, free_memory};
pub use queues::queued;
