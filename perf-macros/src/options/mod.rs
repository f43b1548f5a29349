//! Parses the options inside `#[perf_test(…)]`.

pub mod argument;

use std::collections::HashSet;
use std::time::Duration;

use proc_macro2::TokenStream;
use syn::{Expr, Ident, Lit, LitStr};

use self::argument::{Argument, literal, number, string};
use crate::errors::{Errors, fail, suggestion};

#[derive(Default)]
pub struct Options {
    pub name: Option<String>,
    pub long: bool,
    pub tags: Vec<String>,
    pub settings: Vec<(String, String)>,
    pub settings_files: Vec<LitStr>,
    pub requires: Vec<Requirement>,
    pub dataset: Option<String>,
    pub max_ignored_relative_change: Option<f64>,
    pub max_query_time: Option<Duration>,
    pub concurrency: Option<usize>,
    pub rate: Option<f64>,
    /// A variant of the plan's `CapturedData`.
    pub captured: Option<Ident>,
    /// The [`FLAGS`] that are set.
    pub flags: HashSet<String>,
}

pub enum Requirement {
    /// A variant of the plan's `Requirement`.
    Service(Ident),
    Table(String),
}

/// The boolean fields of the plan's `Attributes`.
pub const FLAGS: [&str; 5] = [
    "run_all_queries",
    "profile_all_queries",
    "keep_merges_running",
    "without_iceberg",
    "no_diagnose",
];

const OTHER_OPTIONS: [&str; 12] = [
    "name",
    "long",
    "tags",
    "settings",
    "settings_file",
    "requires",
    "dataset",
    "max_ignored_relative_change",
    "max_query_seconds",
    "concurrency",
    "rate",
    "captured",
];

const SERVICES: [(&str, &str); 6] = [
    ("s3", "S3"),
    ("s3_read_dataset", "S3ReadDataset"),
    ("s3_public_data", "S3PublicData"),
    ("s3_catalog", "S3Catalog"),
    ("arrow_flight", "ArrowFlight"),
    ("keeper", "Keeper"),
];

pub fn parse(tokens: TokenStream, errors: &mut Errors) -> Options {
    let mut options = Options::default();
    let arguments = errors.take(argument::parse_list(tokens)).unwrap_or_default();
    refuse_repeats(arguments.iter().filter(|option| option.key.value() != "settings_file"), errors);
    for option in &arguments {
        let result = options.add(option, errors);
        errors.take(result);
    }
    options
}

