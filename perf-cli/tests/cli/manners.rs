//! What any command line is expected to do.

use crate::support::{Ran, Sandbox};

#[test]
fn completions_know_the_options_and_their_values() {
    for shell in ["bash", "zsh", "fish"] {
        let ran = Sandbox::new().chperf(&["completions", shell]).expect_code(0);
        ran.expect_text("tested-set").expect_text("before-each-query");
    }
}

#[test]
fn help_gives_examples() {
    for args in [&["--help"][..], &["run", "--help"], &["plan", "-h"]] {
        Sandbox::new().chperf(args).expect_code(0).expect_text("Examples:\n  chperf ");
    }
}

#[test]
fn the_short_help_has_a_dozen_options_and_the_long_one_has_all() {
    let options = |flag| {
        let help = Sandbox::new().chperf(&["run", flag]).expect_code(0).stdout;
        let names =
            help.lines().filter_map(|line| line.strip_prefix("      --")?.split(['[', ' ']).next());
        Vec::from_iter(names.map(str::to_owned))
    };
    let (short, long) = (options("-h"), options("--help"));
    assert!(short.len() <= 12 && short.contains(&"threshold".to_owned()), "{short:?}");
    assert!(long.len() > 60 && short.iter().all(|name| long.contains(name)), "{long:?}");
}

#[test]
fn a_mistyped_flag_or_key_gets_a_suggestion() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT 1");
    sandbox.chperf(&["run", "q.sql", "--treshold=3"]).expect_code(2).expect_text("'--threshold'");
    sandbox.write("perf.toml", "\ntreshold = 3");
    let ran = sandbox.chperf(&["run", "q.sql"]).expect_code(2);
    ran.expect_text("perf.toml:2: treshold: no such option; did you mean `threshold`?");
}

#[test]
fn a_log_gets_no_colour_and_no_progress_bar() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT 1");
    let has_escapes = |variables: &[&str]| {
        let mut run = sandbox.command(&["run", "q.sql", "--max-runs", "0"]);
        run.env_remove("NO_COLOR").envs(variables.iter().map(|name| (name, "1")));
        let ran = Ran::of(&mut run).expect_code(0);
        ran.says("\x1b") || ran.says("\r")
    };
    assert!(!has_escapes(&[]));
    assert!(has_escapes(&["CLICOLOR_FORCE"]));
    assert!(!has_escapes(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_terminal_gets_progress() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT sleep(0.3); SELECT 2");
    let mut script = sandbox.program("script");
    script.args(["-qec", r#"stty cols 80 rows 24; "$CHPERF" run q.sql --max-runs 0"#, "screen"]);
    script.env("CHPERF", env!("CARGO_BIN_EXE_chperf")).env("TERM", "xterm");
    Ran::of(&mut script)
        .expect_code(0)
        .expect_text("[1/1] q: query 0 (1 of 2)")
        .expect_text("#0 SELECT sleep(0.3)  unsure")
        .expect_text("query 1 (2 of 2), about ");
}
