//! Seeded random files, made of what is hard to say in Rust.

use std::path::PathBuf;

use rand::prelude::*;

use super::{assert_same, import, plans_of_crate, plans_of_xml, tree};
use crate::support::Sandbox;

const SEED: u64 = 3;
const FILES: usize = 120;

#[rustfmt::skip]
const NAMES: &[&str] = &[
    "x", "X", "x_2", "type", "self", "Self", "crate", "super", "gen", "if", "t", "sql", "foo", "_",
    "_x", "__", "a-b", "a_b", "a__b", "a b", "aB", "1st", "größe", "размер", "表", "lib", "main",
    "mod", "std", "core", "test", "perf_runtime", "perf_test", "None", "drop", "r",
];

#[rustfmt::skip]
const SCRAPS: &[&str] = &[
    "{", "}", "{}", "{x}", "{{", "\"", "\"#", "\"##", "r#\"", "'", "`", "\\", "\\n", "\\\n", "\n",
    "\n\n      ", " \n", "\t", "\r", " ", "<", "&", "]]>", "?", "%s", "$1", ";", "//", "/*", "*/", "é",
    "日本語", "🦀", "\u{a0}", "\u{ad}", "\u{85}", "\u{200b}", "\u{202e}", "\u{2028}", "\u{feff}",
    "a_name_long_enough_to_bring_a_line_near_the_width",
];

#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "0", "1", "7", "-1", "-0", "+1", "007", "1.0", "0.5", "3.14159", "1e9", "1_000", "0x10", "1u8",
    " 1", "true", "18446744073709551615", "18446744073709551616", "-9223372036854775808",
];

#[rustfmt::skip]
const COMMENTS: &[&str] = &[
    "plain", "", "/ slash", "! bang", "*/ /*", "\"open", "a\ttab", "\u{202e}turned", "```\ncode\n```",
    "a list:\n- one\nlazy\n", "1. one\nlazy", "text\n\n        indented", "> quote\nlazy", "[^1] <b>",
];

#[rustfmt::skip]
const ROOT_ATTRIBUTES: &[&str] = &[
    r#"max_ignored_relative_change="0.30""#, r#"max_query_seconds="0.1""#, r#"run_all_queries="1""#,
    r#"profile_all_queries="true""#, r#"keep_merges_running="1""#, r#"iceberg="0""#,
    r#"requires_s3="1""#, r#"requires_s3_read_dataset="1""#, r#"requires_s3_public_data="1""#,
    r#"requires_s3_catalog="1""#,
];

#[test]
fn awkward_files_give_the_same_plan_as_xml_and_as_rust() {
    let sandbox = Sandbox::new();
    let mut files = write_files(&sandbox);
    let from_xml = plans_of_xml(&sandbox, &files);
    assert_eq!(from_xml.len(), FILES);

    let [first, second] = ["1/awkward", "2/awkward"].map(|name| sandbox.path(name));
    assert_eq!(import(&files, &first, &[]).expect_code(0).stderr, "");
    files.reverse();
    import(&files, &second, &[]).expect_code(0);
    assert!(tree(&first) == tree(&second), "the same input gave other bytes");
    assert_same(&from_xml, &plans_of_crate(&sandbox, &first));
}

pub fn write_files(sandbox: &Sandbox) -> Vec<PathBuf> {
    let write = |index: usize| {
        let random = StdRng::seed_from_u64(SEED << 32 | index as u64);
        let mut author = Author { sandbox, random, names: Vec::new(), index, parts: 0 };
        let name = NAMES.get(index).map_or(format!("Case {index}"), |name| name.to_string());
        sandbox.write(&format!("xml/{index}/{name}.xml"), author.test())
    };
    (0..FILES).map(write).collect()
}

struct Author<'a> {
    sandbox: &'a Sandbox,
    random: StdRng,
    /// Those of the substitutions.
    names: Vec<&'static str>,
    index: usize,
    parts: usize,
}