impl Options {
    fn add(&mut self, option: &Argument, errors: &mut Errors) -> syn::Result<()> {
        match option.key.value().as_str() {
            "name" => self.name = Some(name(option)?),
            "long" => self.long = option.flag().map(|()| true)?,
            "tags" => {
                let tags = option.list(r#""joins""#)?;
                self.tags.extend(tags.iter().filter_map(|item| errors.take(tag(item))));
            }
            "settings" => {
                let settings = option.list("max_threads = 1")?;
                refuse_repeats(settings.iter(), errors);
                self.settings.extend(settings.iter().filter_map(|item| errors.take(setting(item))));
            }
            "settings_file" => {
                let path = option.value("a path", r#""settings.json""#, string)?;
                self.settings_files.push(LitStr::new(&path, option.span()));
            }
            "requires" => {
                let needs = option.list(r#"s3, table = "hits""#)?;
                self.requires
                    .extend(needs.iter().filter_map(|item| errors.take(requirement(item))));
            }
            "dataset" => {
                self.dataset = Some(option.value("a dataset", r#""hits:1000000""#, string)?)
            }
            "max_ignored_relative_change" => {
                let fraction = |value: &Expr| float(value).filter(|change| *change >= 0.0);
                let change = option.value("a fraction that is not negative", "0.2", fraction)?;
                self.max_ignored_relative_change = Some(change);
            }
            "max_query_seconds" => {
                let time = |value: &Expr| {
                    Duration::try_from_secs_f64(float(value)?).ok().filter(|time| !time.is_zero())
                };
                self.max_query_time = Some(option.value("a number above zero", "600", time)?);
            }
            "concurrency" => {
                let clients = |value: &Expr| number(value)?.parse().ok().filter(|count| *count > 0);
                self.concurrency = Some(option.value("a whole number above zero", "8", clients)?);
            }
            "rate" => {
                let rate = |value: &Expr| float(value).filter(|rate| *rate > 0.0);
                self.rate = Some(option.value("a number above zero", "200", rate)?);
            }
            "captured" => {
                let variant = |value: &Expr| match string(value)?.as_str() {
                    "stand-in" => Some(Ident::new("StandIn", option.span())),
                    "sample" => Some(Ident::new("Sample", option.span())),
                    _ => None,
                };
                let expected = r#""stand-in" or "sample""#;
                self.captured = Some(option.value(expected, r#""sample""#, variant)?);
            }
            flag if FLAGS.contains(&flag) => {
                option.flag()?;
                self.flags.insert(flag.to_owned());
            }
            unknown => {
                return fail(&option.key, format!("unknown option `{unknown}`; {}", fix(unknown)));
            }
        }
        Ok(())
    }
}

/// Suggests the right option. Users who come from XML know some of them by other names.
fn fix(unknown: &str) -> String {
    match (unknown, unknown.strip_prefix("requires_")) {
        ("do_not_check_in_pr", _) => {
            "it belongs to a statement: `t.create(…).do_not_check_in_pr(12345)`".to_owned()
        }
        (_, Some(service)) => format!("write `requires({service})`"),
        _ => suggestion(unknown, &[OTHER_OPTIONS.as_slice(), &FLAGS].concat()),
    }
}

fn refuse_repeats<'a>(arguments: impl Iterator<Item = &'a Argument>, errors: &mut Errors) {
    let mut seen = HashSet::new();
    for Argument { key, .. } in arguments.filter(|argument| !seen.insert(argument.key.value())) {
        errors.push(key, format!("`{}` is given twice; keep one", key.value()));
    }
}

fn name(option: &Argument) -> syn::Result<String> {
    let usable = |name: &String| {
        !name.trim().is_empty() && !name.contains(|c: char| c.is_control() || c == '/')
    };
    option
        .value("one line of text without `/`", r#""my-test""#, |value| string(value).filter(usable))
}

fn tag(item: &Argument) -> syn::Result<String> {
    item.flag()?;
    match item.key.value() {
        tag if tag == "long" => fail(&item.key, "`long` is an option: `#[perf_test(long)]`"),
        tag => Ok(tag),
    }
}

fn setting(item: &Argument) -> syn::Result<(String, String)> {
    let text = |value: &Expr| match literal(value) {
        Some(Lit::Bool(on)) => Some(u8::from(on.value).to_string()),
        _ => number(value).or_else(|| string(value)),
    };
    let expected = "a literal here, or any value through `t.set` in the body";
    Ok((item.key.value(), item.value(expected, "1", text)?))
}

fn requirement(item: &Argument) -> syn::Result<Requirement> {
    let word = item.key.value();
    if word == "table" {
        let table = |value: &Expr| string(value).filter(|name| !name.trim().is_empty());
        return item.value("a table's name", r#""hits""#, table).map(Requirement::Table);
    }
    let Some((_, variant)) = SERVICES.iter().find(|(service, _)| *service == word) else {
        let known = [SERVICES.map(|(service, _)| service).as_slice(), &["table"]].concat();
        let fix = suggestion(&word, &known);
        return fail(&item.key, format!("unknown requirement `{word}`; {fix}"));
    };
    item.flag().map(|()| Requirement::Service(Ident::new(variant, item.span())))
}

fn float(value: &Expr) -> Option<f64> {
    number(value)?.parse().ok().filter(|float: &f64| float.is_finite())
}
