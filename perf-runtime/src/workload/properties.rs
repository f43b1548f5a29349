//! A workload's parameters, each with the place where it was given.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;

use itertools::Itertools;

use super::{Error, Result};
use crate::source::properties_file;

/// One name is suggested for another from this Jaro-Winkler similarity on.
const MIN_SIMILARITY: f64 = 0.9;

/// Every property that was given, whether the driver, the workload or the `Db` reads it.
///
/// Errors name the place, the property and what is allowed. A property that nothing reads gets a
/// warning.
#[derive(Debug, Default)]
pub struct PropertySet {
    given: BTreeMap<String, (String, Origin)>,
    asked: RefCell<BTreeSet<String>>,
}

#[derive(Debug)]
enum Origin {
    /// Files are shared between YCSB's bindings, so one may hold properties that are not for us.
    File(String),
    Direct(String),
}

impl Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Origin::File(place) | Origin::Direct(place)) = self;
        f.write_str(place)
    }
}

impl PropertySet {
    /// The value as text, without white space at its ends.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.asked.borrow_mut().insert(name.to_owned());
        self.given.get(name).map(|(value, _)| value.as_str())
    }

    /// A number within `allowed`, or `default` if none is given.
    pub fn number<T>(&self, name: &str, default: T, allowed: RangeInclusive<T>) -> Result<T>
    where
        T: FromStr + PartialOrd + Display,
    {
        let Some(text) = self.get(name) else { return Ok(default) };
        text.parse().ok().filter(|number| allowed.contains(number)).ok_or_else(|| {
            let kind = if "0.5".parse::<T>().is_ok() { "a number" } else { "a whole number" };
            self.invalid(name, format!("{kind} from {} to {}", allowed.start(), allowed.end()))
        })
    }

    /// `true` or `false`, in any case.
    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        self.choice(name, default, &[("true", true), ("false", false)])
    }

    /// What the value stands for in `choices`, in any case, or `default` if none is given.
    pub fn choice<T: Clone>(&self, name: &str, default: T, choices: &[(&str, T)]) -> Result<T> {
        let Some(text) = self.get(name) else { return Ok(default) };
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
        chosen.map(|(_, value)| value.clone()).ok_or_else(|| {
            self.invalid(
                name,
                format!("one of {}", choices.iter().map(|(word, _)| word).join(", ")),
            )
        })
    }

    /// An error saying that this property must be `allowed`: "an even number".
    pub fn invalid(&self, name: &str, allowed: impl Display) -> Error {
        Error::Failed(match self.given.get(name) {
            Some((value, origin)) => {
                format!("{origin}: `{name}` is {value:?}; it must be {allowed}")
            }
            None => format!("`{name}` is not set; it must be {allowed}"),
        })
    }

    /// Every name and value, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.given.iter().map(|(name, (value, _))| (name.as_str(), value.as_str()))
    }
}

impl PropertySet {
    /// Collects properties that were all given in one place.
    pub(crate) fn of<'a>(
        pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
        place: &str,
    ) -> PropertySet {
        let mut properties = PropertySet::default();
        for (name, value) in pairs {
            properties.set(name, value, place);
        }
        properties
    }

    pub(crate) fn set(&mut self, name: &str, value: &str, place: &str) {
        let entry = (value.trim().to_owned(), Origin::Direct(place.to_owned()));
        self.given.insert(name.trim().to_owned(), entry);
    }

    pub(crate) fn read_file(&mut self, path: &Path) -> Result {
        for property in properties_file::read(path).map_err(Error::new)? {
            let origin = Origin::File(format!("{}:{}", path.display(), property.line));
            self.given.insert(property.name, (property.value, origin));
        }
        Ok(())
    }

    /// Returns a warning for each property that was never read and looks like a mistake.
    pub(crate) fn unused(&self) -> Vec<String> {
        let asked = self.asked.borrow();
        let unused = self.given.iter().filter(|(name, _)| !asked.contains(*name));
        let warnings = unused.filter_map(|(name, (_, origin))| {
            let similarity = |known: &str| strsim::jaro_winkler(&name.to_lowercase(), known);
            let nearest = asked.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
            let warning = format!("{origin}: nothing reads the property `{name}`");
            match (nearest.filter(|known| similarity(known) >= MIN_SIMILARITY), origin) {
                (Some(known), _) => Some(format!("{warning}; did you mean `{known}`?")),
                (None, Origin::Direct(_)) => Some(warning),
                (None, Origin::File(_)) => None,
            }
        });
        warnings.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_file(text: &str) -> (PropertySet, String) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let mut properties = PropertySet::default();
        properties.read_file(file.path()).unwrap();
        (properties, file.path().display().to_string())
    }

    #[test]
    fn a_bad_value_names_the_line_the_property_and_what_is_allowed() {
        let (properties, path) = from_file("\nsize=1,000\nshare=NaN\nall=yes\n");
        assert_eq!(
            properties.number("size", 1, 1..=9).unwrap_err().to_string(),
            format!("{path}:2: `size` is \"1,000\"; it must be a whole number from 1 to 9")
        );
        let message = properties.number("share", 0.5, 0.0..=1.0).unwrap_err().to_string();
        assert!(message.ends_with("it must be a number from 0 to 1"), "{message}");
        let message = properties.flag("all", true).unwrap_err().to_string();
        assert!(message.ends_with("it must be one of true, false"), "{message}");
    }

    #[test]
    fn a_file_may_hold_other_bindings_properties_but_not_near_misses() {
        let (mut properties, path) = from_file("mongodb.url=x\nrecordCount=5\n");
        properties.set("colour", "red", "-p");
        assert_eq!(properties.get("recordcount"), None);
        let near = "nothing reads the property `recordCount`; did you mean `recordcount`?";
        let expected =
            ["-p: nothing reads the property `colour`".into(), format!("{path}:2: {near}")];
        assert_eq!(properties.unused(), expected);
    }
}
