//! An expression over the columns of stored tables.

use itertools::Itertools;
use perf_runtime::internal::dataset::DataType;
use perf_runtime::internal::sql::{self, Object, TokenKind};

/// What SQL calls an array's element inside `arrayExists`.
const ELEMENT: &str = "_element";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ColumnId {
    pub table: Object,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    /// A key of a map or of JSON, or an element of a tuple.
    Key(String),
    /// Any element of an array.
    Element,
}

/// A column, or a part of one, as a query reads it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field {
    pub column: ColumnId,
    pub path: Vec<Step>,
    /// Tells apart the places where one query reads the same table.
    pub scan: usize,
    pub data_type: String,
    /// The SQL that reads it from its table.
    pub sql: String,
    /// For an element: the SQL of its array.
    pub array: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Constant {
    /// As the query wrote it, if it is an expression.
    pub sql: String,
    /// Its value as text, or each of its items. A date is a Unix timestamp.
    pub texts: Vec<String>,
    pub data_type: String,
    pub is_computed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Expression {
    Field(Field),
    Constant(Constant),
    Call(String, Vec<Expression>),
    /// An aggregate, a subquery or anything else that one row does not decide.
    Opaque,
}

impl Field {
    pub fn key(&self, keys: &[&str], sql: String, data_type: &str) -> Field {
        let keys = keys.iter().map(|key| Step::Key((*key).to_owned()));
        let path = self.path.iter().cloned().chain(keys).collect();
        Field { path, sql, data_type: data_type.to_owned(), ..self.clone() }
    }

    pub fn element(&self) -> Option<Field> {
        let array = DataType::of(&self.data_type);
        (array.family == "Array" && self.array.is_none()).then(|| Field {
            path: [&self.path[..], &[Step::Element]].concat(),
            data_type: array.arguments.concat(),
            sql: ELEMENT.to_owned(),
            array: Some(self.sql.clone()),
            ..self.clone()
        })
    }

    /// Makes a condition on this field into one on a row of its table.
    pub fn on_row(&self, condition: String) -> String {
        match &self.array {
            Some(array) => format!("arrayExists({ELEMENT} -> {condition}, {array})"),
            None => condition,
        }
    }
}

impl Constant {
    /// Reads a value as the tree prints it, such as `Tuple_(UInt64_1, 'a')`.
    pub fn read(printed: &str, data_type: &str) -> Constant {
        let mut value = String::new();
        for token in sql::code(printed) {
            let tagged = token.text.split_once('_').filter(|_| token.kind == TokenKind::Word);
            value += tagged.map_or(token.text, |(_, rest)| rest);
        }
        let tokens = sql::code(&value).collect_vec();
        let items = tokens.split(|token| token.is_any(&[",", "(", ")", "[", "]"]));
        let mut families = sql::code(data_type).filter_map(|token| token.name());
        let has_only_dates =
            families.all(|it| ["Date", "Date32", "Tuple", "Array", "Nullable"].contains(&it));
        let text = |item: &[sql::Token]| match item {
            [] => None,
            [token] if token.kind == TokenKind::String => Some(sql::unquoted(token.text)),
            [days] if has_only_dates => {
                Some(days.text.parse::<i64>().ok()?.checked_mul(86_400)?.to_string())
            }
            _ => Some(item.iter().map(|token| token.text).collect()),
        };
        let texts = items.filter_map(text).collect();
        let parsed = DataType::of(data_type);
        let is_plain = |name: &str| {
            name.contains("Int") && !name.starts_with("Interval")
                || ["String", "Tuple", "Array", "Float64", "Nothing"].contains(&name)
        };
        let mut words = sql::code(parsed.text).filter_map(|token| token.name());
        let sql = if words.all(is_plain) { value } else { format!("CAST({value} AS {data_type})") };
        Constant { sql, texts, data_type: data_type.to_owned(), is_computed: false }
    }

    /// The SQL of the item whose value is `text`.
    pub fn item(&self, text: &str) -> Option<String> {
        let position = self.texts.iter().position(|it| it == text)? + 1;
        Some(match DataType::of(&self.data_type).family {
            "Tuple" => format!("tupleElement({}, {position})", self.sql),
            "Array" => format!("arrayElement({}, {position})", self.sql),
            _ => self.sql.clone(),
        })
    }
}

impl Expression {
    fn leaves(&self) -> Vec<&Expression> {
        match self {
            Expression::Call(_, arguments) => arguments.iter().flat_map(Self::leaves).collect(),
            leaf => vec![leaf],
        }
    }

    /// The field that decides its value, if there is exactly one.
    pub fn field(&self) -> Option<&Field> {
        let variables =
            self.leaves().into_iter().filter(|it| !matches!(it, Expression::Constant(_)));
        match variables.dedup().exactly_one() {
            Ok(Expression::Field(field)) => Some(field),
            _ => None,
        }
    }

    pub fn constants(&self) -> impl Iterator<Item = &Constant> {
        self.leaves().into_iter().filter_map(|leaf| match leaf {
            Expression::Constant(constant) => Some(constant),
            _ => None,
        })
    }

    pub fn is_constant(&self) -> bool {
        self.leaves().iter().all(|leaf| matches!(leaf, Expression::Constant(_)))
    }

    /// Whether it is a call with a bare field among its arguments.
    pub fn takes_field(&self) -> bool {
        matches!(self, Expression::Call(_, arguments) if arguments.iter().any(|it| matches!(it, Expression::Field(_))))
    }

    pub fn function(&self) -> &str {
        if let Expression::Call(name, _) = self { name } else { "" }
    }

    /// Its SQL, with `field` in the place of each field. The default is the field's own SQL.
    pub fn sql(&self, field: Option<&str>) -> String {
        match self {
            Expression::Field(own) => field.unwrap_or(&own.sql).to_owned(),
            Expression::Constant(constant) => constant.sql.clone(),
            Expression::Call(name, arguments) => {
                format!("{name}({})", arguments.iter().map(|it| it.sql(field)).join(", "))
            }
            Expression::Opaque => "NULL".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printed_constant_becomes_sql_and_texts() {
        let list = Constant::read(
            r"Tuple_(Int64_-1, 'a_b, \'c', Float64_1.5)",
            "Tuple(Int8, String, Float64)",
        );
        assert_eq!(list.sql, r"(-1,'a_b, \'c',1.5)");
        assert_eq!(list.texts, ["-1", "a_b, 'c", "1.5"]);
        let date = Constant::read("UInt64_2", "Date");
        assert_eq!((&*date.sql, &*date.texts[0]), ("CAST(2 AS Date)", "172800"));
    }
}
