//! The pull request workflow's comment, with a script in the place of GitHub's `gh`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, checkout};

/// Lists, adds and edits the comments in `comments.json`.
const GH: &str = r#"#!/bin/sh
set -eu
change() { jq --rawfile body "${file#body=@}" "$1" comments.json > changed && mv changed comments.json; }
for file; do :; done
case "$*" in
  'api --paginate repos/o/r/issues/7/comments --jq '*) jq -r "$5" comments.json ;;
  'api --silent --method POST repos/o/r/issues/7/comments --field body=@'*)
    change '. + [{id: length, user: {login: "github-actions[bot]"}, $body}]' ;;
  'api --silent --method PATCH repos/o/r/issues/comments/'*) change ".[${5##*/}].body = \$body" ;;
  *) exit 1 ;;
esac
"#;

/// The script of the step with this name.
fn script(step: &str) -> String {
    let workflow = fs::read_to_string(checkout().join("docs/workflows/pull-request.yml")).unwrap();
    let lines = workflow.lines().skip_while(|line| !line.ends_with(step));
    let lines = lines.skip_while(|line| !line.ends_with("run: |")).skip(1);
    lines.map_while(|line| line.strip_prefix("          ")).join("\n")
}

#[test]
#[ignore = "needs jq"]
fn one_comment_is_kept_up_to_date_and_no_other_is_touched() {
    let sandbox = Sandbox::new();
    fs::set_permissions(sandbox.write("bin/gh", GH), fs::Permissions::from_mode(0o755)).unwrap();
    let others = [
        json!({ "id": 0, "user": { "login": "github-actions[bot]" }, "body": "Coverage: 80%" }),
        json!({ "id": 1, "user": { "login": "author" }, "body": "<!-- chperf --> quoted" }),
    ];
    sandbox.write("comments.json", json!(others).to_string());
    let comment_after = |measured: &str| {
        let mut shell = sandbox.program("bash");
        shell
            .args(["-ec", &[script("Write the summary"), script("Update the comment")].join("\n")]);
        shell.env(
            "PATH",
            format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap()),
        );
        shell.envs([
            ("GITHUB_REPOSITORY", "o/r"),
            ("PR", "7"),
            ("MEASURED", measured),
            ("GITHUB_STEP_SUMMARY", "summary"),
        ]);
        Ran::of(&mut shell).expect_code(0);
        let comments: Vec<Value> = serde_json::from_str(&sandbox.read("comments.json")).unwrap();
        assert_eq!((comments.len(), &comments[..2]), (3, &others[..]));
        comments[2]["body"].as_str().unwrap().to_owned()
    };
    sandbox.write("perf-report/report.md", "red $(touch expanded)");
    assert!(comment_after("failure").contains("red $(touch expanded)"));
    sandbox.write("perf-report/report.md", "green");
    assert!(comment_after("success").contains("green"));
    fs::remove_file(sandbox.path("perf-report/report.md")).unwrap();
    let comment = comment_after("failure");
    assert!(comment.contains("no report") && !comment.contains("green"), "{comment}");
}
