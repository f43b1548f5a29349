//! Every `#[perf_test]` that is linked into this program.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use itertools::Itertools;

use super::{Test, build};
use crate::plan::{Attributes, Plan, Problem, Problems, Requirement};
use crate::source::settings_file;

/// What the attribute adds beside a test's function.
#[doc(hidden)]
pub struct Entry {
    pub name: &'static str,
    pub long: bool,
    pub file: &'static str,
    pub line: u32,
    pub header: fn() -> Header,
    pub body: fn(&mut Test),
}

/// The attribute's options.
#[doc(hidden)]
#[derive(Default)]
pub struct Header {
    pub tags: &'static [&'static str],
    pub settings: &'static [(&'static str, &'static str)],
    /// Each file's path and text.
    pub settings_files: &'static [(&'static str, &'static str)],
    pub requires: Vec<Requirement>,
    pub dataset: Option<&'static str>,
    pub attributes: Attributes,
}

inventory::collect!(Entry);

/// A test that can be listed without running its body.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Declared {
    pub name: &'static str,
    pub long: bool,
    pub file: &'static str,
    pub line: u32,
    entry: &'static Entry,
    namesake: Option<&'static Entry>,
}

/// Returns every test of this program, sorted by name.
pub fn declared() -> Vec<Declared> {
    sorted(inventory::iter::<Entry>)
}

pub(super) fn sorted(entries: impl IntoIterator<Item = &'static Entry>) -> Vec<Declared> {
    let entries = entries.into_iter().sorted_by_key(|entry| (entry.name, entry.file, entry.line));
    let mut declared = Vec::new();
    for same_name in entries.as_slice().chunk_by(|a, b| a.name == b.name) {
        for (position, &entry) in same_name.iter().enumerate() {
            let Entry { name, long, file, line, .. } = *entry;
            let namesake = same_name.get(usize::from(position == 0)).copied();
            declared.push(Declared { name, long, file, line, entry, namesake });
        }
    }
    declared
}

impl Declared {
    /// Runs the body, then expands and validates what it recorded.
    pub fn plan(&self) -> Result<Plan, Problems> {
        if let Some(Entry { name, file, line, .. }) = self.namesake {
            return Err(self.problem(format!(
                "the test at {file}:{line} is named `{name}` too; rename one, or give it `name = \"…\"`"
            )));
        }
        let mut test = Test::new(self.plan_before_body()?);
        catch_unwind(AssertUnwindSafe(|| (self.entry.body)(&mut test))).map_err(|panic| {
            self.problem(format!("the test's body panicked: {}", panic_message(&*panic)))
        })?;
        build::plan(test).map_err(|problems| problems.or_at(self.origin()))
    }

    /// `file:line`.
    pub fn origin(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    fn plan_before_body(&self) -> Result<Plan, Problem> {
        let header = (self.entry.header)();
        let dataset = header.dataset.map(str::parse).transpose();
        let mut plan = Plan {
            name: self.name.to_owned(),
            long: self.long,
            tags: header.tags.iter().map(|&tag| tag.to_owned()).collect(),
            attributes: header.attributes,
            requires: header.requires.into_iter().collect(),
            dataset: dataset.map_err(|why| Problem::at(self.origin(), why))?,
            ..Plan::default()
        };
        for (path, json) in header.settings_files {
            plan.settings
                .extend(settings_file::parse(&format!("{}: {path}", self.origin()), json)?);
        }
        plan.settings
            .extend(header.settings.iter().map(|&(name, value)| (name.into(), value.into())));
        Ok(plan)
    }

    fn problem(&self, message: String) -> Problems {
        Problem::at(self.origin(), message).into()
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
