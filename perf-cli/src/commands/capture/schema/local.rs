//! Rewrites a CREATE statement so that one server can run it alone, with no secret in it.

use std::collections::BTreeSet;

use itertools::Itertools;
use perf_runtime::internal::sql::{self, Object, Token, TokenKind};

use super::clauses::{Create, Kind, is_comment, is_select};
use super::columns;
use crate::commands::capture::engine::Vocabulary;
use crate::commands::capture::error::Reason;
use crate::commands::capture::syntax::{self, is_at};
use crate::commands::capture::{isolate, settings};

pub const PLAIN_ENGINE: &str = "ENGINE = MergeTree ORDER BY tuple()";

/// What a definition said before it was made local.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub rewrites: Vec<String>,
    /// It only passes queries on to this table, as `Distributed` does.
    pub stands_for: Option<Object>,
    /// Its rows come from a queue or another system, so a capture never reads them.
    pub is_remote: bool,
    pub dictionary_source: Option<DictionarySource>,
}

#[derive(Clone, Debug)]
pub enum DictionarySource {
    Table(Object),
    Select(String),
}

/// One statement on its way to being local.
pub struct Rewrite<'a> {
    pub database: &'a str,
    pub known: &'a Vocabulary,
    pub history: History,
}

impl Rewrite<'_> {
    pub fn note(&mut self, rewrite: impl Into<String>) {
        self.history.rewrites.push(rewrite.into());
    }

    pub fn without_cluster(&mut self, text: &str) -> String {
        let tokens = syntax::tokens(text);
        let is_clause = |at: &usize| tokens[*at].is("ON") && is_at(&tokens, at + 1, "CLUSTER");
        let head = tokens.iter().take_while(|token| !token.is("SELECT")).count();
        let Some(at) = (0..head.saturating_sub(2)).find(is_clause) else { return text.to_owned() };
        // A migration tool may have a placeholder there, such as `${CLUSTER}` or `{{ .cluster }}`.
        let name = &tokens[at + 2..];
        let mut depth = 0;
        let more = name.iter().take_while(|token| {
            depth += i32::from(token.is("{")) - i32::from(token.is("}"));
            depth > 0 || token.is("$")
        });
        let last = name[more.count().min(name.len() - 1)];
        self.note("ON CLUSTER is removed");
        syntax::edited(text, vec![(tokens[at].offset..last.end(), String::new())])
    }

    /// The last step for every statement, which refuses whatever the others have missed.
    pub fn isolated(&mut self, text: &str) -> Result<String, Reason> {
        let plain = isolate::without_keys(text);
        if plain.is_some() {
            self.note("encryption is removed, with its key");
        }
        let text = plain.as_deref().unwrap_or(text);
        let local = isolate::check(text, self.database, self.known)?;
        if local != text {
            self.note("cluster() reads the local table");
        }
        Ok(local)
    }

    pub fn create(&mut self, text: &str, create: &Create<'_, '_>) -> Result<String, Reason> {
        let (mut kind, is_refreshed) = (create.kind, create.clause("REFRESH").is_some());
        let clauses = match (kind, create.target(self.database)) {
            (Kind::Dictionary, _) => self.dictionary(text, create),
            (Kind::MaterializedView, Some(target)) if is_refreshed => {
                kind = Kind::View;
                let select = format!("AS SELECT * FROM {}", syntax::qualified(&target));
                self.history.stands_for = Some(target);
                vec![select]
            }
            _ => {
                if is_refreshed {
                    kind = Kind::Table;
                    self.note("the refreshable view became a table");
                }
                self.table(text, create, kind)
            }
        };
        let verb = if create.replaces { "CREATE OR REPLACE" } else { "CREATE" };
        let unless = if create.yields { " IF NOT EXISTS" } else { "" };
        let name = syntax::qualified(&create.object);
        self.isolated(&format!("{verb} {}{unless} {name} {}", kind.keywords(), clauses.join(" ")))
    }

    /// The clauses of a table or a view. Any that is not named here is left out.
    fn table(&mut self, text: &str, create: &Create<'_, '_>, kind: Kind) -> Vec<String> {
        let engine = create.engine().map(|(name, given)| self.engine(text, &name, &given));
        let is_replaced = engine.as_deref() == Some(PLAIN_ENGINE);
        let is_merge_tree = engine.as_ref().is_none_or(|engine| engine.contains("MergeTree"));
        let mut kept = Vec::new();
        for &clause in &create.clauses {
            let as_it_is = text[syntax::span(clause)].to_owned();
            match clause[0].text.to_ascii_uppercase().as_str() {
                "(" => kept.push(columns::list(text, clause, &[], &mut self.history.rewrites)),
                "TO" => kept.push(as_it_is),
                "ENGINE" => kept.extend(engine.clone()),
                "ORDER" | "PARTITION" | "PRIMARY" | "SAMPLE" if !is_replaced => kept.push(as_it_is),
                "SETTINGS"
                    if !is_replaced && (create.clause("REFRESH").is_none() || !kept.is_empty()) =>
                {
                    kept.push(self.table_settings(&as_it_is, is_merge_tree));
                }
                "TTL" => self.note("the TTL is removed, so that no row expires"),
                "DEFINER" | "SQL" => self.note("its definer and SQL SECURITY are removed"),
                "AS" if is_select(clause) && kind != Kind::Table => {
                    kept.push(self.select(text, clause))
                }
                "AS" if is_select(clause) => {
                    let is_needed = create.clause("(").is_none();
                    kept.extend(is_needed.then(|| format!("EMPTY {}", self.select(text, clause))));
                }
                "AS" if is_at(clause, 2, "(") && !isolate::is_local_table_function(&clause[1]) => {
                    kept.push(self.replace_engine(&format!("{}()", clause[1].text)));
                }
                "AS" => kept.push(as_it_is),
                _ => {}
            }
        }
        kept
    }

    pub fn select(&mut self, text: &str, mut clause: &[Token<'_>]) -> String {
        if is_comment(&clause[clause.len() - 2..]) {
            clause = &clause[..clause.len() - 2];
        }
        let known = self.known;
        self.without_settings(&text[syntax::span(clause)], |name| settings::is_kept(name, known))
    }

    pub fn table_settings(&mut self, clause: &str, is_merge_tree: bool) -> String {
        let known = self.known;
        self.without_settings(clause, |name| {
            !["disk", "storage_policy", "table_disk"].contains(&name)
                && !name.ends_with("_workload")
                && (!is_merge_tree || known.table_settings.contains(name))
        })
    }

    fn without_settings(&mut self, text: &str, keeps: impl Fn(&str) -> bool) -> String {
        let mut removed = BTreeSet::new();
        let rest = settings::filtered(text, keeps, &mut removed);
        removed.into_iter().for_each(|name| self.note(format!("the setting {name} is removed")));
        rest
    }

    fn engine(&mut self, text: &str, name: &str, arguments: &[&[Token<'_>]]) -> String {
        let local = name.strip_prefix("Replicated").or(name.strip_prefix("Shared")).unwrap_or(name);
        let is_text = |it: &&[Token]| it.iter().any(|token| token.kind == TokenKind::String);
        let names_keeper =
            local != name && arguments.iter().take(2).filter(|it| is_text(it)).count() == 2;
        let (local, arguments) = match local {
            // Its rules are in the server's configuration.
            "GraphiteMergeTree" => ("MergeTree", &[][..]),
            // Its arguments are a TTL and a folder.
            "EmbeddedRocksDB" => (local, &[][..]),
            "Distributed" | "Buffer" | "Alias" | "Dictionary" => {
                let target =
                    arguments.get(usize::from(local == "Distributed")..).unwrap_or_default();
                self.history.stands_for = syntax::table_in_arguments(target, self.database);
                self.note(format!("the engine {name} became MergeTree"));
                return PLAIN_ENGINE.to_owned();
            }
            _ if local == "Merge" || sql::is_self_contained(local) => {
                (local, &arguments[if names_keeper { 2 } else { 0 }..])
            }
            _ => return self.replace_engine(name),
        };
        if local != name {
            self.note(format!("the engine {name} became {local}"));
        }
        match arguments.iter().map(|it| &text[syntax::span(it)]).join(", ") {
            list if list.is_empty() => format!("ENGINE = {local}"),
            list => format!("ENGINE = {local}({list})"),
        }
    }

    fn replace_engine(&mut self, name: &str) -> String {
        self.history.is_remote = true;
        self.note(format!(
            "the engine {name} became MergeTree, without its arguments and settings"
        ));
        PLAIN_ENGINE.to_owned()
    }

    /// The source is left empty here. It is filled in once the tables have their names.
    fn dictionary(&mut self, text: &str, create: &Create<'_, '_>) -> Vec<String> {
        let source = create.clause("SOURCE").unwrap_or_default();
        let holder = create.object.database().unwrap_or_default();
        self.history.dictionary_source = dictionary_source(source, holder);
        // An expression is written in the dialect of the source.
        let removed =
            if self.history.dictionary_source.is_some() { &[][..] } else { &["EXPRESSION"] };
        let mut kept = Vec::new();
        for &clause in &create.clauses {
            let as_it_is = text[syntax::span(clause)].to_owned();
            match clause[0].text.to_ascii_uppercase().as_str() {
                "(" => kept.push(columns::list(text, clause, removed, &mut self.history.rewrites)),
                "PRIMARY" | "RANGE" => kept.push(as_it_is),
                "SOURCE" => kept.push("SOURCE(NULL())".to_owned()),
                "LIFETIME" => {
                    self.note("its LIFETIME is 0, so that it is not reloaded during a measurement");
                    kept.push("LIFETIME(0)".to_owned());
                }
                "LAYOUT" if as_it_is.to_ascii_uppercase().contains("SSD_CACHE") => {
                    self.note("its cache is in memory, in place of a file");
                    let layout = clause[2].text.to_ascii_uppercase().replace("SSD_", "");
                    kept.push(format!("LAYOUT({layout}(SIZE_IN_CELLS 1000000))"));
                }
                "LAYOUT" => kept.push(as_it_is),
                "SETTINGS" => self.note("its SETTINGS are removed"),
                _ => {}
            }
        }
        kept
    }
}

/// What `SOURCE(CLICKHOUSE(…))` reads. Its host, user and password are never looked at.
fn dictionary_source(clause: &[Token<'_>], database: &str) -> Option<DictionarySource> {
    let options = syntax::brackets(clause.get(3..)?).filter(|_| clause[2].is("CLICKHOUSE"))?;
    let option = |key| {
        let mut pairs = options[1..].iter().tuples();
        pairs.find(|(name, _)| name.is(key)).and_then(|(_, value)| syntax::constant(&[*value]))
    };
    if let Some(query) = option("QUERY") {
        return Some(DictionarySource::Select(syntax::without_comments(&query)));
    }
    let table = Object::table(&option("DB").unwrap_or(database.to_owned()), &option("TABLE")?);
    Some(match option("WHERE") {
        Some(condition) => DictionarySource::Select(syntax::without_comments(&format!(
            "SELECT * FROM {} WHERE {condition}",
            syntax::qualified(&table)
        ))),
        None => DictionarySource::Table(table),
    })
}
