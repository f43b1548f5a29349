//! Substitutions, as the parameters of a test's function.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::layout::{INDENT, Item, list};
use super::literal::{is_plain, string};
use crate::model::{Line, Noted, Substitution};
use crate::names;
use crate::template::{self, Piece};

/// These are the test's own parameter, keywords that cannot be raw, and names that clippy refuses.
const RESERVED: [&str; 7] = ["t", "self", "super", "crate", "foo", "baz", "quux"];
/// Clippy warns of a function with more parameters.
const MAX_PARAMETERS: usize = 7;

pub(super) struct Parameters<'a> {
    substitutions: &'a [Noted<Substitution>],
    /// What each name is called in `sql!`.
    placeholders: HashMap<&'a str, String>,
    used: HashSet<String>,
}

impl<'a> Parameters<'a> {
    pub fn new(substitutions: &'a [Noted<Substitution>]) -> Self {
        let stem = |name: &str| {
            let stem = names::identifier(name, "value");
            if RESERVED.contains(&stem.as_str()) { stem + "_" } else { stem }
        };
        let given: Vec<_> = substitutions.iter().map(|noted| noted.item.name.as_str()).collect();
        let chosen = names::distinct(&given, stem, |_, _| true);
        let placeholders = given.into_iter().zip(chosen).collect();
        Parameters { substitutions, placeholders, used: HashSet::new() }
    }

    /// A valid template as a format string, and the parameters that it uses.
    pub fn translate(&mut self, template: &str) -> (String, Vec<String>) {
        let pieces = template::parse(template).expect("the test was expanded");
        let text = pieces.iter().map(|piece| match *piece {
            Piece::Text(text) => text.replace('{', "{{").replace('}', "}}"),
            Piece::Placeholder { name, .. } => format!("{{{}}}", self.placeholders[name]),
        });
        let (text, used) = (text.collect(), template::names(&pieces).unique());
        let used = used.inspect(|&name| _ = self.used.insert(name.to_owned()));
        (text, used.map(|name| identifier(&self.placeholders[name])).collect())
    }

    /// Call this once every template has been translated.
    pub fn signature(&self, function: &str) -> String {
        let substitutions = self.substitutions.iter().map(|noted| self.parameter(noted));
        let parameters: Vec<_> = ["t: &mut Test".into()].into_iter().chain(substitutions).collect();
        let many = parameters.len() > MAX_PARAMETERS;
        let allowance = if many { "#[allow(clippy::too_many_arguments)]\n" } else { "" };
        format!("{allowance}{}", list(&format!("fn {function}"), &parameters, &[], 0))
    }

    fn parameter(&self, Noted { notes, item }: &Noted<Substitution>) -> Item {
        let all = |is: fn(&str) -> bool| item.values.iter().all(|value| is(&value.item));
        let number = [("<u64>", all(is_plain::<u64>)), ("<i64>", all(is_plain::<i64>))];
        let number = number.into_iter().find_map(|(name, fits)| fits.then_some(name));
        let values = item.values.iter().map(|Noted { notes, item }| {
            Item::new(if number.is_some() { item.clone() } else { string(item) }, notes)
        });
        let values = list("values", &values.collect_vec(), &item.closing, 1);
        let placeholder = &self.placeholders[item.name.as_str()];
        let parts = [
            (!self.used.contains(&item.name)).then(|| "#[allow(unused_variables)]".to_owned()),
            (*placeholder != item.name).then(|| format!("#[name = {}]", string(&item.name))),
            Some(format!("#[{values}]")),
            Some(format!("{}: Subst{}", identifier(placeholder), number.unwrap_or_default())),
        ];
        let parts = parts.into_iter().flatten().collect_vec();
        let stacked = parts.len() > 2 || values.contains('\n');
        let code = parts.join(&if stacked { format!("\n{INDENT}") } else { " ".to_owned() });
        let mut parameter = Item::new(code, notes);
        parameter.notes.above.retain(|line| *line != Line::Blank);
        parameter
    }
}

fn identifier(placeholder: &str) -> String {
    format!("{}{placeholder}", if names::is_keyword(placeholder) { "r#" } else { "" })
}
