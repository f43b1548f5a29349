//! Our SQL reader against ClickHouse's own parser, on every statement of the corpus.

use std::collections::BTreeSet;

use perf_runtime::internal::plan::Body;
use perf_runtime::internal::side::{QueryError, Session};
use perf_runtime::internal::sql::{self, Effect, StatementKind, TokenKind};
use xml_import::XmlTest;

use crate::sides::{session, start};
use crate::xml::corpus;

const UNKNOWN_SETTING: u32 = 115;

/// The corpus has few or none of these forms.
const RARE: [&str; 12] = [
    "(SELECT 1 ORDER BY 1) FORMAT Null",
    "SELECT 1 UNION ALL SELECT 2 ORDER BY 1",
    "SELECT 1 EXCEPT SELECT 2 ORDER BY 1",
    "(SELECT 1 ORDER BY 1) INTERSECT (SELECT 2)",
    "SELECT * EXCEPT (a) FROM t ORDER BY format DESC",
    "FROM t SELECT $a$;$a$, 'it''s' /* a /* ; */ b */ # ;",
    "WITH 1 AS x INSERT INTO t SELECT x",
    "INSERT INTO t (SELECT 1) FORMAT Null",
    "INSERT INTO db.table VALUES (';')",
    "INSERT INTO t SELECT format x FROM input('format String') FORMAT TSV\nd'Arc",
    "SHOW CREATE TABLE t",
    "USE d",
];

fn statements() -> Vec<String> {
    let mut statements = BTreeSet::from(RARE.map(str::to_owned));
    for file in corpus::files().0 {
        let plan = XmlTest::read(&file).plan.unwrap();
        statements.extend(plan.setup.into_iter().chain(plan.teardown).map(|step| step.sql.tested));
        for query in plan.queries {
            if let Body::Sql(timed) = query.body {
                statements.extend(timed.into_iter().map(|statement| statement.tested));
            }
        }
    }
    Vec::from_iter(statements)
}

/// Each text as the engine prints it, or `None` where it is not one valid statement.
async fn formatted(engine: &mut Session, texts: &[String]) -> Vec<Option<String>> {
    let mut printed = Vec::new();
    for batch in texts.chunks(20) {
        let list = Vec::from_iter(batch.iter().map(|text| sql::literal(text))).join(", ");
        let query = format!("SELECT ifNull(formatQueryOrNull(arrayJoin([{list}])), '')");
        printed.extend(engine.rows(&query).await.unwrap().concat());
    }
    printed.into_iter().map(|text| Some(text).filter(|text| !text.is_empty())).collect()
}

/// A node of `EXPLAIN AST`, which indents each level by one space.
#[derive(Clone, Copy)]
struct Node<'a>(&'a [String]);

impl<'a> Node<'a> {
    fn words(self) -> Vec<&'a str> {
        self.0[0].split(" (children").next().unwrap().split_whitespace().collect()
    }

    fn children(self) -> Vec<Node<'a>> {
        let depth = |line: &String| line.len() - line.trim_start().len();
        self.0[1..].chunk_by(|_, line| depth(line) > depth(&self.0[0]) + 1).map(Node).collect()
    }

    fn child(self, name: &str) -> Option<Node<'a>> {
        self.children().into_iter().rfind(|child| child.words()[0] == name)
    }

    fn is_ordered(self) -> bool {
        match (self.words()[0], &self.children()[..]) {
            ("SelectQuery", clauses) => {
                clauses.iter().any(|it| it.child("OrderByElement").is_some())
            }
            ("SelectWithUnionQuery", [branches, ..]) => {
                matches!(branches.children()[..], [only] if only.is_ordered())
            }
            _ => false,
        }
    }
}

