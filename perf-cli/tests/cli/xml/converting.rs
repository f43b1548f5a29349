//! What `xml-import` writes, and what it leaves alone.

use std::fs;
use std::path::PathBuf;

use super::{import, tree};
use crate::support::{Sandbox, checkout, lock_versions, manifest, user_target};

fn query(sandbox: &Sandbox, name: &str, sql: &str) -> PathBuf {
    sandbox.write(name, format!("<test><query>{sql}</query></test>"))
}

#[test]
fn the_manuals_example_is_what_the_converter_writes() {
    let manual = fs::read_to_string(checkout().join("docs/from-xml.md")).unwrap();
    let block = |fence| manual.split(fence).nth(1).unwrap().split("```").next().unwrap();
    let sandbox = Sandbox::new();
    let file = sandbox.write("range_filter.xml", block("```xml\n"));
    let ran = import(&[file], &sandbox.path("perf"), &[]).expect_code(0);
    assert_eq!(ran.stderr, "");
    assert_eq!(sandbox.read("perf/src/range_filter.rs"), block("```rust\n"));
}

#[test]
fn a_file_is_replaced_only_with_force() {
    let sandbox = Sandbox::new();
    let (a, out) = (query(&sandbox, "a.xml", "SELECT 1"), sandbox.path("perf"));
    import(std::slice::from_ref(&a), &out, &[]).expect_code(0);
    import(std::slice::from_ref(&a), &out, &[]).expect_code(0);

    let converted = sandbox.read("perf/src/a.rs");
    sandbox.write("perf/src/a.rs", format!("{converted}// Mine.\n"));
    let before = tree(&out);
    let both = [query(&sandbox, "0.xml", "SELECT 2"), a];
    import(&both, &out, &[]).expect_code(2).expect_text("a.rs exists").expect_text("--force");
    assert_eq!(tree(&out), before);

    import(&both, &out, &["--force"]).expect_code(0);
    assert_eq!(sandbox.read("perf/src/a.rs"), converted);
    assert!(sandbox.read("perf/src/lib.rs").contains("mod a;\nmod test_0;\n"));
}

#[test]
fn a_later_test_with_a_like_name_gets_a_module_of_its_own() {
    let sandbox = Sandbox::new();
    for (name, sql) in [("1/Sum.xml", "SELECT 1"), ("2/sum.xml", "SELECT 2")] {
        import(&[query(&sandbox, name, sql)], &sandbox.path("perf"), &["--force"]).expect_code(0);
    }
    assert!(sandbox.read("perf/src/sum.rs").contains("SELECT 1"));
    assert!(sandbox.read("perf/src/sum_2.rs").contains(r#"#[perf_test(name = "sum")]"#));
}

#[test]
fn an_existing_crate_gains_modules_in_its_own_style_and_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox.write("perf/Cargo.toml", manifest("mine", ""));
    sandbox.write("perf/rustfmt.toml", "hard_tabs = true\n");
    sandbox.write("perf/src/lib.rs", "mod own;\n\nperf_runtime::main!();\n");
    let mut expected = tree(&sandbox.path("perf"));
    import(&[query(&sandbox, "new.xml", "SELECT 1")], &sandbox.path("perf"), &[]).expect_code(0);

    let mut found = tree(&sandbox.path("perf"));
    assert!(found.remove(&PathBuf::from("src/new.rs")).unwrap().contains("\n\tt.query("));
    expected.insert("src/lib.rs".into(), "mod new;\nmod own;\n\nperf_runtime::main!();\n".into());
    assert_eq!(found, expected);
}

#[test]
fn a_crate_that_is_not_for_tests_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("app/Cargo.toml", "[package]\nname = \"app\"\n");
    sandbox.write("app/src/lib.rs", "pub fn f() {}\n");
    let before = tree(&sandbox.path("app"));
    let ran = import(&[query(&sandbox, "a.xml", "SELECT 1")], &sandbox.path("app"), &["--force"]);
    ran.expect_code(2).expect_text("not the root of a test crate");
    assert_eq!(tree(&sandbox.path("app")), before);
}

