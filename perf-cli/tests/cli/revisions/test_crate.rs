//! `cargo test` on two revisions of a test crate.

use super::{CREATE, FILL, GOOD_KEY, QUERY, Repository};
use crate::support::{Ran, lock_versions, manifest};

fn source(key: &str, more: &str) -> String {
    let create = CREATE.replace("KEY", key);
    format!(
        "use perf_runtime::prelude::*;
         perf_runtime::main!();

         #[perf_test]
         fn shop(t: &mut Test) {{
             t.create(sql!({create:?}));
             t.fill(sql!({FILL:?}));
             t.query(sql!({QUERY:?}));
             {more}
         }}"
    )
}

#[test]
fn a_broken_sorting_key_is_red_and_a_new_query_is_green() {
    let app = Repository::new();
    app.write("Cargo.toml", "[workspace]\nmembers = ['perf']\nresolver = '3'");
    app.write("perf/Cargo.toml", manifest("revised", ""));
    app.write("perf/src/lib.rs", source(GOOD_KEY, ""));
    app.write(".gitignore", "Cargo.lock");
    lock_versions(&app.0.path("app"));
    app.commit();
    let test = |options: &[&str]| {
        let mut cargo = app.prepare(app.0.cargo(app.0.root(), &["test", "--lib"]));
        Ran::of(cargo.args(["--", "--reference-rev=HEAD~1"]).args(options))
    };

    app.write("perf/src/lib.rs", source("id", ""));
    app.commit();
    let ran = test(&[]).expect_code(101);
    let second_build = ran.stderr.split_once("Running").unwrap().1;
    assert!(!second_build.contains("Compiling perf-runtime"), "{ran}");
    app.expect_a_broken_key(ran);
    // The revision's build has not taken the place of today's.
    test(&["--print-plan"])
        .expect_code(0)
        .expect_text(r#"ORDER BY id","INSERT"#)
        .expect_text("reference_setup");

    app.write("perf/src/lib.rs", source("id", r#"t.query(sql!("SELECT count() FROM events"));"#));
    app.commit();
    let ran = test(&["--max-runs=2"]).expect_code(0).expect_text("1 new");
    assert!(!ran.says("the sides differ"), "{ran}");
    assert_eq!(app.new_queries(), [false, true]);
    assert_eq!(app.git(&["status", "--porcelain"]), "");

    app.write("perf/src/lib.rs", "");
    app.commit();
    app.write("perf/src/lib.rs", source("id", ""));
    app.commit();
    test(&["--print-plan"]).expect_code(0).expect_text(r#""new":true"#);
}