impl Author<'_> {
    fn test(&mut self) -> String {
        let most = if self.random.random_bool(0.1) { 9 } else { 3 };
        self.names = self.some(NAMES, most);
        let has_shell = self.random.random_bool(0.3);
        let mut elements = vec![format!("<query>{}</query>", self.statement())];
        for name in self.names.clone() {
            elements.push(self.substitution(name));
        }
        for _ in 0..self.random.random_range(0..10) {
            elements.push(self.element(has_shell));
        }
        elements.shuffle(&mut self.random);
        let attributes = self.some(ROOT_ATTRIBUTES, 4).join(" ");
        format!("{}<test {attributes}>{}</test>{}", self.gap(), self.join(elements), self.gap())
    }

    fn element(&mut self, has_shell: bool) -> String {
        let disabled = self.one(&["", "", r#" disabled="1""#]);
        match self.random.random_range(0..11) {
            0 if has_shell => {
                format!("<query type='shell'{disabled}>echo {}.</query>", escape(&self.scraps()))
            }
            0 => format!("<fill_query do_not_check_in_pr='7'>{}</fill_query>", self.statement()),
            1 => format!("<create_query>{}</create_query>", self.statement()),
            2 => format!("<drop_query>{}</drop_query>", self.statement()),
            3 => {
                format!("<failpoint action='{}'>a_b</failpoint>", self.one(&["enable", "disable"]))
            }
            4 => format!("<tags><tag>{}</tag></tags>", self.one(&["long", "a \"b\"", "type"])),
            5 => "<preconditions><table_exists>db.`a\"b`</table_exists></preconditions>".to_owned(),
            6 => self.settings(),
            7 => format!("<query file='{}'{disabled}/>", self.query_file()),
            8 => {
                let fragment = format!("<fragment>{}</fragment>", self.element(has_shell));
                format!("<include file='{}'/>", self.part("xml.inc", fragment))
            }
            _ => format!("<query{disabled}>{}</query>", self.statement()),
        }
    }

    fn substitution(&mut self, name: &str) -> String {
        let numeric = self.random.random_bool(0.5);
        let values = (0..self.random.random_range(1..4)).map(|_| {
            let value = if numeric { self.one(NUMBERS).to_owned() } else { self.scraps() };
            format!("<value>{}</value>", escape(&value))
        });
        let values = values.collect();
        let inner =
            [format!("<name>{name}</name>"), format!("<values>{}</values>", self.join(values))];
        format!(
            "<substitutions><substitution>{}</substitution></substitutions>",
            self.join(inner.into())
        )
    }

    fn settings(&mut self) -> String {
        let names = self.some(&["max_threads", "type", "self", "a.b", "a-b", "_", "é"], 3);
        let settings = names.into_iter().map(|name| {
            let number = self.one(NUMBERS).to_owned();
            let value = if self.random.random_bool(0.6) { number } else { self.scraps() };
            format!("<{name}>{}</{name}>", escape(&value))
        });
        let settings = settings.collect();
        let json = serde_json::json!({"settings": {"max_threads": self.parts, "on": true, "s": self.scraps()}});
        let file = self.random.random_bool(0.3).then(|| self.part("json", json.to_string()));
        let file = file.map(|name| format!(" file='{name}'")).unwrap_or_default();
        format!("<settings{file}>{}</settings>", self.join(settings))
    }

    fn query_file(&mut self) -> String {
        let mut starts = self.some(&["CREATE", "-- a;\nalter", "DROP", "/* ; */ SELECT"], 3);
        starts.push("SELECT");
        let statements = starts.into_iter().map(|start| {
            let quoted = double_braces(&self.scraps()).replace('\\', r"\\").replace('\'', r"\'");
            format!("{start} '{quoted}', {};{}", self.placeholder(), self.one(&["\n", "\r\n", " "]))
        });
        let text = statements.collect();
        self.part("sql", text)
    }

    /// Writes a file for the test to name. Two names in turn differ only in case and punctuation.
    fn part(&mut self, extension: &str, text: String) -> String {
        self.parts += 1;
        let name = format!("{}{}.{extension}", ["Part-", "part_"][self.parts % 2], self.parts / 2);
        self.sandbox.write(&format!("xml/{}/{name}", self.index), text);
        name
    }

    fn statement(&mut self) -> String {
        let mut sql = format!("{}SELECT ", self.one(&["", "\n        "]));
        for _ in 0..self.random.random_range(0..3) {
            sql += &(double_braces(&self.scraps()) + &self.placeholder());
        }
        sql += &double_braces(&self.scraps());
        let cdata = self.random.random_bool(0.3) && !sql.contains("]]>");
        if cdata { format!("<![CDATA[{sql}]]>") } else { escape(&sql) }
    }

    fn placeholder(&mut self) -> String {
        self.names.choose(&mut self.random).map_or("1".to_owned(), |name| format!("{{{name}}}"))
    }

    fn join(&mut self, elements: Vec<String>) -> String {
        let joined: String = elements.into_iter().map(|element| self.gap() + &element).collect();
        joined + &self.gap()
    }

    fn gap(&mut self) -> String {
        let [before, after] = [(); 2].map(|()| self.one(&[" ", "\n    ", "\n\n"]));
        if self.random.random_bool(0.2) {
            format!("{before}<!-- {} -->{after}", self.one(COMMENTS))
        } else {
            before.to_owned()
        }
    }

    fn scraps(&mut self) -> String {
        self.some(SCRAPS, 5).concat()
    }

    fn one(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.random).unwrap()
    }

    fn some(&mut self, choices: &[&'static str], most: usize) -> Vec<&'static str> {
        let count = self.random.random_range(0..=most);
        choices.sample(&mut self.random, count).copied().collect()
    }
}

fn double_braces(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\r', "&#13;")
}
