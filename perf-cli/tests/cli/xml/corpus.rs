//! ClickHouse's own tests, from the folders in `CHPERF_CORPUS`, against an independent expander:
//! the script `tools/plan.py` beside that folder.

use std::path::PathBuf;
use std::{env, fs};

use super::{Plans, assert_same, awkward, import, plans, plans_of_crate, plans_of_xml, tree};
use crate::support::Sandbox;

const INVALID: [(&str, &str); 4] = [
    ("aggregate_function_input_format_omitted_values.xml", "twice"),
    ("iceberg_suite_s3_tpch.xml", "there is no file"),
    ("tpch.xml", "there is no file"),
    ("tpch_sf100.xml", "there is no file"),
];

fn corpus() -> PathBuf {
    env::var_os("CHPERF_CORPUS").expect("CHPERF_CORPUS names the corpus").into()
}

/// The valid files, and the others.
pub fn files() -> (Vec<PathBuf>, Vec<PathBuf>) {
    let inside = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = inside(corpus()).filter(|path| path.is_dir()).flat_map(inside);
    let xml = files.filter(|path| path.extension().is_some_and(|it| it == "xml"));
    xml.partition(|path| !INVALID.iter().any(|(name, _)| path.ends_with(name)))
}

/// The expander prints only the fields that every plan has.
fn assert_expander_agrees(sandbox: &Sandbox, files: &[PathBuf], mut ours: Plans) {
    let mut python = sandbox.program("python3");
    python.env("PYTHONUTF8", "1").arg(corpus().join("../tools/plan.py")).args(files);
    for plan in ours.values_mut() {
        let fixed = ["name", "long", "settings", "setup", "queries", "teardown"];
        plan.as_object_mut().unwrap().retain(|key, _| fixed.contains(&key.as_str()));
        for query in plan["queries"].as_array_mut().unwrap() {
            query.as_object_mut().unwrap().retain(|key, _| key == "sql" || key == "shell");
        }
    }
    assert_same(&plans(&mut python), &ours);
}

#[test]
#[ignore = "needs the corpus and python"]
fn the_expander_chperf_and_the_converted_crate_give_one_plan() {
    let (sandbox, (files, _)) = (Sandbox::new(), files());
    let from_xml = plans_of_xml(&sandbox, &files);
    let queries = from_xml.values().map(|plan| plan["queries"].as_array().unwrap().len());
    assert_eq!((from_xml.len(), queries.sum()), (250, 3049));

    import(&files, &sandbox.path("corpus"), &[]).expect_code(0);
    assert_same(&from_xml, &plans_of_crate(&sandbox, &sandbox.path("corpus")));
    assert_expander_agrees(&sandbox, &files, from_xml);
}

#[test]
#[ignore = "needs the corpus"]
fn every_line_of_every_comment_is_carried() {
    let (sandbox, (files, _)) = (Sandbox::new(), files());
    import(&files, &sandbox.path("corpus"), &[]).expect_code(0);
    let modules = tree(&sandbox.path("corpus"));
    let mut carried = 0;
    for file in files {
        let origin = format!("`{}`", file.file_name().unwrap().display());
        let rust = modules.values().find(|text| text.lines().next().unwrap().contains(&origin));
        let xml = fs::read_to_string(&file).unwrap();
        let comments = xml.split("<!--").skip(1).map(|rest| rest.split("-->").next().unwrap());
        for line in comments.flat_map(str::lines) {
            assert!(rust.unwrap().contains(line.trim()), "{origin} lost {line:?}");
            carried += 1;
        }
    }
    assert!(carried > 100, "{carried}");
}

#[test]
#[ignore = "needs the corpus"]
fn the_invalid_files_are_all_explained_in_one_run() {
    let (sandbox, (_, files)) = (Sandbox::new(), files());
    let ran = import(&files, &sandbox.path("out"), &[]).expect_code(2);
    for (name, words) in INVALID {
        let file = files.iter().find(|path| path.ends_with(name)).unwrap();
        let alone = sandbox.chperf(&["plan", file.to_str().unwrap()]);
        let alone = alone.expect_code(2).expect_text(words).expect_text(" --> ");
        let place = alone.stderr.lines().find(|line| line.contains(" --> ")).unwrap();
        assert!(ran.says(place), "no {place} in {ran}");
    }
    ran.expect_text("errors in 4 of 4 files");
    assert!(!sandbox.path("out").exists());
}

#[test]
#[ignore = "needs the corpus and python"]
fn the_expander_agrees_on_awkward_files() {
    let sandbox = Sandbox::new();
    let files = awkward::write_files(&sandbox);
    assert_expander_agrees(&sandbox, &files, plans_of_xml(&sandbox, &files));
}
