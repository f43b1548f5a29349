//! Workloads written in code and workloads inside tests, end to end.
//!
//! Both need a program of the user's own. To save building one, this program plays that part when
//! it is started again with [`PART`] set.

mod contract;
mod in_tests;
mod suite;
#[path = "../cli/support/mod.rs"]
pub mod support;

use std::env;
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Trial};
use support::Sandbox;

const PART: &str = "CHPERF_TEST_PART";

macro_rules! trials {
    ($($module:ident :: $test:ident),* $(,)?) => {
        [$(Trial::test(concat!(stringify!($module), "::", stringify!($test)), || {
            $module::$test();
            Ok(())
        })),*]
    };
}

fn main() -> ExitCode {
    match env::var(PART).as_deref() {
        Ok("ycsb") => return perf_runtime::ycsb_main(),
        Ok("suite") => return suite::main(),
        _ => perf_runtime::internal::side::serve_if_engine(),
    }
    let embedded = trials![
        contract::holds_for_a_replacing_insert,
        contract::holds_for_a_lightweight_update,
        contract::holds_for_rocksdb,
        in_tests::a_worse_schema_is_slower_in_every_report,
        in_tests::both_sides_get_the_same_operations_in_alternating_slices,
        in_tests::a_load_runs_each_sides_text_and_leaves_other_kinds_of_query_alone,
        in_tests::a_workload_runs_sql_on_the_tests_tables,
        in_tests::a_workload_writes_only_to_tables_that_the_checks_have_seen,
        in_tests::a_failed_call_is_red_on_its_side,
        in_tests::a_bad_property_is_refused_before_an_engine_starts,
    ];
    // These need Debian's clickhouse-server.
    let on_a_server = trials![
        contract::holds_on_a_server,
        in_tests::a_users_table_of_the_same_name_is_left_alone,
        in_tests::what_is_not_allowed_on_a_server_is_refused,
        in_tests::an_interrupt_leaves_no_table,
    ];
    let on_a_server = on_a_server.map(|trial| trial.with_ignored_flag(true));
    let trials = embedded.into_iter().chain(on_a_server).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// This program, playing `part`.
fn program(sandbox: &Sandbox, part: &str, words: &str) -> Command {
    let mut command = sandbox.program(env::current_exe().unwrap());
    command.env(PART, part).args(words.split_whitespace());
    command
}
