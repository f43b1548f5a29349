//! Collects one query's joins and filters from its tree.

use std::collections::BTreeSet;

use itertools::Itertools;
use perf_runtime::internal::dataset::DataType;
use perf_runtime::internal::sql::{self, Object};

use super::expression::{Constant, Expression, Field};
use super::resolve::Resolver;
use super::tree::{NodeId, Tree};

const CONDITION_CLAUSES: [&str; 5] = ["WHERE", "PREWHERE", "HAVING", "QUALIFY", "JOIN EXPRESSION"];
const NEGATIONS: [(&str, &str); 6] = [
    ("notEquals", "equals"),
    ("notIn", "in"),
    ("notLike", "like"),
    ("notILike", "ilike"),
    ("notEmpty", "empty"),
    ("isNotNull", "isNull"),
];

#[derive(Debug, Default)]
pub struct Findings {
    /// The pairs of columns that the query equates.
    pub joins: BTreeSet<[Field; 2]>,
    /// Conditions on one field each. The query finds rows if those of each scan hold together.
    pub required: BTreeSet<Expression>,
    /// Every other condition on one field, such as the one in a `countIf`.
    pub optional: BTreeSet<Expression>,
    /// Each field that is read, with the function that takes it, or else an empty name.
    pub uses: BTreeSet<(Field, String)>,
}

impl Findings {
    pub fn add(&mut self, resolver: &Resolver) {
        let tree = resolver.tree;
        for (id, node) in tree.nodes.iter().enumerate() {
            match node.kind() {
                "FUNCTION" => self.add_call(resolver, id),
                "COLUMN" => {
                    self.add_use(&resolver.expression(id), "");
                    // USING gives a column one definition from each side.
                    if let [left, right] = tree.under(id, "EXPRESSION") {
                        self.add_join(&resolver.expression(*left), &resolver.expression(*right));
                    }
                }
                _ => {}
            }
            for condition in CONDITION_CLAUSES.iter().flat_map(|clause| tree.under(id, clause)) {
                self.require(resolver, *condition);
            }
        }
    }

    fn require(&mut self, resolver: &Resolver, id: NodeId) {
        let (tree, node) = (resolver.tree, &resolver.tree.nodes[id]);
        let arguments = tree.under(id, "ARGUMENTS");
        let is_using = node.kind() == "COLUMN"
            && tree.nodes[id].parent.is_some_and(|it| tree.nodes[it].kind() == "LIST");
        match (node.word("function_name"), arguments) {
            _ if is_using => {}
            (Some("and"), _) => arguments.iter().for_each(|it| self.require(resolver, *it)),
            (Some("arrayExists" | "arrayAll"), [lambda, ..]) => {
                tree.under(*lambda, "EXPRESSION").iter().for_each(|it| self.require(resolver, *it));
            }
            _ => self.required.extend(conjuncts(resolver.expression(id))),
        }
    }

    fn add_call(&mut self, resolver: &Resolver, id: NodeId) {
        let (tree, node) = (resolver.tree, &resolver.tree.nodes[id]);
        let (name, arguments) =
            (node.word("function_name").unwrap_or_default(), tree.under(id, "ARGUMENTS"));
        let call = resolver.expression(id);
        self.add_use(&call, "");
        if let Some(first) = arguments.first() {
            self.add_use(&resolver.expression(*first), name);
        }
        let items = |id: NodeId| match resolver.expression(id) {
            Expression::Call(name, items) if name == "tuple" => items,
            other => vec![other],
        };
        match (name, arguments) {
            ("equals" | "isNotDistinctFrom", [left, right]) => {
                items(*left).iter().zip(items(*right)).for_each(|(a, b)| self.add_join(a, &b));
            }
            ("in" | "notIn" | "globalIn" | "globalNotIn", [left, query]) => {
                for (position, item) in items(*left).iter().enumerate() {
                    self.add_join(item, &resolver.output(*query, position));
                }
            }
            _ => {
                let table = looked_up_table(tree, id, resolver.database);
                let table = table.and_then(|table| resolver.catalog.tables.get(&table));
                let given = arguments.iter().skip(if name == "dictHas" { 1 } else { 2 });
                let key = table.iter().flat_map(|table| &table.lookup_key);
                for (item, column) in given.flat_map(|id| items(*id)).zip(key) {
                    self.add_join(&item, &resolver.looked_up(id, column));
                }
            }
        }
        // `indexOf` gives a number, but has been read as a search for its value.
        let is_condition = ["UInt8", "Bool"].contains(&DataType::of(node.result_type()).family)
            || name == "indexOf";
        if let Expression::Call(name, arguments) = call
            && is_condition
        {
            // A condition that leaves rows out should have some to leave out.
            let opposite = NEGATIONS.iter().find(|(negation, _)| *negation == name);
            let name = opposite.map_or(name, |(_, opposite)| (*opposite).to_owned());
            let is_comparison = arguments.iter().any(Expression::is_constant)
                || ["empty", "isNull"].contains(&&*name);
            let condition = Expression::Call(name, arguments);
            if is_comparison && condition.field().is_some() {
                self.optional.insert(condition);
            }
        }
    }

