//! Converts a [`Test`](crate::model::Test) to Rust source.

mod attribute;
mod body;
mod layout;
pub(crate) mod literal;
mod parameters;
mod rustfmt;

use std::collections::BTreeMap;
use std::fs;

use self::parameters::Parameters;
pub(crate) use self::rustfmt::format;
use crate::destination::Destination;
use crate::diagnostic::Source;
use crate::model::{Action, QueryBody, Template};
use crate::template::{self, Piece};
use crate::{XmlTest, names};

/// The first line of a converted module starts with this.
const ORIGIN: &str = "//! Converted from ";

/// These would be another target's file, or hide a crate from `lib.rs`.
const NO_MODULE_NAMES: [&str; 7] = ["alloc", "bin", "core", "lib", "main", "perf_runtime", "std"];

pub(crate) struct Converted<'a> {
    pub test: &'a XmlTest,
    pub module: String,
    source: String,
    copies: Copies,
}

/// A test's query and settings files, in a folder named as its module.
struct Copies {
    folder: String,
    texts: BTreeMap<String, String>,
}

pub(crate) fn all<'a>(tests: &'a [XmlTest], destination: &Destination) -> Vec<Converted<'a>> {
    let stem = |name: &str| {
        let stem = names::identifier(name, "test");
        let reserved = names::is_keyword(&stem) || NO_MODULE_NAMES.contains(&stem.as_str());
        if reserved { stem + "_" } else { stem }
    };
    // `Sum.xml` must not take the module that `sum.xml` was given earlier.
    let is_free = |name: &str, module: &str| {
        let text = fs::read_to_string(destination.sources().join(format!("{module}.rs")));
        let first = text.as_deref().unwrap_or_default().lines().next().unwrap_or_default();
        (!first.starts_with(ORIGIN) || first == origin(name))
            && !destination.has_module_elsewhere(module)
    };
    let test_names: Vec<_> = tests.iter().map(|test| test.model.name.as_str()).collect();
    let modules = names::distinct(&test_names, stem, is_free);
    tests.iter().zip(modules).map(|(test, module)| one(test, module)).collect()
}

fn one(test: &XmlTest, module: String) -> Converted<'_> {
    let model = &test.model;
    let mut copies = Copies { folder: module.clone(), texts: BTreeMap::new() };
    let mut parameters = Parameters::new(&model.substitutions);
    let body = body::body(model, &mut parameters, &mut copies);
    let source = format!(
        "{}\n\nuse perf_runtime::prelude::*;\n\n{}{}\n{} {{\n{body}}}\n",
        origin(&model.name),
        layout::about(&model.about),
        attribute::attribute(model, &module, &mut copies),
        parameters.signature(&module),
    );
    Converted { test, module, source, copies }
}

fn origin(name: &str) -> String {
    format!("{ORIGIN}`{}.xml`.", literal::visible(name))
}

/// Adds an error for each thing that XML allows and the DSL does not.
pub(crate) fn refuse_unconvertible(test: &mut XmlTest) {
    let name = &test.model.name;
    if name.trim().is_empty() || name.contains(char::is_control) {
        let cause = format!("{:?}: a test's name is one line of text", test.path);
        test.diagnostics.error(None, cause, "rename the file");
    }
    for step in &test.model.steps {
        let Action::Query { body: QueryBody::File(source), .. } = &step.item.action else {
            continue;
        };
        let sql = Template::whole(source);
        for piece in template::parse(&sql.text).unwrap_or_default() {
            let Piece::Placeholder { name, offset } = piece else { continue };
            if ["'", "\"", "`", "#", "--", "/*", "*/", ";", "\n"].iter().any(|it| name.contains(it))
            {
                let cause =
                    "a quote or a comment mark in this name changes where the file is split";
                let span = sql.locate(offset..offset + name.len() + 2);
                test.diagnostics.error(&span, cause, "rename the substitution");
            }
        }
    }
}

impl Converted<'_> {
    /// Each path, from the folder of the modules, and its text.
    pub fn files(&self) -> impl Iterator<Item = (String, &str)> {
        let copies = self.copies.texts.iter().map(|(path, text)| (path.clone(), text.as_str()));
        [(format!("{}.rs", self.module), self.source.as_str())].into_iter().chain(copies)
    }
}

impl Copies {
    /// Returns the copy's path as a literal.
    fn add(&mut self, original: &Source, extension: &str, text: String) -> String {
        let stem = original.path.file_stem().unwrap_or_default().to_string_lossy();
        let stem = format!("{}/{}", self.folder, names::identifier(&stem, "file"));
        let mut path = format!("{stem}.{extension}");
        for number in 2.. {
            if self.texts.get(&path).is_none_or(|there| *there == text) {
                break;
            }
            path = format!("{stem}_{number}.{extension}");
        }
        let literal = literal::string(&path);
        self.texts.insert(path, text);
        literal
    }
}
