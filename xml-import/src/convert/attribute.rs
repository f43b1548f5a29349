//! Writes the `#[perf_test(…)]` attribute of a converted test.

use perf_runtime::internal::plan::{Attributes, Requirement};

use super::Copies;
use super::layout::{Item, list};
use super::literal::{is_plain, string};
use crate::model::{Noted, Setting, Test};
use crate::names::is_keyword;

pub(super) fn attribute(test: &Test, function: &str, copies: &mut Copies) -> String {
    let mut options: Vec<Item> = Vec::new();
    options
        .extend((test.name != function).then(|| format!("name = {}", string(&test.name)).into()));
    options.extend(test.long.then(|| "long".into()));
    options.extend(group("tags", test.tags.iter().map(|tag| string(tag).into())));
    options.extend(group("requires", test.requires.iter().map(requirement)));
    options.extend(root_attributes(&test.attributes).map(Item::from));
    for Noted { notes, item } in &test.settings_files {
        let path = copies.add(&item.source, "json", item.source.text.clone());
        options.push(Item::new(format!("settings_file = {path}"), notes));
    }
    options.extend(group("settings", test.settings.iter().map(setting)));
    if options.is_empty() {
        return "#[perf_test]".to_owned();
    }
    format!("#[{}]", list("perf_test", &options, &[], 0))
}

fn group(name: &str, items: impl Iterator<Item = Item>) -> Option<Item> {
    let items: Vec<_> = items.collect();
    (!items.is_empty()).then(|| list(name, &items, &[], 1).into())
}

fn requirement(requirement: &Requirement) -> Item {
    match requirement {
        Requirement::S3 => "s3".into(),
        Requirement::S3ReadDataset => "s3_read_dataset".into(),
        Requirement::S3PublicData => "s3_public_data".into(),
        Requirement::S3Catalog => "s3_catalog".into(),
        Requirement::ArrowFlight => "arrow_flight".into(),
        Requirement::Keeper => "keeper".into(),
        Requirement::Table(name) => format!("table = {}", string(name)).into(),
    }
}

fn root_attributes(attributes: &Attributes) -> impl Iterator<Item = String> {
    let numbers = [
        ("max_ignored_relative_change", attributes.max_ignored_relative_change),
        ("max_query_seconds", attributes.max_query_time.map(|time| time.as_secs_f64())),
    ];
    let flags = [
        ("run_all_queries", attributes.run_all_queries),
        ("profile_all_queries", attributes.profile_all_queries),
        ("keep_merges_running", attributes.keep_merges_running),
        ("without_iceberg", attributes.without_iceberg),
    ];
    // Unlike `Display`, `Debug` gives a huge number an exponent.
    let number = |number: f64| format!("{number:?}").trim_end_matches(".0").to_owned();
    let numbers = numbers.map(|(name, value)| Some(format!("{name} = {}", number(value?))));
    numbers.into_iter().chain(flags.map(|(name, on)| on.then(|| name.to_owned()))).flatten()
}

fn setting(Noted { notes, item: Setting { name, value } }: &Noted<Setting>) -> Item {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !is_keyword(name);
    let is_number = is_plain::<u64>(value)
        || value
            .split_once('.')
            .is_some_and(|(whole, _)| is_plain::<u64>(whole) && is_plain::<f64>(value));
    let written = |text: &String, bare| if bare { text.clone() } else { string(text) };
    Item::new(format!("{} = {}", written(name, is_word), written(value, is_number)), notes)
}
