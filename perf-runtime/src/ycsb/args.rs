//! YCSB's command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::harness::pair;
use crate::workload::{PropertySet, Result};

/// YCSB writes these with one dash.
const LONG_FLAGS: [&str; 3] = ["-threads", "-target", "-db"];

const EXAMPLES: &str = "\
YCSB's spellings -threads, -target and -db work too.

Examples:
  chperf ycsb load -P workloada --data ycsb-data
  chperf ycsb run -P workloada --data ycsb-data -threads 8 -target 200 -s
  chperf ycsb load -P workloada -p recordcount=1000000 --tested http://localhost:8123";

/// Loads or runs a YCSB workload on one ClickHouse
#[derive(Parser)]
#[command(name = "chperf ycsb", max_term_width = 100, after_help = EXAMPLES)]
#[command(args_override_self = true, no_binary_name = true)]
pub struct Args {
    pub step: Step,
    /// The same as --db
    #[arg(value_name = "DB", conflicts_with = "db")]
    binding: Option<String>,
    /// A workload file; repeatable, and a later file overrides an earlier one
    #[arg(short = 'P', value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A property, which overrides every file; repeatable
    #[arg(short = 'p', value_name = "NAME=VALUE", value_parser = pair)]
    properties: Vec<(String, String)>,
    /// The number of workers (the property threadcount)
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    threads: Option<String>,
    /// Operations per second over all workers (the property target)
    #[arg(long, value_name = "OPS", allow_negative_numbers = true)]
    target: Option<String>,
    /// The binding that stores the records (the property db) [default: clickhouse]
    #[arg(long, value_name = "NAME")]
    db: Option<String>,
    /// Print status lines on stderr
    #[arg(short = 's')]
    pub status: bool,
    /// Begin each status line with this
    #[arg(short = 'l', value_name = "LABEL")]
    pub label: Option<String>,
    /// The ClickHouse to run on: embedded[:VERSION], a clickhouse binary, http[s]://… or tcp[s]://…
    #[arg(long, value_name = "SIDE", env = "PERF_TESTED", hide_env_values = true)]
    #[arg(default_value = "embedded")]
    pub tested: String,
    /// A ClickHouse setting for every session; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    pub tested_set: Vec<(String, String)>,
    /// Where an engine that chperf starts keeps its data, from load to run
    #[arg(long, value_name = "DIR", env = "PERF_DATA")]
    pub data: Option<PathBuf>,
    /// Use a table that chperf did not make
    #[arg(long)]
    pub allow_change_existing: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Step {
    /// Create the table if it is absent, and insert the records
    Load,
    /// Do the transactions
    Run,
}

impl Args {
    pub fn from_words(words: impl Iterator<Item = OsString>) -> clap::error::Result<Args> {
        Args::try_parse_from(words.map(|word| match word.to_str() {
            Some(flag) if LONG_FLAGS.contains(&flag) => format!("-{flag}").into(),
            _ => word,
        }))
    }

    pub fn properties(&self) -> Result<PropertySet> {
        let mut properties = PropertySet::default();
        for file in &self.files {
            properties.read_file(file)?;
        }
        for (name, value) in &self.properties {
            properties.set(name, value, "-p");
        }
        for (flag, name, value) in [
            ("-threads", "threadcount", self.threads.as_ref()),
            ("-target", "target", self.target.as_ref()),
            ("-db", "db", self.db.as_ref().or(self.binding.as_ref())),
        ] {
            value.inspect(|value| properties.set(name, value, flag));
        }
        Ok(properties)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_beats_a_property_which_beats_every_file() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] =
            [("first", "a=1\nb=1\nc=1"), ("second", "b=2\nc=2")].map(|(name, text)| {
                std::fs::write(folder.path().join(name), text).unwrap();
                folder.path().join(name).display().to_string()
            });
        let words = [
            "run",
            "-threads",
            "4",
            "-p",
            "threadcount=2",
            "-p",
            "c=x=3",
            "-P",
            &first,
            "-P",
            &second,
        ];
        let args = Args::from_words(words.into_iter().map(OsString::from)).unwrap();
        let properties = args.properties().unwrap();
        let given: Vec<_> = properties.iter().collect();
        assert_eq!(given, [("a", "1"), ("b", "2"), ("c", "x=3"), ("threadcount", "4")]);
    }
}
