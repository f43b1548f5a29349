//! Traces a node of a query's tree through subqueries and views, down to stored tables.

use std::cell::Cell;

use itertools::Itertools;
use perf_runtime::internal::dataset::DataType;
use perf_runtime::internal::sql::{self, Object};

use super::catalog::Catalog;
use super::expression::{ColumnId, Constant, Expression, Field};
use super::tree::{NodeId, Tree};

/// Subqueries that each use a column twice would make an expression grow without bound.
const MOST_STEPS: u32 = 300;
/// These return one of the values of their first argument.
const SELECTORS: [&str; 6] = ["any", "anyLast", "min", "max", "argMin", "argMax"];

pub struct Resolver<'a> {
    pub tree: &'a Tree,
    pub catalog: &'a Catalog,
    pub database: &'a str,
    /// Which source to follow where there are several, as in a `UNION`.
    pub branch: usize,
    pub steps: Cell<u32>,
}

impl Resolver<'_> {
    pub fn expression(&self, id: NodeId) -> Expression {
        self.start(|| self.node(id))
    }

    /// The column at this position of a subquery.
    pub fn output(&self, query: NodeId, position: usize) -> Expression {
        self.start(|| self.projection(query, position))
    }

    /// A column of the table that a `dictGet` or a `joinGet` reads.
    pub fn looked_up(&self, call: NodeId, name: &str) -> Expression {
        self.start(|| self.named(*self.tree.nodes[call].definitions.first()?, name, ""))
    }

    fn start(&self, trace: impl FnOnce() -> Option<Expression>) -> Expression {
        self.steps.set(0);
        trace().unwrap_or(Expression::Opaque)
    }

    fn node(&self, id: NodeId) -> Option<Expression> {
        if self.steps.replace(self.steps.get() + 1) > MOST_STEPS {
            return None;
        }
        match self.tree.nodes[id].kind() {
            "COLUMN" => self.column(id),
            "CONSTANT" => self.constant(id),
            "FUNCTION" => self.call(id),
            _ => None,
        }
    }

    fn column(&self, id: NodeId) -> Option<Expression> {
        let (tree, node) = (self.tree, &self.tree.nodes[id]);
        let (name, source) = (node.between("column_name", "result_type")?, node.source?);
        let is_namesake =
            |it: &&NodeId| tree.nodes[**it].between("column_name", "result_type") == Some(name);
        let element = |array: NodeId| match self.node(array)? {
            // The query goes on to pick one array of a `Nested` column.
            nested if nested.function() == "nested" => Some(nested),
            array => array.field()?.element().map(Expression::Field),
        };
        match tree.nodes[source].kind() {
            "ARRAY_JOIN" => {
                let joined = tree.under(source, "JOIN EXPRESSIONS").iter().find(is_namesake)?;
                element(*tree.under(*joined, "EXPRESSION").first()?)
            }
            "LAMBDA" | "ARGUMENTS" => {
                // The lambda is the first argument, and its arrays follow in order.
                let arguments = tree.under(tree.enclosing(source, "FUNCTION")?, "ARGUMENTS");
                let parameters = tree.under(*arguments.first()?, "ARGUMENTS");
                element(*arguments.get(1 + parameters.iter().position(|it| is_namesake(&it))?)?)
            }
            _ => match tree.under(id, "EXPRESSION").first() {
                // An ALIAS column, or one that USING has merged.
                Some(definition) => self.node(*definition),
                None => self.named(source, name, node.result_type()),
            },
        }
    }

    /// The column of this name in a table or a subquery.
    fn named(&self, source: NodeId, name: &str, data_type: &str) -> Option<Expression> {
        let node = &self.tree.nodes[source];
        let Some(object) = table_of(self.tree, source, self.database) else {
            return self.projection(source, self.tree.position(source, name)?);
        };
        let table = self.catalog.tables.get(&object)?;
        let own = table.is_stored().then_some(None);
        let sources = own.into_iter().chain(node.definitions.iter().map(Some)).collect_vec();
        if let Some(definition) = sources.get(self.branch % sources.len().max(1))? {
            return self.named(**definition, name, data_type);
        }
        // The name may go on to a subcolumn, as in `payload.user.id`.
        let ends = name.match_indices('.').map(|(at, _)| at).chain([name.len()]);
        let column = ends.rev().find_map(|end| table.column(&name[..end]))?;
        let whole = Field {
            column: ColumnId { table: object, name: column.name.clone() },
            path: Vec::new(),
            scan: source,
            data_type: column.data_type.clone(),
            sql: sql::identifier(&column.name),
            array: None,
        };
        match name[column.name.len()..].strip_prefix('.') {
            Some(path) => subcolumn(&whole, path, sql::identifier(name), data_type),
            None => Some(Expression::Field(whole)),
        }
    }

    fn projection(&self, query: NodeId, position: usize) -> Option<Expression> {
        match self.tree.under(query, "QUERIES") {
            [] => self.node(*self.tree.under(query, "PROJECTION").get(position)?),
            queries => self.projection(queries[self.branch % queries.len()], position),
        }
    }

    fn constant(&self, id: NodeId) -> Option<Expression> {
        let node = &self.tree.nodes[id];
        let printed = node.between("constant_value", "constant_value_type")?;
        let mut constant = Constant::read(printed, node.between("constant_value_type", "")?);
        // The tables are empty, so the value of a scalar subquery means nothing.
        if let Some(source) = self.tree.under(id, "EXPRESSION").first() {
            let source = self.node(*source).filter(Expression::is_constant)?;
            (constant.sql, constant.is_computed) = (source.sql(None), true);
        }
        Some(Expression::Constant(constant))
    }

    fn call(&self, id: NodeId) -> Option<Expression> {
        let node = &self.tree.nodes[id];
        let (name, ids) = (node.word("function_name")?, self.tree.under(id, "ARGUMENTS"));
        if node.word("function_type") != Some("ordinary") {
            return self.node(*ids.first().filter(|_| SELECTORS.contains(&name))?);
        }
        let arguments =
            ids.iter().map(|id| self.node(*id).unwrap_or(Expression::Opaque)).collect_vec();
        if let (Some(source), Some(Expression::Constant(attribute))) =
            (node.definitions.first(), arguments.get(1))
            && name != "dictHas"
        {
            return self.named(*source, attribute.texts.first()?, "");
        }
        // Its SQL would name a dictionary of this engine, and conditions are sent to the server.
        if name.starts_with("dict") || name.starts_with("joinGet") {
            return None;
        }
        let call = Expression::Call(name.to_owned(), arguments);
        Some(part_read_by(&call, node.result_type()).unwrap_or(call))
    }
}

