//! Reads the text of `EXPLAIN indexes = 1, actions = 1`, and keeps what decides a query's work.
//!
//! Releases name, merge and describe their steps differently, so two texts of one plan seldom
//! agree. Their outlines do.

use std::fmt;

use itertools::Itertools;

use crate::sql::{self, TokenKind};

/// These steps compute or rename columns, and where they stand changes with every release.
const LAYOUT_STEPS: [&str; 2] = ["Expression", "SettingQuotaAndLimits"];
const LONGEST_CONDITION: usize = 300;

/// A plan's steps, each before its inputs.
#[derive(Debug, Default, PartialEq)]
pub struct Outline(pub Vec<Step>);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    pub depth: usize,
    pub name: String,
    /// The table or projection of a step that reads.
    pub source: Option<String>,
    /// A join's kind and strictness, such as `LEFT ANY`. `ALL` is left out.
    pub join_kind: Option<String>,
    pub algorithm: Option<String>,
    /// A join's keys, or a filter's condition.
    pub condition: Option<String>,
    pub prewhere: Option<String>,
    /// This is absent for the default order.
    pub read_order: Option<String>,
    pub indexes: Vec<Index>,
    /// The count that the step itself gives, which is all there is for a table with no index.
    granules: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Index {
    /// `PrimaryKey`, `Partition`, or `Skip` and the index's name.
    pub name: String,
    pub granules_before: u64,
    pub granules_after: u64,
}

impl Outline {
    pub fn parse<'a>(lines: impl IntoIterator<Item = &'a str>) -> Outline {
        let mut steps: Vec<Step> = Vec::new();
        // These are the indents of the kept steps that lead from the root to the current one.
        let mut ancestors: Vec<usize> = Vec::new();
        let mut is_kept = false;
        let mut indexes_at = None;
        for line in lines {
            let text = line.trim();
            let indent = line.len() - line.trim_start().len();
            indexes_at = indexes_at.filter(|start| indent > *start);
            if let Some((name, description)) = step_heading(text).filter(|_| indexes_at.is_none()) {
                ancestors.retain(|above| *above < indent);
                is_kept = !LAYOUT_STEPS.contains(&name);
                if is_kept {
                    let source = description.filter(|_| name.starts_with("ReadFrom"));
                    let source = source.map(str::to_owned);
                    steps.push(Step { depth: ancestors.len(), source, ..Step::named(name) });
                    ancestors.push(indent);
                }
            } else if let Some(step) = steps.last_mut().filter(|_| is_kept) {
                match indexes_at {
                    Some(start) => step.read_index_line(text, indent - start),
                    None if text == "Indexes:" => indexes_at = Some(indent),
                    None => step.read_property(text),
                }
            }
        }
        Outline(steps)
    }

    /// The steps that feed the one at this position, directly or not.
    pub fn inputs(&self, position: usize) -> &[Step] {
        let (depth, rest) = (self.0[position].depth, &self.0[position + 1..]);
        &rest[..rest.iter().take_while(|step| step.depth > depth).count()]
    }
}

/// Reads `Limit` and `Sorting (Sorting for ORDER BY)`, but not `Limit 3` or `Type: INNER`.
fn step_heading(text: &str) -> Option<(&str, Option<&str>)> {
    let (name, description) = match text.split_once(" (") {
        Some((name, rest)) => (name, Some(rest.strip_suffix(')')?)),
        None => (text, None),
    };
    let is_name = name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.contains(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_alphanumeric());
    is_name.then_some((name, description))
}

impl Step {
    pub fn named(name: &str) -> Step {
        Step { name: name.to_owned(), ..Step::default() }
    }

    fn read_property(&mut self, text: &str) {
        let Some((key, value)) = text.split_once(": ") else { return };
        match key {
            "Type" if self.name.contains("Join") => self.join_kind = Some(value.to_uppercase()),
            "Strictness" if !["ALL", "UNSPECIFIED"].contains(&&*value.to_uppercase()) => {
                self.join_kind
                    .iter_mut()
                    .for_each(|kind| *kind = format!("{kind} {}", value.to_uppercase()));
            }
            // Since 26.7 every hash join is wrapped so, whether it spills or not.
            "Algorithm" => {
                let inner =
                    value.strip_prefix("SpillingHashJoin(").and_then(|it| it.strip_suffix(')'));
                self.algorithm = Some(inner.unwrap_or(value).to_owned());
            }
            "Clauses" | "Filter column" => self.condition = Some(plain_condition(value)),
            "Prewhere filter column" => self.prewhere = Some(plain_condition(value)),
            "ReadType" if value != "Default" => self.read_order = Some(value.to_owned()),
            "Granules" => self.granules = value.parse().ok(),
            _ => {}
        }
    }

    fn read_index_line(&mut self, text: &str, indent: usize) {
        const HEADING_INDENT: usize = 2;
        match (text.split_once(": "), self.indexes.last_mut()) {
            (None, _) if indent == HEADING_INDENT => {
                self.indexes.push(Index { name: text.to_owned(), ..Index::default() });
            }
            (Some(("Name", name)), Some(index)) => index.name = format!("{} {name}", index.name),
            (Some(("Granules", counts)), Some(index)) => {
                let mut counts = counts.split('/').filter_map(|count| count.parse().ok());
                (index.granules_after, index.granules_before) =
                    counts.next_tuple().unwrap_or_default();
            }
            _ => {}
        }
    }

