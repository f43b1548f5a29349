//! What an XML file means.

use serde_json::json;

use super::{import, plans_of_xml, tree};
use crate::support::Sandbox;

const TWO_BY_TWO: &str = "<test>
    <!-- é -->
    <substitutions>
        <substitution><name>n</name><values><value>1</value><value>2</value></values></substitution>
    </substitutions>
    <query>SELECT {n}</query>
    <query>SELECT 'é',
        -{n}</query>
</test>
";

#[test]
fn the_listing_shows_each_index_with_its_values() {
    let sandbox = Sandbox::new();
    sandbox.write("t.xml", TWO_BY_TWO);
    assert_eq!(
        sandbox.chperf(&["plan", "t.xml", "--list-queries"]).expect_code(0).stdout,
        "t\t0\t\tn=1\tSELECT 1\nt\t1\t\tn=2\tSELECT 2\n\
         t\t2\t\tn=1\tSELECT 'é', -1\nt\t3\t\tn=2\tSELECT 'é', -2\n"
    );
}

#[test]
fn an_index_runs_the_query_that_the_listing_gives_it() {
    let sandbox = Sandbox::new();
    sandbox.write("t.xml", TWO_BY_TWO);
    let run = ["run", "t.xml", "--reference=none", "--max-runs=1", "--queries-to-run=3"];
    sandbox.chperf(&run).expect_code(0);
    let report = sandbox.report();
    let ran = report["tests"][0]["queries"].as_array().unwrap().iter();
    let ran: Vec<_> = ran.map(|query| json!([query["index"], query["text"]])).collect();
    assert_eq!(ran, [json!([3, "SELECT 'é',\n        -2"])]);
}

#[test]
fn every_part_of_the_format_reaches_the_plan() {
    let sandbox = Sandbox::new();
    sandbox.write("parts/s.json", r#"{"settings": {"a": 1, "b": true}}"#);
    sandbox.write("parts/q.sql", "CREATE v; SELECT {y}, ';'; SELECT -{y}; DROP v;\n");
    sandbox.write(
        "parts/f.inc",
        "<fragment><settings file='s.json'/><query file='q.sql'/></fragment>",
    );
    let file = sandbox.write(
        "all.xml",
        "<test max_query_seconds='9' max_ignored_relative_change='0.2' run_all_queries='1'
               profile_all_queries='false' keep_merges_running='1' iceberg='0' requires_s3='1'>
            <settings><a>2</a></settings>
            <tags><tag>long</tag><tag>joins</tag></tags>
            <preconditions><table_exists>hits</table_exists></preconditions>
            <include file='parts/f.inc'/>
            <query disabled='1'>SELECT {y}{x}{{}}</query>
            <fill_query do_not_check_in_pr='5'>INSERT t</fill_query>
            <create_query>CREATE t</create_query>
            <drop_query>DROP t</drop_query>
            <failpoint action='enable'>slow</failpoint>
            <substitutions>
                <substitution><name>y</name><values><value>1</value><value>2</value></values></substitution>
                <substitution><name>x</name><values><value>a </value><value>{y}</value></values></substitution>
            </substitutions>
        </test>",
    );
    let disabled = |sql, x, y| json!({"sql": [sql], "values": {"x": x, "y": y}, "disabled": true});
    let expected = json!({
        "name": "all", "long": true, "tags": ["joins"], "settings": {"a": "2", "b": "1"},
        "requires": ["s3", {"table": "hits"}], "failpoints": [{"name": "slow", "action": "enable"}],
        "max_query_seconds": 9.0, "max_ignored_relative_change": 0.2, "run_all_queries": true,
        "keep_merges_running": true, "without_iceberg": true, "do_not_check_in_pr": {"0": 5},
        "setup": ["INSERT t", "CREATE t", "CREATE v"], "teardown": ["DROP t", "DROP v"],
        "queries": [
            {"sql": ["SELECT 1, ';'", "SELECT -1"], "values": {"y": "1"}},
            {"sql": ["SELECT 2, ';'", "SELECT -2"], "values": {"y": "2"}},
            disabled("SELECT 1a {}", "a ", "1"), disabled("SELECT 2a {}", "a ", "2"),
            disabled("SELECT 1{y}{}", "{y}", "1"), disabled("SELECT 2{y}{}", "{y}", "2"),
        ],
    });
    assert_eq!(plans_of_xml(&sandbox, &[file])["all"], expected);
}

#[test]
fn a_file_as_another_editor_saves_it_gives_the_same_plan_and_the_same_rust() {
    let result = |bytes: &[u8]| {
        let sandbox = Sandbox::new();
        let files = [sandbox.write("t.xml", bytes)];
        import(&files, &sandbox.path("perf"), &[]).expect_code(0);
        (plans_of_xml(&sandbox, &files), tree(&sandbox.path("perf")))
    };
    let utf16 = format!("\u{feff}<?xml version='1.0' encoding='UTF-16'?>\n{TWO_BY_TWO}");
    let saved: [Vec<u8>; 4] = [
        format!("\u{feff}{}", TWO_BY_TWO.replace('\n', "\r\n")).into(),
        TWO_BY_TWO.replace('\n', "\r").into(),
        TWO_BY_TWO.trim_end().replace("'é'", "&apos;&#233;&apos;").into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let clean = result(TWO_BY_TWO.as_bytes());
    for bytes in saved {
        assert_eq!(result(&bytes), clean);
    }
}

#[test]
fn a_file_in_another_encoding_is_named_as_such() {
    let sandbox = Sandbox::new();
    sandbox.write("t.xml", TWO_BY_TWO.chars().map(|c| c as u8).collect::<Vec<_>>());
    sandbox.chperf(&["plan", "t.xml"]).expect_code(2).expect_text("t.xml:2: the file is not UTF-8");
}