    fn add_use(&mut self, expression: &Expression, function: &str) {
        if let Some(field) = expression.field() {
            let function = if matches!(expression, Expression::Field(_)) { function } else { "" };
            self.uses.insert((field.clone(), function.to_owned()));
        }
    }

    fn add_join(&mut self, left: &Expression, right: &Expression) {
        // Times already meet, since they span the same days.
        let is_key =
            |field: &&Field| field.path.is_empty() && !DataType::of(&field.data_type).is_time();
        if let Some((left, right)) = left.field().filter(is_key).zip(right.field().filter(is_key))
            && left.scan != right.scan
        {
            self.joins.insert([left.clone(), right.clone()]);
        }
    }

    /// Every condition, with its field.
    pub fn conditions(&self) -> impl Iterator<Item = (&Field, &Expression)> {
        self.required.iter().chain(&self.optional).filter_map(|it| Some((it.field()?, it)))
    }

    /// The required conditions of each scan.
    pub fn scans(&self) -> Vec<Vec<(&Field, &Expression)>> {
        let conditions = self.required.iter().filter_map(|it| Some((it.field()?, it)));
        let scans = conditions.into_group_map_by(|(field, _)| field.scan);
        scans.into_iter().sorted().map(|(_, conditions)| conditions).collect()
    }
}

/// Conditions on one field each that together make `condition` true, as far as there are any.
fn conjuncts(condition: Expression) -> Vec<Expression> {
    match condition {
        Expression::Call(name, arguments) if name == "and" => {
            arguments.into_iter().flat_map(conjuncts).collect()
        }
        _ if condition.field().is_some() => vec![condition],
        // `(a, b) IN ((1, 2), …)` is true of its first tuple.
        Expression::Call(name, arguments) if name == "in" || name == "equals" => {
            let [Expression::Call(tuple, items), Expression::Constant(values)] = &arguments[..]
            else {
                return Vec::new();
            };
            let equal = |(item, text): (&Expression, &String)| {
                let value = Constant::read(&sql::literal(text), "String");
                conjuncts(Expression::Call(
                    "equals".into(),
                    vec![item.clone(), Expression::Constant(value)],
                ))
            };
            let is_plain = tuple == "tuple" && !values.is_computed;
            items.iter().zip(&values.texts).filter(|_| is_plain).flat_map(equal).collect()
        }
        Expression::Call(name, arguments) if name == "or" => {
            arguments.into_iter().map(conjuncts).find(|it| !it.is_empty()).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

/// The dictionary of a `dictGet`, or the table of a `joinGet`.
pub fn looked_up_table(tree: &Tree, call: NodeId, database: &str) -> Option<Object> {
    let function = tree.nodes[call].word("function_name")?;
    ["dictGet", "dictHas", "joinGet"].iter().find(|start| function.starts_with(**start))?;
    let name = &tree.nodes[*tree.under(call, "ARGUMENTS").first()?];
    let name =
        name.between("constant_value", "constant_value_type").filter(|it| it.starts_with('\''))?;
    sql::table_named(&sql::unquoted(name), database)
}
