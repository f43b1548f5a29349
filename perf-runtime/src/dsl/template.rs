//! Text with markers in it, and its expansions.

use std::collections::BTreeMap;
use std::fmt;

use super::marker::{self, Altered, Marker, Segment};
use crate::plan::expand::{self, TooLarge};
use crate::plan::{Role, Sides, Statement};
use crate::source::text;

pub struct Template(Vec<Piece>);

enum Piece {
    Text(String),
    Subst { name: String, labels: Vec<String>, texts: Vec<Template> },
    Sides(Sides<Template>),
}

/// One value for each substitution that some templates use.
#[derive(Default)]
pub struct Choice(BTreeMap<String, Chosen>);

struct Chosen {
    position: usize,
    label: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Altered(#[from] Altered),
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    #[error(
        "a `Subst` or `Sides` takes no width, sign or precision; format the values themselves, with `Subst::map`"
    )]
    Padded,
    #[error("two substitutions are named `{0}`; rename one")]
    Namesakes(String),
    #[error(
        "a reset statement uses the substitution `{0}`, which its query does not; use it in both"
    )]
    NotChosen(String),
}

/// Every combination of the substitutions that the templates use on either side, in order.
pub fn choices<'a>(
    templates: impl IntoIterator<Item = &'a Template>,
) -> Result<Vec<Choice>, Error> {
    let mut used = BTreeMap::new();
    let mut longest_bytes = 0;
    for template in templates {
        template.collect_labels(&mut used)?;
        longest_bytes += template.longest_bytes();
    }
    let counts = used.iter().map(|(&name, labels)| (name, labels.len())).collect();
    let chosen = |(name, position): (&str, usize)| {
        (name.to_owned(), Chosen { position, label: used[name][position].clone() })
    };
    let combinations = expand::combinations(&counts, longest_bytes)?;
    Ok(combinations.into_iter().map(|row| Choice(row.into_iter().map(chosen).collect())).collect())
}

impl Template {
    pub fn parse(text: &str) -> Result<Template, Error> {
        let piece = |segment| match segment {
            Segment::Text(text) => Ok(Piece::Text(text.to_owned())),
            Segment::Marker(Marker::Subst { name, labels, texts }) => {
                let texts = texts.iter().map(|text| Template::parse(text));
                Ok(Piece::Subst { name, labels, texts: texts.collect::<Result<_, _>>()? })
            }
            Segment::Marker(Marker::Sides(Sides { reference, tested })) => {
                Ok(Piece::Sides(Sides {
                    reference: Template::parse(&reference)?,
                    tested: Template::parse(&tested)?,
                }))
            }
            Segment::Marker(Marker::Padded) => Err(Error::Padded),
        };
        marker::segments(text)?.into_iter().map(piece).collect::<Result<_, _>>().map(Template)
    }

    /// Each side's text, trimmed.
    pub fn render(&self, choice: &Choice) -> Result<Statement, Error> {
        let mut sides = Statement::default();
        for (role, rendered) in sides.iter_mut() {
            let mut untrimmed = String::new();
            self.write(choice, role, &mut untrimmed)?;
            rendered.push_str(text::trim(&untrimmed));
        }
        Ok(sides)
    }

    fn write(&self, choice: &Choice, role: Role, out: &mut String) -> Result<(), Error> {
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => out.push_str(text),
                Piece::Subst { name, texts, .. } => {
                    let text = choice.0.get(name).and_then(|chosen| texts.get(chosen.position));
                    text.ok_or_else(|| Error::NotChosen(name.clone()))?.write(choice, role, out)?;
                }
                Piece::Sides(sides) => sides[role].write(choice, role, out)?,
            }
        }
        Ok(())
    }

    fn collect_labels<'a>(
        &'a self,
        used: &mut BTreeMap<&'a str, &'a [String]>,
    ) -> Result<(), Error> {
        for piece in &self.0 {
            if let Piece::Subst { name, labels, .. } = piece
                && used.insert(name, labels).is_some_and(|earlier| earlier != labels)
            {
                return Err(Error::Namesakes(name.clone()));
            }
            piece.alternatives().into_iter().try_for_each(|inner| inner.collect_labels(used))?;
        }
        Ok(())
    }

    fn longest_bytes(&self) -> usize {
        let longest = |piece: &Piece| match piece {
            Piece::Text(text) => text.len(),
            _ => piece.alternatives().into_iter().map(Template::longest_bytes).max().unwrap_or(0),
        };
        self.0.iter().map(longest).sum()
    }
}

impl Piece {
    fn alternatives(&self) -> Vec<&Template> {
        match self {
            Piece::Text(_) => Vec::new(),
            Piece::Subst { texts, .. } => texts.iter().collect(),
            Piece::Sides(sides) => vec![&sides.reference, &sides.tested],
        }
    }
}

/// Shows each marker by its name, for messages.
impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => f.write_str(text),
            Piece::Subst { name, .. } => write!(f, "{{{name}}}"),
            Piece::Sides(Sides { reference, tested }) => write!(f, "{reference} → {tested}"),
        })
    }
}

impl Choice {
    /// Adds the substitutions that this choice lacks.
    pub fn or(self, mut other: Choice) -> Choice {
        other.0.extend(self.0);
        other
    }

    /// Whether it has this value of the substitution, or does not use the substitution.
    pub fn agrees_with(&self, name: &str, position: usize) -> bool {
        self.0.get(name).is_none_or(|chosen| chosen.position == position)
    }

    pub fn values(&self) -> BTreeMap<String, String> {
        self.0.iter().map(|(name, chosen)| (name.clone(), chosen.label.clone())).collect()
    }
}
