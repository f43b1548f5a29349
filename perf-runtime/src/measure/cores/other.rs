//! Without Linux no process can be watched, so every query is measured `paired`.

use std::io;
use std::time::Duration;

use super::queues::ThreadTimes;
use crate::plan::Sides;

#[derive(Clone, Copy)]
pub enum Process {}

impl Process {
    pub fn find(_pid: u32) -> Option<Process> {
        None
    }

    pub fn cores(self) -> usize {
        match self {}
    }

    pub fn cpu_time(self) -> Duration {
        match self {}
    }

    pub fn thread_times(self) -> ThreadTimes {
        match self {}
    }

    pub fn has_work(self) -> bool {
        match self {}
    }

    pub fn forget_peak_memory(self) {
        match self {}
    }

    pub fn memory_given_back(self) -> u64 {
        match self {}
    }
}

pub enum SharedCore {}

impl SharedCore {
    pub fn pin(processes: Sides<Process>) -> io::Result<SharedCore> {
        match processes.tested {}
    }
}

pub fn free_memory() -> u64 {
    0
}
