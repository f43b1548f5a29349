//! A column's type as far as comparing needs it: its family, and where it holds floats.

use crate::sql::{self, Token};

/// Types of one family print equal values alike, such as UInt8 and Nullable(Int64).
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Float32,
    Float64,
    /// A float that varies so much between runs that only two digits are compared.
    RoughFloat,
    /// Compared as text. It holds the family's name.
    Exact(String),
    /// An array, a tuple or a map, with the types that its items take in turn.
    Nested(char, Vec<Type>),
}

/// One piece of a value as TabSeparated prints it.
pub enum Piece<'a> {
    Text(&'a [u8]),
    Float32(f32),
    Float64(f64),
    RoughFloat(f32),
}

impl Type {
    pub fn parse(name: &str) -> Type {
        Type::of(&sql::code(name).collect::<Vec<_>>())
    }

    fn of(tokens: &[Token<'_>]) -> Type {
        let (name, inside) = match tokens {
            // An element of a named tuple starts with its name.
            [_, next, ..] if !next.is("(") => return Type::of(&tokens[1..]),
            [name, _, inside @ .., _] => (name.text, inside),
            _ => (tokens.first().map_or("", |name| name.text), &[][..]),
        };
        let mut depth = 0;
        let arguments = inside.split(move |token| {
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            depth == 0 && token.is(",")
        });
        let mut arguments = arguments.map(Type::of);
        let array = |item| Type::Nested('[', vec![item]);
        let point = || Type::Nested('(', vec![Type::Float64; 2]);
        let family = |name: &str| Type::Exact(name.to_owned());
        match name {
            "Nullable" | "LowCardinality" | "SimpleAggregateFunction" => {
                arguments.by_ref().last().unwrap_or(family(name))
            }
            "Array" => Type::Nested('[', arguments.collect()),
            "Tuple" => Type::Nested('(', arguments.collect()),
            "Map" => Type::Nested('{', arguments.collect()),
            "Nested" => array(Type::Nested('(', arguments.collect())),
            "Point" => point(),
            "Ring" | "LineString" => array(point()),
            "Polygon" | "MultiLineString" => array(array(point())),
            "MultiPolygon" => array(array(array(point()))),
            "Float32" | "BFloat16" => Type::Float32,
            "Float64" => Type::Float64,
            "FixedString" | "Enum8" | "Enum16" => family("String"),
            "Bool" => family("Int"),
            // The digits at the end of a name are a width.
            _ => family(name.replace("UInt", "Int").trim_end_matches(char::is_numeric)),
        }
    }

    /// The type to compare two columns by, if they are of one family.
    pub fn common(&self, other: &Type) -> Option<Type> {
        match (self, other) {
            (Type::Float32, Type::Float64) | (Type::Float64, Type::Float32) => Some(Type::Float32),
            (Type::Nested(kind, items), Type::Nested(other_kind, others))
                if kind == other_kind && items.len() == others.len() =>
            {
                let items = items.iter().zip(others).map(|(item, other)| item.common(other));
                Some(Type::Nested(*kind, items.collect::<Option<_>>()?))
            }
            // The type of a bare NULL, or of the items of an empty array, fits any other.
            (Type::Exact(nothing), any) | (any, Type::Exact(nothing)) if nothing == "Nothing" => {
                Some(any.clone())
            }
            _ => (self == other).then(|| self.clone()),
        }
    }

    /// The same type, with its floats compared to fewer digits where that is still possible.
    pub fn coarser(&self) -> Type {
        match self {
            Type::Float64 => Type::Float32,
            Type::Float32 => Type::RoughFloat,
            Type::Nested(kind, items) => {
                Type::Nested(*kind, items.iter().map(Type::coarser).collect())
            }
            other => other.clone(),
        }
    }

    pub fn has_floats(&self) -> bool {
        match self {
            Type::Float32 | Type::Float64 | Type::RoughFloat => true,
            Type::Exact(_) => false,
            Type::Nested(_, items) => items.iter().any(Type::has_floats),
        }
    }

    /// Splits a value into its finite floats and the text around them.
    pub fn split<'a>(&self, value: &'a [u8], emit: &mut impl FnMut(Piece<'a>)) {
        let text = || str::from_utf8(value).ok();
        match self {
            Type::Float32 | Type::RoughFloat => {
                let piece = if *self == Type::Float32 { Piece::Float32 } else { Piece::RoughFloat };
                let float =
                    text().and_then(|text| text.parse().ok()).filter(|x: &f32| x.is_finite());
                emit(float.map_or(Piece::Text(value), piece));
            }
            Type::Float64 => {
                let float =
                    text().and_then(|text| text.parse().ok()).filter(|x: &f64| x.is_finite());
                emit(float.map_or(Piece::Text(value), Piece::Float64));
            }
            Type::Nested(open, types) if self.has_floats() => match value {
                [first, inside @ .., _] if char::from(*first) == *open => {
                    emit(Piece::Text(&value[..1]));
                    items(inside)
                        .zip(types.iter().cycle())
                        .for_each(|(item, of)| of.split(item, emit));
                    emit(Piece::Text(&value[value.len() - 1..]));
                }
                _ => emit(Piece::Text(value)),
            },
            _ => emit(Piece::Text(value)),
        }
    }
}

/// Splits at each `,` and `:` outside strings and brackets.
fn items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut depth, mut quote, mut escaped) = (0, None, false);
    list.split(move |&byte| {
        match (quote, byte) {
            _ if std::mem::take(&mut escaped) => {}
            (Some(_), b'\\') => escaped = true,
            (Some(open), _) => quote = quote.filter(|_| byte != open),
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'[' | b'(' | b'{') => depth += 1,
            (None, b']' | b')' | b'}') => depth -= 1,
            (None, _) => return depth == 0 && matches!(byte, b',' | b':'),
        }
        false
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn floats(name: &str, value: &str) -> Vec<f64> {
        let mut found = Vec::new();
        Type::parse(name).split(value.as_bytes(), &mut |piece| match piece {
            Piece::Text(_) => {}
            Piece::Float32(float) | Piece::RoughFloat(float) => found.push(float.into()),
            Piece::Float64(float) => found.push(float),
        });
        found
    }

    #[test]
    fn floats_are_found_by_type_and_never_by_their_look() {
        assert_eq!(floats("Decimal(18, 2)", "1.5"), [0.0; 0]);
        assert_eq!(floats("String", "1.5"), [0.0; 0]);
        assert_eq!(floats("Array(Nullable(Float64))", "[1.5,NULL,nan,-2e-9]"), [1.5, -2e-9]);
        let named = "Tuple(`a b` Enum8('x,(' = 1), d Decimal(9, 1), f Map(String, Array(Float32)))";
        assert_eq!(floats(named, r"('x,(',1.5,{'\'2.5:]':[3.5],'':[]})"), [3.5]);
        assert_eq!(floats("SimpleAggregateFunction(sum, Float64)", "3"), [3.0]);
        assert_eq!(floats("Ring", "[(1,2.5)]"), [1.0, 2.5]);
    }

    #[test]
    fn only_types_of_one_family_can_be_compared() {
        let fit = |a, b| Type::parse(a).common(&Type::parse(b)).is_some();
        assert!(fit("UInt8", "Nullable(Int64)") && fit("String", "LowCardinality(FixedString(2))"));
        assert!(fit("Array(Float32)", "Array(Float64)") && fit("Array(Nothing)", "Array(UUID)"));
        assert!(fit("DateTime", "DateTime64(3, 'UTC')") && fit("Tuple(a Date)", "Tuple(Date32)"));
        assert!(!fit("String", "UInt8") && !fit("Float64", "Decimal(9, 2)"));
        assert!(!fit("DateTime", "Time") && !fit("Array(UInt8)", "Array(String)"));
        assert!(!fit("Tuple(UInt8)", "Tuple(UInt8, UInt8)"));
    }
}
