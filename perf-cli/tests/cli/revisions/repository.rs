//! What `--reference-rev` needs of a repository, and that it leaves it alone.

use super::Repository;
use crate::support::Ran;

const PLAN: &str = "plan q.sql --reference-rev";

fn with_two_commits() -> Repository {
    let app = Repository::new();
    for number in 1..=2 {
        app.write("q.sql", format!("-- chperf: name q\nSELECT {number}"));
        app.commit();
    }
    app
}

#[test]
fn no_file_of_the_working_tree_or_of_git_changes_and_none_is_left_behind() {
    let app = with_two_commits();
    app.git(&["config", "core.splitIndex", "true"]);
    app.write("q.sql", "-- chperf: name q\nSELECT 3");
    app.git(&["add", "q.sql"]);
    app.write("q.sql", "-- chperf: name q\nSELECT 4");
    app.0.write("tmp/kept", "");
    let files = || {
        let mut find = app.0.program("find");
        find.args(["app", "tmp", "-type", "f", "-exec", "cksum", "{}", "+"]);
        Ran::of(&mut find).expect_code(0).stdout
    };
    let before = files();
    // It starts outside the repository, which is found from the test's file.
    let mut plan = app.0.command(&["plan", "app/q.sql", "--reference-rev", "HEAD~1"]);
    let ran = Ran::of(plan.env("TMPDIR", app.0.path("tmp"))).expect_code(0);
    ran.expect_text(r#""reference_sql":["SELECT 1"],"sql":["SELECT 4"]"#);
    assert_eq!(files(), before);
}

#[test]
fn a_shallow_clone_is_told_a_fix_that_works() {
    let (origin, app) = (with_two_commits(), Repository::new());
    origin.git(&["switch", "--create", "change"]);
    std::fs::remove_dir_all(app.0.path("app")).unwrap();
    std::fs::create_dir(app.0.path("app")).unwrap();
    app.git(&["clone", "--depth=1", &format!("file://{}", origin.0.path("app").display()), "."]);
    app.chperf(&format!("{PLAN} HEAD~1")).expect_code(2).expect_text("this clone is shallow");
    let ran = app.chperf(&format!("{PLAN} main")).expect_code(2).expect_text("fetch-depth: 0");

    let fix = ran.stderr.split('`').find(|part| part.starts_with("git fetch")).unwrap();
    Ran::of(app.prepare(app.0.program("sh")).args(["-c", fix])).expect_code(0);
    app.chperf(&format!("{PLAN} main")).expect_code(2).expect_text("it has `origin/main`");
    app.chperf(&format!("{PLAN} origin/main~1")).expect_code(0).expect_text("SELECT 1");
}

#[test]
fn what_cannot_be_compared_is_refused_with_its_cause() {
    let app = with_two_commits();
    app.chperf(&format!("{PLAN} mian")).expect_code(2).expect_text("has no commit `mian`");
    app.chperf(&format!("{PLAN}=--all")).expect_code(2).expect_text("has no commit `--all`");
    app.chperf(&format!("{PLAN} main --reference none"))
        .expect_code(2)
        .expect_text("needs a reference");

    app.write("q.sql", "\nSELECT 'never closed");
    app.commit();
    app.write("q.sql", "SELECT 1");
    app.chperf(&format!("{PLAN} main")).expect_code(2).expect_text("main:q.sql:2");

    app.0.write("q.sql", "SELECT 1");
    let mut outside = app.0.command(&["plan", "q.sql", "--reference-rev", "main"]);
    outside.env("GIT_CEILING_DIRECTORIES", app.0.root().parent().unwrap());
    Ran::of(&mut outside).expect_code(2).expect_text("is in no git repository");
}