fn assert_agrees(text: &str, printed: &str, root: Node<'_>) {
    let kind = match root.words()[0] {
        "SelectWithUnionQuery" => StatementKind::Select,
        "Explain" | "ShowCreateTableQuery" => StatementKind::Describe,
        "InsertQuery" => StatementKind::Insert,
        name if name.to_uppercase().starts_with("CREATE") => StatementKind::Create,
        name if name.to_uppercase().starts_with("DROP") || name == "TruncateQuery" => {
            StatementKind::Drop
        }
        "AlterQuery" | "OptimizeQuery" | "SYSTEM" | "DeleteQuery" | "UpdateQuery" => {
            StatementKind::Alter
        }
        "Set" => StatementKind::Set,
        "UseQuery" => StatementKind::Use,
        other => panic!("a new kind of statement, {other}: {text}"),
    };
    let last_name = root.child("Identifier").map(|name| name.words()[1..].join(" "));
    let last_name = last_name.as_deref();
    // The engine prints a clause on each line, which tries the search for a missing semicolon.
    for text in [text, printed] {
        let statement = sql::single_statement(text).unwrap_or_else(|| panic!("not one: {text}"));
        assert_eq!(sql::missing_semicolon(statement.code()), None, "{text}");
        assert_eq!(sql::kind(text), kind, "{text}");
        if kind == StatementKind::Select {
            assert_eq!(sql::orders(text), root.is_ordered(), "{text}");
            assert_eq!(sql::format_clause(text).and_then(|it| it.name()), last_name, "{text}");
        }
        if let Some(insert) = sql::insert(text) {
            let selects = root.child("SelectWithUnionQuery").is_some();
            assert_eq!(insert.select_at.is_some(), selects, "{text}");
            assert_eq!(insert.data.is_some(), !selects || printed.contains(" input("), "{text}");
        }
    }
    if matches!(root.words()[0], "InsertQuery" | "CreateQuery" | "DropQuery" | "AlterQuery")
        && let Some(name) = last_name
    {
        let effects = sql::effects(text, "home");
        let Some(Effect::Create(it) | Effect::Change(it) | Effect::Drop(it)) = effects.first()
        else {
            panic!("{effects:?} name no object: {text}")
        };
        assert_eq!(it.name(), name, "{text}");
    }
}

/// The statement without its comments and inline data, and with each string quoted anew.
fn relexed(text: &str) -> String {
    let head = sql::without_data(text);
    let (mut rebuilt, mut end) = (String::new(), 0);
    for token in sql::code(head) {
        let gap = &head[end..token.offset];
        rebuilt += if gap.trim().is_empty() { gap } else { " " };
        rebuilt += &match token.kind == TokenKind::String && token.text.starts_with('\'') {
            true if !token.text.contains("\\x") => sql::literal(&sql::unquoted(token.text)),
            _ => token.text.to_owned(),
        };
        end = token.end();
    }
    rebuilt
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn the_engine_reads_each_statement_as_we_do() {
    let (side, texts) = (start("embedded").await, statements());
    let engine = &mut session(&side).await;
    engine.execute("SET max_query_size = 10000000").await.unwrap();
    let printed = formatted(engine, &texts).await;
    let reprinted = formatted(engine, &Vec::from_iter(texts.iter().map(|it| relexed(it)))).await;
    let mut without_tree = 0;
    for ((text, printed), reprinted) in texts.iter().zip(&printed).zip(&reprinted) {
        assert_eq!(printed, reprinted, "{text}");
        let printed = printed.as_ref().unwrap_or_else(|| panic!("the engine refuses {text}"));
        match engine.rows(&format!("EXPLAIN AST {printed}")).await {
            // EXPLAIN applies the statement's settings, and some are newer than the engine.
            Err(QueryError::Server { code: Some(UNKNOWN_SETTING), .. }) => without_tree += 1,
            tree => assert_agrees(text, printed, Node(&tree.unwrap().concat())),
        }
    }

    // The texts are sorted, so a stride that is a large prime pairs all kinds of statement.
    let heads = Vec::from_iter(texts.iter().map(|text| text.trim_end_matches(';')));
    let pair = |at: usize| format!("{}\n{}", heads[at], heads[at * 7919 % heads.len()]);
    let pairs = Vec::from_iter((0..heads.len()).map(pair));
    let mut noticed = 0;
    for (pair, printed) in pairs.iter().zip(formatted(engine, &pairs).await) {
        // The engine's parser leaves whatever follows VALUES or FORMAT for later.
        if sql::missing_semicolon(pair).is_some() && sql::without_data(pair) == pair {
            assert_eq!(printed, None, "{pair}");
            noticed += 1;
        }
    }
    println!("{} statements, {without_tree} without a tree, {noticed} pairs noticed", texts.len());
    assert!(without_tree * 50 < texts.len(), "{without_tree}");
    assert!(texts.len() > 3000 && noticed * 100 > pairs.len() * 95, "{noticed} of {}", pairs.len());
}
