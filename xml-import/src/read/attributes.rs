//! The root element's attributes.

use std::time::Duration;

use perf_runtime::internal::plan::Requirement;

use super::Reader;
use super::tree::{Attribute, Element};

const KNOWN: [&str; 10] = [
    "max_ignored_relative_change",
    "max_query_seconds",
    "run_all_queries",
    "profile_all_queries",
    "keep_merges_running",
    "iceberg",
    "requires_s3",
    "requires_s3_read_dataset",
    "requires_s3_public_data",
    "requires_s3_catalog",
];

impl Reader {
    pub(super) fn root_attributes(&mut self, root: &Element) {
        root.expect_attributes(&KNOWN, &mut self.diagnostics);
        for attribute in &root.attributes {
            let on = !["0", "false", ""].contains(&attribute.value.trim().to_lowercase().as_str());
            let number = attribute.value.trim().parse::<f64>().ok().filter(|n| n.is_finite());
            let (attributes, requires) = (&mut self.test.attributes, &mut self.test.requires);
            match attribute.name.as_str() {
                "max_ignored_relative_change" => match number.filter(|n| *n >= 0.0) {
                    Some(fraction) => attributes.max_ignored_relative_change = Some(fraction.abs()),
                    None => self.bad_value(attribute, "write a fraction, such as 0.2 for 20%"),
                },
                "max_query_seconds" => {
                    let limit = number.and_then(|n| Duration::try_from_secs_f64(n).ok());
                    match limit.filter(|limit| !limit.is_zero()) {
                        Some(limit) => attributes.max_query_time = Some(limit),
                        None => self.bad_value(attribute, "write a positive number, such as 120"),
                    }
                }
                "run_all_queries" => attributes.run_all_queries = on,
                "profile_all_queries" => attributes.profile_all_queries = on,
                "keep_merges_running" => attributes.keep_merges_running = on,
                "iceberg" => attributes.without_iceberg = !on,
                "requires_s3" => requires.extend(on.then_some(Requirement::S3)),
                "requires_s3_read_dataset" => {
                    requires.extend(on.then_some(Requirement::S3ReadDataset))
                }
                "requires_s3_public_data" => {
                    requires.extend(on.then_some(Requirement::S3PublicData))
                }
                "requires_s3_catalog" => requires.extend(on.then_some(Requirement::S3Catalog)),
                _ => {}
            }
        }
    }

    pub(super) fn bad_value(&mut self, Attribute { name, value, span }: &Attribute, fix: &str) {
        self.diagnostics.error(span, format!("`{name}` cannot be {value:?}"), fix);
    }
}
