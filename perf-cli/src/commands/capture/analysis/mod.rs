//! Finds the join keys, filters and literals of queries.
//!
//! An engine that holds the schema resolves the names, so aliases, `USING`, parameters and SQL
//! functions mean here what they mean to ClickHouse.

mod catalog;
mod expression;
mod findings;
mod resolve;
mod tree;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use perf_runtime::internal::side::{QueryError, Session, SessionConfig};
use perf_runtime::internal::sql::{self, Cursor, Object};

pub use self::catalog::{Catalog, Table, holds_rows};
pub use self::expression::{ColumnId, Expression, Field, Step};
pub use self::findings::Findings;
use self::resolve::Resolver;
use self::tree::Tree;

/// Views may read each other many times over.
const MOST_NODES: usize = 100_000;
const MOST_BRANCHES: usize = 8;

pub struct Query {
    pub name: String,
    pub sql: String,
    pub settings: BTreeMap<String, String>,
    pub parameters: BTreeMap<String, String>,
}

#[derive(Debug, Default)]
pub struct Analysis {
    pub catalog: Catalog,
    pub queries: Vec<Findings>,
    /// Each set holds columns that some JOIN, `IN (SELECT …)` or `dictGet` equates.
    pub keys: Vec<BTreeSet<ColumnId>>,
    /// Each names a query that could not be analysed, and says why.
    pub notes: Vec<String>,
}

/// `local` must have the queries' tables in its current database, and no rows in them.
pub async fn analyse(local: &mut Session, queries: &[Query]) -> Result<Analysis, QueryError> {
    let mut analysis = Analysis { catalog: Catalog::read(local).await?, ..Analysis::default() };
    let mut definitions = HashMap::new();
    for query in queries {
        match tree(local, &analysis.catalog, query, &mut definitions).await {
            Ok(tree) => analysis.add(&tree, local.database()),
            Err(why @ QueryError::Server { .. }) => {
                let why = first_line(&why);
                analysis.notes.push(format!(
                    "the data ignores the filters and joins of {}: {why}",
                    query.name
                ));
            }
            Err(why) => return Err(why),
        }
    }
    Ok(analysis)
}

impl Analysis {
    /// For each place where a query reads the table: its filters on that table, as one condition.
    pub fn conditions(&self, table: &Object) -> Vec<String> {
        let scans = self.queries.iter().flat_map(Findings::scans);
        scans
            .filter(|scan| scan[0].0.column.table == *table)
            .map(|scan| condition(&scan))
            .unique()
            .collect()
    }

    fn add(&mut self, tree: &Tree, database: &str) {
        let branches =
            |id: usize| tree.under(id, "QUERIES").len().max(tree.nodes[id].definitions.len() + 1);
        let branches = (0..tree.nodes.len()).map(branches).max().unwrap_or_default();
        let mut findings = Findings::default();
        for branch in 0..branches.min(MOST_BRANCHES) {
            findings.add(&Resolver {
                tree,
                catalog: &self.catalog,
                database,
                branch,
                steps: 0.into(),
            });
        }
        for pair in &findings.joins {
            let mut key: BTreeSet<_> = pair.iter().map(|field| field.column.clone()).collect();
            let overlapping =
                self.keys.extract_if(.., |other| !other.is_disjoint(&key)).collect_vec();
            key.extend(overlapping.into_iter().flatten());
            self.keys.push(key);
        }
        self.queries.push(findings);
    }
}

/// The SQL that is true of a row which meets all of the conditions.
pub fn condition(conditions: &[(&Field, &Expression)]) -> String {
    conditions.iter().map(|(field, condition)| field.on_row(condition.sql(None))).join(" AND ")
}

/// The start of an error, without the statement that the server goes on to quote.
pub fn first_line(why: &QueryError) -> String {
    why.to_string().lines().next().unwrap_or_default().chars().take(200).collect()
}

/// The query's tree, with the definition of each view and dictionary that it reads.
async fn tree(
    local: &mut Session,
    catalog: &Catalog,
    query: &Query,
    explained: &mut HashMap<String, Vec<String>>,
) -> Result<Tree, QueryError> {
    let mut config = SessionConfig { parameters: query.parameters.clone(), ..local.config() };
    config.settings.extend(query.settings.clone());
    config.parameters.extend(view_arguments(&query.sql));
    // Only the analyzer has a query tree.
    config.settings.retain(|name, _| !name.ends_with("_analyzer"));
    let mut session = local.side().session(config).await?;
    let mut tree = Tree::default();
    tree.add(&explain(&mut session, &sql::select_of(&query.sql).unwrap_or_default()).await?);

    let database = local.database().to_owned();
    for id in 0..MOST_NODES {
        if id >= tree.nodes.len() || tree.nodes.len() > MOST_NODES {
            break;
        }
        let read = resolve::table_of(&tree, id, &database).and_then(|it| catalog.tables.get(&it));
        let looked_up = findings::looked_up_table(&tree, id, &database);
        let looked_up = looked_up.map(|it| format!("SELECT * FROM {}", sql::identifier(it.name())));
        for select in read.iter().flat_map(|table| &table.definitions).chain(&looked_up) {
            if !explained.contains_key(select) || sql::parameters(select).next().is_some() {
                explained.insert(
                    select.clone(),
                    explain(&mut session, select).await.unwrap_or_default(),
                );
            }
            if !explained[select].is_empty() {
                let root = tree.add(&explained[select]);
                tree.nodes[id].definitions.push(root);
            }
        }
    }
    Ok(tree)
}

/// What a query passes to views with parameters, as in `FROM orders_of(client = 7)`.
fn view_arguments(query: &str) -> Vec<(String, String)> {
    let tokens = sql::code(query).collect_vec();
    let cursor = Cursor { rest: &tokens, database: "" };
    let tables = cursor.after_each("FROM").chain(cursor.after_each("JOIN"));
    let arguments =
        tables.filter_map(|mut view| view.table().and_then(|_| view.arguments())).flatten();
    let assignment = |mut argument: Cursor| {
        let name = argument.name().filter(|_| argument.eat("="))?;
        Some(match argument.rest {
            [text] if text.text.starts_with('\'') => (name, sql::unquoted(text.text)),
            value => (name, value.iter().map(|token| token.text).collect()),
        })
    };
    arguments.filter_map(assignment).collect()
}

async fn explain(session: &mut Session, select: &str) -> Result<Vec<String>, QueryError> {
    // The first pass resolves names. The others would rewrite the query.
    Ok(session.rows(&format!("EXPLAIN QUERY TREE passes = 1 {select}")).await?.concat())
}
