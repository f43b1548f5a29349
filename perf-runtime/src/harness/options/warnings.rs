//! Warns about values that are valid, but probably not what was meant.

use super::{Layer, Options, values};
use crate::plan::Plan;
use crate::source::sql_file;

impl Options {
    /// A test's own threshold is a fraction, so `0.05` is easily typed for 5%.
    pub(super) fn threshold_warning(&self) -> Option<String> {
        self.measuring.threshold.filter(|fraction| *fraction < 0.01)?;
        let given = self.given.iter().find(|given| given.name == "threshold")?;
        let text = given.values.first().filter(|text| !text.contains('%'))?;
        Some(format!(
            "{}: {text} means {text}%; write 5 for 5%, or add `%` if you mean it",
            given.place
        ))
    }

    /// A mistyped `--param` would leave the test's own value in force. A variable or a key may be
    /// meant for tests that are not at hand.
    pub(in crate::harness) fn unused_parameters(&self, plans: &[&Plan]) -> Vec<String> {
        let flags = self.given.iter().filter(|it| it.name == "param" && it.layer == Layer::Flag);
        let pairs = flags.flat_map(|given| &given.values).flat_map(|text| values::pair(text));
        pairs
            .filter(|(name, _)| !plans.iter().any(|plan| sql_file::uses_parameter(plan, name)))
            .map(|(name, _)| {
                format!("--param {name}: no statement of this run has `{{{name}:Type}}`")
            })
            .collect()
    }
}
