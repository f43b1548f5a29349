//! Bad input, and input past a limit.

use super::import;
use crate::support::{Ran, Sandbox};

/// Converts the folder `xml`, which must fail and leave nothing behind.
#[track_caller]
fn refused(sandbox: &Sandbox) -> Ran {
    let ran = import(&[sandbox.path("xml")], &sandbox.path("perf"), &[]).expect_code(2);
    assert_eq!(sandbox.root().read_dir().unwrap().count(), 1, "{ran}");
    ran
}

#[track_caller]
fn refused_with(files: &[(&str, &str)], words: &str) {
    let sandbox = Sandbox::new();
    for (name, text) in files {
        sandbox.write(&format!("xml/{name}"), text);
    }
    refused(&sandbox).expect_text(words);
}

#[test]
fn a_less_than_sign_gets_its_place_and_a_hint() {
    let sandbox = Sandbox::new();
    sandbox.write("xml/good.xml", "<test><query>SELECT 1</query></test>");
    sandbox.write("xml/less.xml", "<test>\n<query>SELECT 1 < 2</query>\n</test>");
    for ran in [refused(&sandbox), sandbox.chperf(&["plan", "xml"]).expect_code(2)] {
        assert_eq!(ran.expect_text("less.xml:2:18").expect_text("CDATA").stdout, "");
    }
}

#[test]
fn every_bad_file_is_explained_in_one_run() {
    let cases = [
        ("<query>SELECT {x}</query>", "2:15", "no substitution `x`"),
        ("<query>SELECT '&lt;{'</query>", "2:20", "a lone `{`"),
        ("<query>SELECT {id:UInt8}</query>", "2:15", "{{id:UInt8}}"),
        ("<query>SELECT a & b</query>", "2:17", "&amp;"),
        ("<query type='shell'/>", "2:1", "<query> is empty"),
        ("<query type='bash'>a</query>", "2:8", r#"type="shell""#),
        ("<query file='absent.sql'/>", "2:8", "there is no file"),
        ("<query do_not_check_in_pr='1'>a</query>", "2:8", "<create_query>"),
        ("<fill_query do_not_check_in_pr='0'>a</fill_query>", "2:13", "positive integer"),
        ("<create_query>CREATE TEMPORARY TABLE t</create_query>", "2:54", "ordinary table"),
        (
            "<substitutions><substitution><name>x</name></substitution></substitutions>",
            "2:16",
            "no values",
        ),
        ("<include/>", "2:1", "names no file"),
    ];
    let sandbox = Sandbox::new();
    for (index, (xml, ..)) in cases.iter().enumerate() {
        sandbox.write(&format!("xml/{index}.xml"), format!("<test>\n{xml}<query>a</query></test>"));
    }
    let ran = refused(&sandbox).expect_text("errors in 12 of 12 files");
    for (index, (_, place, words)) in cases.into_iter().enumerate() {
        let place = format!("/{index}.xml:{place}\n");
        let message = ran.stderr.split("error: ").find(|message| message.contains(&place));
        assert!(message.is_some_and(|it| it.contains(words)), "no {words} at {place} in {ran}");
    }
}

#[test]
fn an_unknown_name_is_a_warning_with_the_nearest_known_one() {
    let sandbox = Sandbox::new();
    let xml =
        "<test run_all_querys='1'>\n<fil_query>a</fil_query>\n<query disable='1'>a</query></test>";
    let mut ran = import(&[sandbox.write("a.xml", xml)], &sandbox.path("perf"), &[]).expect_code(0);
    for (place, name) in [("1:7", "run_all_queries"), ("2:1", "fill_query"), ("3:8", "disabled")] {
        ran = ran.expect_text(&format!("a.xml:{place}")).expect_text(&format!("name is `{name}`"));
    }
}

#[test]
fn a_mistake_in_a_file_that_is_included_twice_is_shown_once() {
    let sandbox = Sandbox::new();
    sandbox.write("xml/a.xml", "<test><include file='b.inc'/><include file='b.inc'/></test>");
    sandbox.write("xml/b.inc", "<fragment><query>SELECT {x}</query></fragment>");
    assert_eq!(refused(&sandbox).stderr.matches("no substitution `x`").count(), 1);
}

#[test]
fn two_tests_of_one_name_are_refused() {
    let sandbox = Sandbox::new();
    let files = ["1/a.xml", "2/a.xml"].map(|it| sandbox.write(it, "<test><query>a</query></test>"));
    import(&files, &sandbox.path("perf"), &[]).expect_code(2).expect_text("tests of one name");
}

#[test]
fn includes_may_not_form_a_cycle_or_multiply() {
    let including = |root, file: &str, times| {
        format!("<{root}>{}</{root}>", format!("<include file='{file}'/>").repeat(times))
    };
    let test = including("test", "0.inc", 1);
    let [first, second] = ["1.inc", "0.inc"].map(|next| including("fragment", next, 1));
    let cycle = [("a.xml", &*test), ("0.inc", &first), ("1.inc", &second)];
    refused_with(&cycle, "cycle: 0.inc → 1.inc → 0.inc");
    refused_with(&[("0.xml", &including("test", "0.xml", 1))], "cycle");

    let sandbox = Sandbox::new();
    sandbox.write("xml/a.xml", test);
    for level in 0..10 {
        let fragment = including("fragment", &format!("{}.inc", level + 1), 10);
        sandbox.write(&format!("xml/{level}.inc"), fragment);
    }
    sandbox.write("xml/10.inc", "<fragment/>");
    refused(&sandbox).expect_text("more than 1000 files");
}

#[test]
fn entities_nesting_and_size_have_limits() {
    let entities = r#"<!DOCTYPE test [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><test>&b;</test>"#;
    refused_with(&[("a.xml", entities)], "a DOCTYPE is refused");
    refused_with(&[("a.xml", &"<a>".repeat(100_000))], "nest more than 32 deep");
    let attributes: String = (0..65).map(|index| format!(" a{index}=''")).collect();
    refused_with(&[("a.xml", &format!("<test{attributes}/>"))], "more than 64 attributes");
    refused_with(&[("a.xml", &" ".repeat((16 << 20) + 1))], "more than 16 MiB");
}

#[test]
fn substitutions_have_limits() {
    let test = |names: &str, value: &str, queries| {
        let values = format!("<value>{value}</value>").repeat(10);
        let one = |name| {
            format!("<substitution><name>{name}</name><values>{values}</values></substitution>")
        };
        let all: String = names.chars().map(one).collect();
        let sql: String = names.chars().map(|name| format!("{{{name}}}")).collect();
        let queries = format!("<query>SELECT {sql}</query>").repeat(queries);
        format!("<test><substitutions>{all}</substitutions>{queries}</test>")
    };
    refused_with(&[("a.xml", &test("abcdefghijklmnopqrstuvwxyz", "1", 1))], "10000 statements");
    refused_with(&[("a.xml", &test("abcd", &"1".repeat(2000), 1))], "64 MiB");
    refused_with(&[("a.xml", &test("a", "1", 10_001))], "100000 statements");
}