/// The table that a `TABLE` node reads.
pub fn table_of(tree: &Tree, id: NodeId, database: &str) -> Option<Object> {
    let node = Some(&tree.nodes[id]).filter(|node| node.kind() == "TABLE")?;
    let name = node.word("table_name")?.strip_prefix(database)?.strip_prefix('.')?;
    Some(Object::table(database, name))
}

/// Reads a call that picks a part of a column, or that looks among an array's elements.
fn part_read_by(call: &Expression, result_type: &str) -> Option<Expression> {
    let Expression::Call(name, arguments) = call else { return None };
    let (whole, rest) = arguments.split_first()?;
    let keys = rest.iter().flat_map(Expression::constants).flat_map(|it| &it.texts);
    let keys = keys.map(String::as_str).collect_vec();
    let field = match whole {
        Expression::Field(field) => field,
        // Its first argument names the arrays that follow.
        Expression::Call(nested, arrays) if nested == "nested" => {
            let position = whole.constants().next()?.texts.iter().position(|it| keys == [it])?;
            return arrays.get(position + 1)?.field()?.element().map(Expression::Field);
        }
        _ => return None,
    };
    let has_keys = !rest.is_empty() && rest.iter().all(Expression::is_constant);
    let key = |keys| Some(Expression::Field(field.key(keys, call.sql(None), result_type)));
    let among = |function: &str| {
        let arguments = vec![Expression::Field(field.element()?), rest.first()?.clone()];
        Some(Expression::Call(function.to_owned(), arguments))
    };
    let reads_json = ["JSONExtract", "simpleJSONExtract", "visitParamExtract"];
    match (name.as_str(), DataType::of(&field.data_type).family) {
        ("arrayElement" | "arrayJoin", "Array") => field.element().map(Expression::Field),
        ("has" | "indexOf", "Array") => among("equals"),
        ("hasAny" | "hasAll", "Array") => among("in"),
        _ if !has_keys => None,
        ("arrayElement", "Map") | ("tupleElement", _) => key(&keys),
        ("has" | "mapContains" | "mapContainsKey", "Map") => {
            let sql = format!("toString({}[{}])", field.sql, rest.first()?.sql(None));
            let value = Expression::Field(field.key(&keys, sql, "String"));
            Some(Expression::Call("notEmpty".into(), vec![value]))
        }
        ("getSubcolumn", _) => subcolumn(field, keys.first()?, call.sql(None), result_type),
        ("CAST" | "_CAST", "Dynamic") => key(&[]),
        // Its last argument is a type.
        ("JSONExtract", _) => key(keys.split_last()?.1),
        _ if reads_json.iter().any(|start| name.starts_with(start)) => key(&keys),
        _ => None,
    }
}

/// A path of a tuple or of JSON, without a type such as `.:String` at its end.
fn subcolumn(field: &Field, path: &str, sql: String, data_type: &str) -> Option<Expression> {
    let keys = path.split('.').take_while(|key| !key.starts_with(':')).collect_vec();
    let has_paths = ["Tuple", "JSON", "Dynamic"].contains(&DataType::of(&field.data_type).family);
    has_paths.then(|| Expression::Field(field.key(&keys, sql, data_type)))
}
