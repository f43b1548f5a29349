//! A column's type, read one level deep.

use crate::sql::{self, Cursor};

#[derive(Clone, Debug, PartialEq)]
pub struct DataType<'a> {
    /// The type without `Nullable`, `LowCardinality` and `SimpleAggregateFunction` around it.
    pub text: &'a str,
    pub family: &'a str,
    pub arguments: Vec<&'a str>,
}

impl<'a> DataType<'a> {
    pub fn of(text: &'a str) -> DataType<'a> {
        let tokens: Vec<_> = sql::code(text).collect();
        let family = tokens.first().map_or("", |token| token.text);
        let mut cursor = Cursor { rest: tokens.get(1..).unwrap_or_default(), database: "" };
        let arguments = cursor.arguments().unwrap_or_default();
        let span = |it: &Cursor| &text[it.rest[0].offset..it.rest[it.rest.len() - 1].end()];
        let arguments: Vec<_> = arguments.iter().map(span).collect();
        match (family, arguments.last()) {
            ("Nullable" | "LowCardinality" | "SimpleAggregateFunction", Some(inner)) => {
                DataType::of(inner)
            }
            _ => DataType { text, family, arguments },
        }
    }

    /// The arguments of a `Tuple` or a `JSON` as names and types. An unnamed one has its position.
    pub fn elements(&self) -> Vec<(String, &'a str)> {
        let element = |(at, text): (usize, &&'a str)| {
            let mut tokens = sql::code(text);
            match (tokens.next(), tokens.next()) {
                (Some(name), Some(next)) if !next.is("(") => {
                    (name.name().unwrap_or_default().to_owned(), &text[next.offset..])
                }
                _ => ((at + 1).to_string(), *text),
            }
        };
        self.arguments.iter().enumerate().map(element).collect()
    }

    /// The bits that an integer type has for a value that is not negative.
    pub fn integer_bits(&self) -> Option<u32> {
        let width: u32 = self.family.trim_start_matches('U').strip_prefix("Int")?.parse().ok()?;
        Some(width - u32::from(self.family.starts_with('I')))
    }

    pub fn is_fraction(&self) -> bool {
        self.family.contains("Float") || self.family.starts_with("Decimal")
    }

    pub fn is_time(&self) -> bool {
        self.family.starts_with("Date")
    }

    pub fn is_string(&self) -> bool {
        self.family.ends_with("String") && !self.family.contains("Line")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrappers_are_removed_and_elements_named() {
        assert_eq!(DataType::of("LowCardinality(Nullable(String))").text, "String");
        assert_eq!(DataType::of("SimpleAggregateFunction(sum, Int16)").integer_bits(), Some(15));
        let tuple = DataType::of("Tuple(`a b` Enum8('x, y' = 1), Map(String, UInt8))");
        let expected = [("a b".into(), "Enum8('x, y' = 1)"), ("2".into(), "Map(String, UInt8)")];
        assert_eq!(tuple.elements(), expected);
    }
}
