//! The outputs agree on the status, and users' text stays text in each.

use pulldown_cmark::{Event, Options, Parser, Tag};
use roxmltree::Document;

use super::{ESCAPE, MARKUP, Outputs, WITH_MARKUP, WITHOUT_THE_KEY};
use crate::support::{Ran, Sandbox};

#[track_caller]
fn assert_status(run: &Outputs, status: &str, code: i32) {
    assert_eq!(run.code, Some(code), "{}", run.terminal);
    assert!(run.terminal.lines().next_back().unwrap().contains(&format!("m{status}: ")));
    assert_eq!((&run.json["status"], &run.json["exit_code"]), (&status.into(), &code.into()));
    assert!(run.html.contains(&format!(r#"id="status" class="{status}">{status}<"#)));
    assert!(run.markdown.lines().next().unwrap().contains(&format!("chperf {status}: ")));
    let junit = Document::parse(&run.junit).unwrap();
    let count = |name| junit.root_element().attribute(name).unwrap().parse::<usize>().unwrap();
    assert_eq!(count("failures") + count("errors") > 0, status == "red", "{}", run.junit);
    assert_eq!(count("skipped") == count("tests"), status == "skipped", "{}", run.junit);
}

#[test]
fn all_agree_on_a_regression_and_on_an_error() {
    assert_status(&WITHOUT_THE_KEY, "red", 1);
    assert_status(&WITH_MARKUP, "red", 3);
}

#[test]
fn all_agree_on_green_on_a_skip_and_on_strict() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT 1");
    sandbox.write(
        "absent.xml",
        "<test><preconditions><table_exists>hits</table_exists></preconditions>\
         <query>SELECT count() FROM hits</query></test>",
    );
    assert_status(&Outputs::of(&sandbox, &["run", "q.sql", "--max-runs=2"]), "green", 0);
    assert_status(&Outputs::of(&sandbox, &["run", "absent.xml"]), "skipped", 0);
    assert_status(&Outputs::of(&sandbox, &["run", "absent.xml", "--strict"]), "red", 1);
}

#[test]
fn no_output_passes_a_terminals_escape_on() {
    let run = &*WITH_MARKUP;
    for output in [&run.terminal, &run.html, &run.markdown, &run.junit] {
        assert!(!output.contains(ESCAPE) && output.contains(r"\u{1b}[2J"), "{output}");
    }
    assert_eq!(run.json["tests"][0]["queries"][0]["text"], format!("SELECT '{MARKUP}{ESCAPE}'"));
    assert!(!run.html.contains("<img"));
}

#[test]
fn markup_stays_text_in_markdown() {
    let (mut code, mut cells) = (Vec::new(), 0);
    for event in Parser::new_ext(&WITH_MARKUP.markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Code(text) => code.push(text),
            Event::Start(Tag::TableCell) => cells += 1,
            Event::Start(tag @ (Tag::Link { .. } | Tag::Emphasis)) => panic!("{tag:?}"),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                assert!(!text.contains(['@', '`']) && !text.contains("img"), "{text}");
            }
            _ => {}
        }
    }
    assert_eq!(cells, 2 * 2 * 5, "two tables of one row each");
    assert!(code.iter().any(|text| &**text == "<img src=x>&|` #1"), "{code:?}");
    let holds = |start| code.iter().any(|text| text.starts_with(start) && text.contains(MARKUP));
    assert!(holds("error on both sides") && holds("embedded"), "{code:?}");
}

#[test]
fn markup_stays_text_in_junit() {
    let junit = Document::parse(&WITH_MARKUP.junit).unwrap();
    let named = |tag| junit.descendants().filter(move |node| node.has_tag_name(tag));
    assert_eq!(named("img").count(), 0);
    assert_eq!(named("testsuite").next_back().unwrap().attribute("name"), Some("<img src=x>&|`"));
    let name = format!("#0 {MARKUP}");
    assert!(named("testcase").any(|case| case.attribute("name") == Some(&name)));
    let error = named("error").next().unwrap();
    assert!(error.attribute("message").unwrap().contains(MARKUP));
    assert!(error.text().unwrap().contains(MARKUP));
}

#[test]
fn a_folder_that_cannot_be_made_is_refused_before_anything_runs() {
    let sandbox = Sandbox::new();
    let trace = sandbox.path("trace");
    sandbox.write("taken", "");
    sandbox.write("q.xml", format!("<test><query type='shell'>touch {trace:?}</query></test>"));
    let ran = sandbox.chperf(&["run", "q.xml", "--out", "taken/out"]).expect_code(2);
    assert_eq!(ran.expect_text("taken/out").stderr.matches("--out").count(), 1);
    assert!(!trace.exists());
}

#[test]
fn a_file_that_stops_being_writable_makes_the_others_red() {
    let sandbox = Sandbox::new();
    let page = sandbox.path("out/report.html");
    let block = format!("rm -rf {page:?}; mkdir {page:?}");
    sandbox.write("q.xml", format!("<test><query type='shell'>{block}</query></test>"));
    let ran = Ran::of(&mut sandbox.command(&["run", "q.xml", "--max-runs=0"])).expect_code(3);
    ran.expect_text("red: ").expect_text("cannot write");
    assert_eq!(sandbox.report()["status"], "red");
    assert!(sandbox.read("out/report.md").contains("chperf red: "));
    assert!(sandbox.read("out/junit.xml").contains("<error "));
}