#[test]
fn a_write_that_fails_half_way_is_undone() {
    let sandbox = Sandbox::new();
    let out = sandbox.path("perf");
    import(&[query(&sandbox, "a.xml", "SELECT 1")], &out, &[]).expect_code(0);
    sandbox.write("perf/src/b", "in the way of the folder for q.sql");
    let before = tree(&out);

    sandbox.write("q.sql", "SELECT 1");
    let b = sandbox.write("b.xml", "<test><query file='q.sql'/></test>");
    let ran = import(&[query(&sandbox, "a.xml", "SELECT 2"), b], &out, &["--force"]);
    ran.expect_code(2).expect_text("cannot write");
    assert_eq!(tree(&out), before);
}

#[test]
fn the_runtime_is_ours_unless_another_is_named() {
    let sandbox = Sandbox::new();
    let files = [query(&sandbox, "a.xml", "SELECT 1")];
    import(&files, &sandbox.path("ours"), &[]).expect_code(0);
    let (path, lean) = (checkout().join("perf-runtime"), "default-features = false, features = []");
    let ours = format!("perf-runtime = {{ path = {path:?}, {lean} }}");
    assert!(sandbox.read("ours/Cargo.toml").contains(&ours));

    import(&files, &sandbox.path("git"), &["--runtime", "file:///a/chperf"]).expect_code(0);
    let git = format!(r#"{{ git = "file:///a/chperf", {lean} }}"#);
    assert!(sandbox.read("git/Cargo.toml").contains(&git));

    let ran = import(&files, &sandbox.path("none"), &["--runtime", "absent"]);
    ran.expect_code(2).expect_text("perf-runtime is not there");
}

#[test]
fn a_crate_takes_s3_with_its_first_test_that_needs_it() {
    let sandbox = Sandbox::new();
    let s3 = [query(&sandbox, "s3.xml", "SELECT * FROM s3(perf_s3, filename = 'a')")];
    import(&[query(&sandbox, "a.xml", "SELECT 1")], &sandbox.path("later"), &[]).expect_code(0);
    let before = sandbox.read("later/Cargo.toml");
    import(&s3, &sandbox.path("later"), &[]).expect_code(0);
    let with_s3 = r#"features = ["s3"] }"#;
    assert!(!before.contains(with_s3));
    assert_eq!(sandbox.read("later/Cargo.toml"), before.replace("features = [] }", with_s3));

    import(&s3, &sandbox.path("at-once"), &[]).expect_code(0);
    assert!(sandbox.read("at-once/Cargo.toml").contains(with_s3));
}

#[test]
fn check_compares_plans_and_not_text() {
    let sandbox = Sandbox::new();
    let [a, _, _] = ["a", "b", "c"].map(|it| query(&sandbox, &format!("xml/{it}.xml"), "SELECT 1"));
    let (xml, out) = ([sandbox.path("xml")], sandbox.path("checked"));
    import(&xml, &out, &["--check"]).expect_code(2).expect_text("there is no crate");
    import(&xml, &out, &[]).expect_code(0);
    import(&xml, &out, &["--check"]).expect_code(0).expect_text("equals the XML: 3 tests");
    assert!(!out.join("Cargo.lock").exists(), "an untouched crate needs no build");

    lock_versions(&out);
    let config = format!("build.target-dir = {:?}\nprofile.dev.debug = false\n", user_target());
    sandbox.write(".cargo/config.toml", config);
    let edit = |name: &str, from, to| sandbox.write(name, sandbox.read(name).replace(from, to));
    edit("checked/src/a.rs", r#""SELECT 1""#, r#""SELECT {}", 1"#);
    edit("xml/b.xml", "SELECT 1", "SELECT 2");
    edit("checked/src/lib.rs", "mod c;", "");
    import(&[a], &out, &["--check"]).expect_code(0);
    import(&xml, &out, &["--check"])
        .expect_code(1)
        .expect_text("b.xml: queries[0].sql[0] differs\n  XML:  \"SELECT 2\"\n  Rust: \"SELECT 1\"")
        .expect_text("c.xml: the crate has no test `c`")
        .expect_text("in 2 of 3 tests");
}
