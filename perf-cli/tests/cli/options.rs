//! Flags, variables and `perf.toml`, and the page that describes them.

use std::collections::BTreeSet;
use std::fs;

use clap::Args;
use perf_runtime::internal::harness::Flags;

use crate::support::{Ran, Sandbox, checkout};

#[test]
fn the_manual_has_a_row_for_every_option_and_for_nothing_else() {
    let page = fs::read_to_string(checkout().join("docs/options.md")).unwrap();
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `--")?.split(" | ").next());
    let words = rows.flat_map(|cell| cell.split("`--"));
    let documented: BTreeSet<_> = words.filter_map(|word| word.split([' ', '`']).next()).collect();
    let command = Flags::augment_args(clap::Command::new("options"));
    let options: BTreeSet<_> = command.get_arguments().filter_map(clap::Arg::get_long).collect();
    assert_eq!(documented, options);
}

#[test]
fn the_nearest_file_is_read_as_people_save_it_and_yields_to_variables_and_flags() {
    let sandbox = Sandbox::new();
    for name in ["a", "b", "c"] {
        sandbox.write(&format!("suite/{name}.sql"), format!("SELECT '{name}'"));
    }
    sandbox.write("Cargo.lock", "");
    sandbox
        .write("perf.toml", "\u{feff}# Für Windows\r\nbatch = \"1/3\"\r\nprint_queries = true\r\n");
    let queries = |variable: &str, flags: &[&str]| {
        let mut plan = sandbox.command(&["plan", "."]);
        plan.current_dir(sandbox.path("suite")).env("PERF_BATCH", variable).args(flags);
        Ran::of(plan.env("PERF_CONFIG", "another program's")).expect_code(0).stdout
    };
    assert_eq!(queries("", &[]), "SELECT 'a'\n");
    assert_eq!(queries("2/3", &[]), "SELECT 'b'\n");
    assert_eq!(queries("2/3", &["--batch", "3/3"]), "SELECT 'c'\n");
    assert_eq!(queries("2/3", &["--batch="]).lines().count(), 3);
}

#[test]
fn a_threshold_like_a_fraction_and_a_parameter_that_nothing_uses_are_pointed_out() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SET param_user = 1; SELECT {user:UInt8}");
    let run = |threshold, parameter| {
        let options = ["--max-runs=0", "--reference=none", threshold, parameter];
        Ran::of(sandbox.command(&["run", "q.sql"]).args(options))
    };
    run("--threshold=0.05", "--param=usr=2")
        .expect_text("--threshold: 0.05 means 0.05%")
        .expect_text("--param usr: no statement of this run has `{usr:Type}`");
    let meant = run("--threshold=0.05%", "--param=user=2");
    assert!(!meant.says("means") && !meant.says("no statement"), "{meant}");
}

#[test]
fn no_password_reaches_the_output_or_a_report() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT 1");
    // A server that hangs up on everyone.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://me:hunter2@{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let misspelt = url.replace("http", "htp");
    for (args, code) in [
        (&["run", "--help"][..], 0),
        (&["run", "q.sql", "--tested", &misspelt], 2),
        (&["run", "q.sql", "--method", &url], 2),
        (&["run", &url], 2),
        (&[&url], 2),
        (&["init", "new", "--from-query-log", "me:hunter2@localhost"], 2),
        (&["run", "q.sql", "--tested", &url], 3),
    ] {
        let mut command = sandbox.command(args);
        command.env("PERF_REFERENCE", &url).env("PERF_PASSWORD", "hunter2");
        let ran = Ran::of(&mut command).expect_code(code);
        assert!(!ran.says("hunter2"), "{ran}");
    }
    for name in ["report.json", "report.html", "report.md", "junit.xml"] {
        assert!(!sandbox.read(&format!("out/{name}")).contains("hunter2"), "{name}");
    }
}
