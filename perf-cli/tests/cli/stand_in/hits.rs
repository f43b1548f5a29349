//! `--dataset hits`, and a test's own `dataset`.

use super::{ONCE, unmatched};
use crate::support::{Ran, Sandbox};

fn run(sandbox: &Sandbox, sql: &str, flags: &[&str]) -> Ran {
    sandbox.write("hits.sql", sql);
    sandbox.chperf(&[&["run", "hits.sql"], &ONCE[..], flags].concat())
}

fn has_rows(table: &str, rows: u32) -> String {
    format!("SELECT throwIf(count() != {rows}) FROM {table};\n")
}

#[test]
fn two_releases_generate_the_same_rows() {
    let sandbox = Sandbox::new();
    let sql = has_rows("hits_10m_single", 2000)
        + "SELECT sum(cityHash64(*)) FROM hits_10m_single;
           SELECT sum(cityHash64(*)) FROM test.hits;
           SELECT count() FROM test.hits WHERE URL = 'none';";
    let flags = ["--dataset=hits:2000", "--reference=embedded:24.8", "--compare-results"];
    run(&sandbox, &sql, &flags).expect_code(0).expect_text("hits ran on stand-in data");
    assert_eq!(unmatched(&sandbox), ["SELECT count() FROM test.hits WHERE URL = 'none'"]);
    assert!(sandbox.read("out/report.md").contains("stand-in data"));
}

#[test]
fn the_flag_beats_the_dataset_of_a_test() {
    let sandbox = Sandbox::new();
    let sql = |rows| format!("-- chperf: dataset hits:300\n{}", has_rows("test.hits", rows));
    let own = run(&sandbox, &sql(300), &["--reference=none"]).expect_code(0);
    assert!(!own.says("warning"), "{own}");
    run(&sandbox, &sql(500), &["--reference=none", "--dataset=hits:500"]).expect_code(0);
}

#[test]
fn a_real_table_of_the_same_name_is_left_as_it_is() {
    let sandbox = Sandbox::new();
    let (sql, on_data) = (has_rows("hits_100m_single", 7), ["--reference=none", "--data=data"]);
    sandbox.write(
        "load.sql",
        "CREATE TABLE hits_100m_single ENGINE = Log AS SELECT * FROM numbers(7)",
    );
    let with = |flag| [&on_data[..], &[flag]].concat();
    run(&sandbox, &sql, &with("--init=load.sql")).expect_code(0);
    run(&sandbox, &sql, &with("--dataset=hits:100")).expect_code(2);
    let own = format!("-- chperf: dataset hits:100\n{sql}");
    run(&sandbox, &own, &with("--allow-change-existing"))
        .expect_code(3)
        .expect_text("already exists");
    let real = run(&sandbox, &sql, &on_data).expect_code(0);
    assert!(!real.says("stand-in"), "{real}");
}
