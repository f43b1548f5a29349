//! The tables, views and dictionaries in an engine's current database.

use std::collections::{BTreeMap, BTreeSet};

use perf_runtime::internal::side::{QueryError, Session};
use perf_runtime::internal::sql::{self, Cursor, Object, Token};

#[derive(Debug, Default)]
pub struct Catalog {
    pub tables: BTreeMap<Object, Table>,
}

#[derive(Debug, Default)]
pub struct Table {
    pub engine: String,
    /// The arguments of the engine that are bare names, such as a version column.
    pub engine_arguments: Vec<String>,
    pub columns: Vec<Column>,
    /// The column that each expression of the sorting key reads first.
    pub sorting_key: Vec<String>,
    pub partition_key: Vec<String>,
    /// The columns by which `dictGet` or `joinGet` finds a row.
    pub lookup_key: Vec<String>,
    /// The SELECTs that its rows come from: its own as a view or a dictionary, or those of the
    /// materialized views that fill it.
    pub definitions: Vec<String>,
}

#[derive(Debug)]
pub struct Column {
    pub name: String,
    pub data_type: String,
    /// Empty, `DEFAULT`, `MATERIALIZED`, `ALIAS` or `EPHEMERAL`.
    pub default_kind: String,
}

const TABLES: &str = "\
    SELECT name, engine, engine_full, sorting_key, partition_key, as_select, create_table_query, \
           arrayStringConcat(dependencies_table, '\\n') \
    FROM system.tables WHERE database = currentDatabase() AND NOT startsWith(name, '.')";
const COLUMNS: &str = "\
    SELECT table, name, type, default_kind FROM system.columns \
    WHERE database = currentDatabase() ORDER BY table, position";

impl Catalog {
    pub async fn read(local: &mut Session) -> Result<Catalog, QueryError> {
        let database = local.database().to_owned();
        let mut tables = BTreeMap::<_, Table>::new();
        let mut columns = BTreeMap::<_, Vec<_>>::new();
        for row in local.rows(COLUMNS).await? {
            let Ok([table, name, data_type, default_kind]) = <[_; 4]>::try_from(row) else {
                continue;
            };
            columns.entry(table).or_default().push(Column { name, data_type, default_kind });
        }
        let (mut triggered, mut targets) = (BTreeSet::new(), Vec::new());
        for row in local.rows(TABLES).await? {
            let Ok([name, engine, engine_full, sorting, partition, select, create, views]) =
                <[_; 8]>::try_from(row)
            else {
                continue;
            };
            triggered.extend(views.lines().map(str::to_owned));
            let columns = columns.remove(&name).unwrap_or_default();
            let mut table = Table {
                engine_arguments: names_in_brackets(&engine_full),
                sorting_key: key_columns(&sorting, &columns),
                partition_key: key_columns(&partition, &columns),
                definitions: Vec::from_iter(Some(select.clone()).filter(|it| !it.is_empty())),
                engine,
                columns,
                ..Table::default()
            };
            let tokens: Vec<Token> = sql::code(&create).collect();
            let create = Cursor { rest: &tokens, database: &database };
            match table.engine.as_str() {
                "Dictionary" => table.read_dictionary(create),
                "Join" => {
                    table.lookup_key = table.engine_arguments.iter().skip(2).cloned().collect()
                }
                "MaterializedView" => {
                    targets.extend(target(create).map(|it| (name.clone(), it, select)))
                }
                _ => {}
            }
            tables.insert(Object::table(&database, &name), table);
        }
        // No INSERT triggers a refreshable view, so its target is filled like any other table.
        for (_, target, select) in targets.into_iter().filter(|it| triggered.contains(&it.0)) {
            tables.entry(target).and_modify(|table| table.definitions.push(select));
        }
        Ok(Catalog { tables })
    }

    /// Whether a `dictGet` or a `joinGet` reads the table's rows, directly or through views.
    pub fn is_looked_up(&self, object: &Object) -> bool {
        let mut read = BTreeSet::from([object]);
        loop {
            let names_one = |select: &String| {
                sql::code(select).any(|token| read.iter().any(|it| token.name() == Some(it.name())))
            };
            let mut readers = self.tables.iter().filter(|(reader, _)| !read.contains(reader));
            match readers.find(|(_, table)| table.definitions.iter().any(names_one)) {
                Some((reader, _)) => read.insert(reader),
                None => return read.iter().any(|it| !self.tables[*it].lookup_key.is_empty()),
            };
        }
    }
}

impl Table {
    /// Whether rows can be inserted into it, and are not only read from elsewhere.
    pub fn is_stored(&self) -> bool {
        holds_rows(&self.engine)
            || ["Null", "Join", "Set", "EmbeddedRocksDB"].contains(&&*self.engine)
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    fn read_dictionary(&mut self, create: Cursor) {
        if let Some(mut key) = create.after_each("PRIMARY KEY").next() {
            key.eat("(");
            while let Some(name) = key.name() {
                self.lookup_key.push(name);
                if !key.eat(",") {
                    break;
                }
            }
        }
        let Some(source) = create.after_each("SOURCE ( CLICKHOUSE (").next() else { return };
        let value = |key| {
            let token = source.after_each(key).next()?.rest.first()?;
            Some(token.name().map_or_else(|| sql::unquoted(token.text), str::to_owned))
        };
        let table = value("TABLE").map(|name| format!("SELECT * FROM {}", sql::identifier(&name)));
        self.definitions.extend(value("QUERY").or(table));
    }
}

/// Whether a table of this engine keeps its rows itself, so that reading them harms nothing.
pub fn holds_rows(engine: &str) -> bool {
    engine.ends_with("MergeTree")
        || engine.ends_with("Log") && engine != "FileLog"
        || engine == "Memory"
}

fn target(mut create: Cursor) -> Option<Object> {
    create.skip_to(&["TO", "AS"]);
    create.eat("TO").then(|| create.table())?
}

fn names_in_brackets(engine: &str) -> Vec<String> {
    let tokens: Vec<_> = sql::code(engine).skip(1).collect();
    let arguments = Cursor { rest: &tokens, database: "" }.arguments().unwrap_or_default();
    arguments.into_iter().filter_map(|mut argument| argument.name()).collect()
}

fn key_columns(key: &str, columns: &[Column]) -> Vec<String> {
    let key = format!("({key})");
    let tokens: Vec<_> = sql::code(&key).collect();
    let expressions = Cursor { rest: &tokens, database: "" }.arguments().unwrap_or_default();
    let column = |expression: &Cursor| {
        let mut names = expression.rest.iter().filter_map(Token::name);
        names.find(|name| columns.iter().any(|column| column.name == *name)).map(str::to_owned)
    };
    expressions.iter().filter_map(column).collect()
}