    /// The granules that the step reads, and all that its table has.
    pub fn granules(&self) -> Option<(u64, u64)> {
        let counted = || self.indexes.iter().filter(|index| index.granules_before > 0);
        let read = counted().map(|index| index.granules_after).min().or(self.granules)?;
        Some((read, counted().map(|index| index.granules_before).max().unwrap_or(read)))
    }
}

/// Leaves out of a condition the table numbers, quotes, types and hashes that releases add to it.
fn plain_condition(text: &str) -> String {
    let text = text.strip_suffix(" (removed)").unwrap_or(text);
    let is_type = |word: &str| word.starts_with(|c: char| c.is_ascii_uppercase());
    let mut plain = String::new();
    let mut tokens = sql::tokens(text).peekable();
    while let Some(token) = tokens.next() {
        let word = token.text;
        if text[..token.offset].ends_with(' ') {
            plain.push(' ');
        }
        plain += match word.split_once('_') {
            _ if word.starts_with("__table") && tokens.next_if(|next| next.is(".")).is_some() => "",
            _ if word.starts_with("__set") => "set",
            _ if word.contains("_runtime_filter") => "runtime_filter",
            Some(("", kind)) if is_type(kind) && plain.ends_with(['\'', ']', ')']) => "",
            Some((value, kind)) if is_type(kind) && is_constant(value) => value,
            _ if token.kind == TokenKind::QuotedName => token.name().unwrap_or(word),
            _ => word,
        };
    }
    match plain.char_indices().nth(LONGEST_CONDITION) {
        Some((end, _)) => format!("{}…", &plain[..end]),
        None => plain,
    }
}

fn is_constant(text: &str) -> bool {
    text == "NULL" || text.parse::<f64>().is_ok()
}

impl fmt::Display for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.0.iter().flat_map(|step| {
            let indent = "  ".repeat(step.depth);
            let details = step.details().into_iter().map(|detail| format!("· {detail}"));
            [step.heading()].into_iter().chain(details).map(move |line| format!("{indent}{line}"))
        });
        write!(f, "{}", lines.format("\n"))
    }
}

impl Step {
    fn heading(&self) -> String {
        let about =
            [&self.source, &self.join_kind, &self.algorithm].into_iter().flatten().join(", ");
        if about.is_empty() { self.name.clone() } else { format!("{} ({about})", self.name) }
    }

    fn details(&self) -> Vec<String> {
        let texts = [
            ("Condition", &self.condition),
            ("PREWHERE", &self.prewhere),
            ("Order", &self.read_order),
        ];
        let texts = texts
            .into_iter()
            .filter_map(|(name, text)| Some(format!("{name}: {}", text.as_ref()?)));
        let indexes = self.indexes.iter().filter(|index| index.is_useful()).map(|index| {
            format!("{} keeps {} of {}", index.name, index.granules_after, index.granules_before)
        });
        let granules = self.granules().map(|(read, all)| format!("Granules: {read}/{all}"));
        texts.chain(indexes).chain(granules).collect()
    }
}

impl Index {
    pub fn is_useful(&self) -> bool {
        self.granules_after < self.granules_before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "\
Expression (Project names)
  Limit (preliminary LIMIT (without OFFSET))
  Limit 3
    Join (JOIN FillRightFirst)
    Type: LEFT
    Strictness: ALL
    Algorithm: HashJoin
    Clauses: [(_CAST(__table1.a, 'Int64'_String)) = (__table2.u2.age)]
      Expression
      Actions: INPUT :: 0 -> a UInt32 : 0
        ReadFromMergeTree (t)
        ReadType: Default
        Granules: 2
        Prewhere info
          Prewhere filter column: and(equals(__table1.a, 5_UInt8), in(k, __set_UInt8_12_34)) (removed)
        Indexes:
          PrimaryKey
            Keys:
              Key
            Granules: 9/9
          Skip
            Name: i
            Granules: 2/9
      ReadFromMergeTree (users)
      Granules: 1";

    #[test]
    fn an_outline_keeps_the_work_and_drops_the_layout() {
        let expected = "\
Limit
  Join (LEFT, HashJoin)
  · Condition: [(_CAST(a, 'Int64')) = (u2.age)]
    ReadFromMergeTree (t)
    · PREWHERE: and(equals(a, 5), in(k, set))
    · Skip i keeps 2 of 9
    · Granules: 2/9
    ReadFromMergeTree (users)
    · Granules: 1/1";
        assert_eq!(Outline::parse(OLD.lines()).to_string(), expected);

        let new = (OLD.replace(" (without OFFSET)", "").replace("u2.age", "`u2.age`"))
            .replace("HashJoin", "SpillingHashJoin(HashJoin)")
            .replace("__table1", "__table3")
            .replace("_12_34", "_56_78");
        let new = format!("Expression\n  {}", new.replace('\n', "\n  "));
        assert_eq!(Outline::parse(new.lines()).to_string(), expected);
    }
}
