//! Tells the user which Cargo feature their crate lacks.

/// The message for `what`, which was asked of a build without the feature.
#[allow(dead_code, reason = "a build with every feature lacks none")]
pub fn missing(what: &str, feature: &str) -> String {
    format!(
        "{what} needs the feature `{feature}`: add features = [\"{feature}\"] to perf-runtime in \
         Cargo.toml"
    )
}
