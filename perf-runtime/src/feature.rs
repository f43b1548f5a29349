//! Tells the user which Cargo feature their crate lacks.

/// The message for `what`, which was asked of a build without the feature.
pub fn missing(what: &str, feature: &str) -> String {
    format!(
        "{what} needs the feature `{feature}`: add features = [\"{feature}\"] to perf-runtime in \
         Cargo.toml"
    )
}

/// Nothing implements this, so the compiler prints the message below at each `t.workload(…)`.
#[cfg(not(feature = "workloads"))]
#[diagnostic::on_unimplemented(
    message = "a workload needs the feature `workloads`: add features = [\"workloads\"] to perf-runtime in Cargo.toml",
    label = "this build has no workloads"
)]
pub trait Workloads {}
