//! A captured folder as a Rust test.

use std::path::{Path, PathBuf};
use std::{fs, io};

use itertools::Itertools;
use perf_runtime::internal::harness::BadInput;
use perf_runtime::internal::plan::{CapturedData, Expectation, Limit, Plan, Query, Role, Share};
use perf_runtime::internal::source::captured;
use perf_runtime::internal::sql::{self, StatementKind};
use xml_import::rust_string;

use super::source::{call, template};

pub struct Converted {
    pub source: String,
    /// Each file of the sample, and its path within the crate.
    files: Vec<(PathBuf, PathBuf)>,
}

pub fn convert(folder: &Path) -> Result<Converted, BadInput> {
    if !captured::is_captured(folder) {
        let folder = folder.display();
        return Err(BadInput::new(format!(
            "{folder} is not a folder from `chperf capture`; name one"
        )));
    }
    let plan = captured::read(folder).map_err(BadInput::new)?;
    let root = std::path::absolute(folder).map_err(BadInput::new)?;
    let (mut body, mut files) = (String::new(), Vec::new());
    for (method, pairs) in [("set", &plan.settings), ("param", &plan.parameters)] {
        let pairs = pairs.iter().map(|(name, value)| (rust_string(name), rust_string(value)));
        body.extend(pairs.map(|(name, value)| format!("    t.{method}({name}, {value});\n")));
    }
    for statement in plan.setup.iter().map(|step| &step.sql.tested) {
        let Some(token) = sql::infile(statement) else {
            let is_insert = sql::kind(statement) == StatementKind::Insert;
            body += &call(if is_insert { "fill" } else { "create" }, statement);
            continue;
        };
        let file = PathBuf::from(sql::unquoted(token.text));
        let within = file.strip_prefix(&root).unwrap_or(&file).to_owned();
        let path = sql::literal(&format!("/{}", within.display()));
        let [before, after] = [&statement[..token.offset], &statement[token.end()..]].map(template);
        let text = rust_string(&format!("{before}'{{folder}}{}{after}", template(&path[1..])));
        body += &format!("    t.fill(sql!({text}));\n");
        files.push((file, within));
    }
    body.extend(plan.queries.iter().map(query));
    body.extend(plan.teardown.iter().map(|step| call("drop", &step.sql.tested)));
    let folder = match files.is_empty() {
        true => "",
        false => "    let folder = env!(\"CARGO_MANIFEST_DIR\").replace('\\'', \"''\");\n",
    };
    let source = format!(
        "//! A captured workload. Its literals may be private.\n\nuse perf_runtime::prelude::*;\n\n\
         #[perf_test({})]\nfn workload(t: &mut Test) {{\n{folder}{body}}}\n",
        options(&plan)
    );
    Ok(Converted { source, files })
}

impl Converted {
    /// No file is replaced.
    pub fn copy_sample(&self, destination: &Path) -> Result<(), BadInput> {
        for (from, within) in self.files.iter().unique() {
            let to = destination.join(within);
            let copy = || {
                fs::create_dir_all(to.parent().unwrap_or(destination))?;
                io::copy(&mut fs::File::open(from)?, &mut fs::File::create_new(&to)?)
            };
            if to.canonicalize().ok() != from.canonicalize().ok() {
                copy().map_err(|why| {
                    BadInput::new(format!(
                        "cannot copy {} to {}: {why}",
                        from.display(),
                        to.display()
                    ))
                })?;
            }
        }
        Ok(())
    }
}

fn options(plan: &Plan) -> String {
    let is_sample = plan.attributes.captured == Some(CapturedData::Sample);
    let options = [
        Some(format!("name = {}", rust_string(&plan.name))),
        Some(format!("captured = \"{}\"", if is_sample { "sample" } else { "stand-in" })),
        plan.attributes.concurrency.map(|clients| format!("concurrency = {clients}")),
        plan.attributes.rate.map(|rate| format!("rate = {rate:?}")),
    ];
    options.into_iter().flatten().join(", ")
}

fn query(query: &Query) -> String {
    let sql = |text: &str| format!("sql!({})", rust_string(&template(text)));
    let share = match query.share {
        Share::Weight(weight) => format!("weight({weight})"),
        Share::Background { every } => format!("background_every({every})"),
    };
    let methods = (query.name.iter().map(|name| format!("name({})", rust_string(name))))
        .chain([share])
        .chain(query.disabled.then(|| "disabled()".to_owned()))
        .chain(query.reset.iter().map(|reset| format!("reset({})", sql(&reset.tested))))
        .chain(query.expectations.iter().map(expectation));
    let methods = methods.map(|method| format!("\n        .{method}")).join("");
    format!("\n    t.query({}){methods};\n", sql(&query.text(Role::Tested)))
}

fn expectation(expectation: &Expectation) -> String {
    let limited = |measure, limit: &Limit| match limit {
        Limit::Absolute(most) => format!("expect_max_{measure}({most})"),
        Limit::TimesReference(ratio) => format!("expect_max_{measure}_ratio({ratio:?})"),
    };
    match expectation {
        Expectation::SameResult => "expect_same_result()".to_owned(),
        Expectation::Speedup(factor) => format!("expect_speedup({factor:?})"),
        Expectation::MaxTime(time) => {
            format!("expect_max_time(std::time::Duration::from_secs_f64({:?}))", time.as_secs_f64())
        }
        Expectation::MaxRowsRead(limit) => limited("rows_read", limit),
        Expectation::MaxPeakMemory(limit) => limited("peak_memory", limit),
    }
}
