//! Writes one query as a `.sql` test, with only the statements that it depends on.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use itertools::Itertools;

use crate::measure::{PlannedQuery, Rules};
use crate::outcome::{Reproducer, Symptom};
use crate::plan::{Body, Plan, Query, Share, Statement, pairing};
use crate::runner::RunConfig;
use crate::runner::inventory::Inventory;
use crate::source::sql_file;
use crate::sql::{self, Change, Effect, GlobalKind, Object, StatementKind, TokenKind};

/// The report holds a copy for each regression.
const MAX_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
enum Unwritable {
    #[error("only SQL queries have one")]
    NotSql,
    #[error("the sides run different SQL")]
    SidesDiffer,
    #[error("its SQL takes more than 1 MiB")]
    TooLarge,
    #[error("its statements do not read back from a .sql file")]
    Misread,
}

/// `existing` is what the tested side held before the test. `selected` are the queries that ran.
pub fn write(
    planned: PlannedQuery<'_>,
    symptoms: &[Symptom],
    selected: &[usize],
    config: &RunConfig,
    existing: &Inventory,
) -> Option<Reproducer> {
    let name = format!("{}.{}", planned.plan.name, planned.index);
    let script = Script::of(planned, selected, config);
    let sql = match script.text(planned, symptoms.contains(&Symptom::Result)) {
        Ok(sql) => sql,
        // Nobody expects one for these, so their absence needs no note.
        Err(Unwritable::NotSql | Unwritable::SidesDiffer) => return None,
        Err(why) => {
            return Some(Reproducer { name, notes: vec![why.to_string()], ..Default::default() });
        }
    };

    let mut options = Vec::new();
    for symptom in symptoms {
        if let Symptom::Measure(kind) = symptom {
            options.push(format!("--fail-on={}", kind.option_name()));
        }
    }
    if let Some(threshold) = planned.rules.threshold {
        options.push(format!("--threshold={}", (threshold * 1e6).round() / 1e4));
    }
    if planned.run_limit() != Rules::default().run_limit {
        options.push(format!("--max-query-seconds={}", planned.run_limit().as_secs_f64()));
    }
    options.extend(planned.rules.format.iter().map(|format| format!("--result-format={format}")));
    let stops_merges = config.stop_merges && !planned.plan.attributes.keep_merges_running;
    options.extend(stops_merges.then(|| "--stop-merges".to_owned()));

    let created: HashSet<_> =
        script.setup.iter().flat_map(|it| created_names(&it.tested)).collect();
    let tables = existing.objects.keys().filter(|it| it.database().is_some()).map(Object::name);
    let lacking = tables.filter(|it| script.names.contains(*it) && !created.contains(*it));
    let mut notes = Vec::new();
    if let lacking @ [_, ..] = &lacking.unique().collect_vec()[..] {
        notes
            .push(format!("it needs tables that the test does not create: {}", lacking.join(", ")));
    }
    let reads_a_file =
        |it: &&Statement| sql::code(sql::without_data(&it.tested)).any(|it| it.is("INFILE"));
    if script.setup.iter().any(reads_a_file) {
        notes.push("it needs the files that its INSERTs read".to_owned());
    }
    if sql.contains(sql::HIDDEN) {
        notes.push(format!("it needs a password or a key in place of each {}", sql::HIDDEN));
    }
    for (role, _) in config.sides().filter(|(_, side)| !side.extra_config.is_empty()) {
        notes.push(format!("it needs the same --{role}-config"));
    }
    Some(Reproducer { name, sql: Some(sql), options, notes })
}

/// The statements that a query depends on, in their order.
struct Script<'a> {
    settings: BTreeMap<String, String>,
    setup: Vec<&'a Statement>,
    /// The number of statements at the start of `setup` that come from `--init`.
    from_init: usize,
    teardown: Vec<&'a Statement>,
    /// Whether a needed statement differs between the sides, even one that became a setting.
    differs: bool,
    /// Every word of the query and of its setup that may name an object.
    names: HashSet<String>,
}

impl<'a> Script<'a> {
    fn of(planned: PlannedQuery<'a>, selected: &[usize], config: &'a RunConfig) -> Script<'a> {
        let (plan, query) = (planned.plan, planned.query());
        // The query may read what an earlier one wrote.
        let earlier =
            selected.iter().filter(|&&at| at < planned.index).map(|&at| &plan.queries[at]);
        let writes = earlier.flat_map(Query::statements).filter(|it| sql::writes(&it.tested));
        let steps = config.init.iter().chain(&plan.setup).map(|step| &step.sql);
        let all = steps.chain(writes).collect_vec();

        let own = query.parts().into_iter().flat_map(Query::statements);
        let words = own.flat_map(|it| words(&it.tested)).chain(plan.parameters.values().cloned());
        let (needed, names) = dependencies(&all, words.collect(), query.writes());

        let differs =
            all.iter().zip(&needed).any(|(it, &needed)| needed && it.reference != it.tested);
        let (mut settings, mut setup, mut from_init) = (BTreeMap::new(), Vec::new(), 0);
        let mut own_settings = plan.settings.clone();
        own_settings.extend(plan.parameters.iter().map(|(k, v)| (format!("param_{k}"), v.clone())));
        for (at, statement) in all.into_iter().enumerate().filter(|(at, _)| needed[*at]) {
            let is_init = at < config.init.len();
            let Some(Change::Set(assignments)) = sql::change(&statement.tested) else {
                setup.push(statement);
                from_init += usize::from(is_init);
                continue;
            };
            // A file has one value for each setting, so the one that the query saw stands.
            let values = if is_init { &mut settings } else { &mut own_settings };
            for (name, value) in assignments {
                match value {
                    Some(value) => values.insert(name, value),
                    None => values.remove(&name),
                };
            }
        }
        settings.extend(own_settings);
        let teardown = plan.teardown.iter().map(|step| &step.sql).filter(|statement| {
            let subjects = subjects(&statement.tested);
            subjects.is_empty() || subjects.iter().any(|name| names.contains(name))
        });
        Script { settings, setup, from_init, teardown: teardown.collect(), differs, names }
    }

    fn text(&self, planned: PlannedQuery<'_>, compares: bool) -> Result<String, Unwritable> {
        let query = planned.query();
        let parts = query.parts();
        if !matches!(query.body, Body::Sql(_) | Body::Load(_)) {
            return Err(Unwritable::NotSql);
        }
        let own = parts.iter().flat_map(|part| part.statements());
        let all = self.setup.iter().chain(&self.teardown).copied().chain(own).collect_vec();
        if all.iter().map(|statement| statement.tested.len()).sum::<usize>() > MAX_BYTES {
            return Err(Unwritable::TooLarge);
        }
        let has_other_settings = !pairing::differing_settings(planned.plan).is_empty();
        if self.differs || has_other_settings || all.iter().any(|it| it.reference != it.tested) {
            return Err(Unwritable::SidesDiffer);
        }

        let mut out = String::new();
        if let Body::Load(load) = &query.body {
            out += &format!("-- chperf: concurrency {}\n", load.clients);
            out.extend(load.rate.map(|rate| format!("-- chperf: rate {rate}\n")));
        }
        for (name, value) in &self.settings {
            out += &terminated(&format!("SET {}", sql::assignments([(&**name, &**value)])));
        }
        let (init, setup) = self.setup.split_at(self.from_init);
        out.extend(init.iter().map(|statement| for_setup(&statement.tested)));
        // A `USE` in `--init` does not reach the test.
        if init.iter().any(|statement| sql::kind(&statement.tested) == StatementKind::Use) {
            out += "USE default;\n";
        }
        out.extend(switches(planned.plan, true).map(|statement| for_setup(&statement)));
        out.extend(setup.iter().map(|statement| for_setup(&statement.tested)));
        let mut timed = 0;
        for part in parts {
            out += "\n";
            out.extend(part.reset.iter().map(|statement| marked("reset", &statement.tested)));
            let directive = match part.share {
                Share::Weight(weight @ 2..) => format!("weight {weight}"),
                Share::Background { every } if query.parts().len() > 1 => {
                    format!("background every {every}")
                }
                _ => "query".to_owned(),
            };
            for statement in part.statements().skip(part.reset.len()) {
                out.extend(compares.then_some("-- chperf: expect same_result\n"));
                out += &marked(&directive, &statement.tested);
                timed += 1;
            }
        }
        out += "\n";
        out.extend(self.teardown.iter().map(|statement| marked("teardown", &statement.tested)));
        out.extend(switches(planned.plan, false).map(|statement| marked("teardown", &statement)));

        let read = sql_file::parse(Path::new("reproducer.sql"), &out);
        match read.is_ok_and(|plan| plan.queries.len() == timed) {
            true => Ok(out.trim_end().to_owned() + "\n"),
            false => Err(Unwritable::Misread),
        }
    }
}

/// Returns which of the statements lead to one of the names, and all the names that they bring in.
/// A statement stays if its text does not tell what it is about.
fn dependencies(
    statements: &[&Statement],
    mut pending: Vec<String>,
    query_writes: bool,
) -> (Vec<bool>, HashSet<String>) {
    let mut by_subject = HashMap::<_, Vec<_>>::new();
    for (at, statement) in statements.iter().map(|it| &it.tested).enumerate() {
        let mut subjects = subjects(statement);
        // A view adds to the cost of an INSERT into its source.
        if query_writes && sql::code(statement).take(4).any(|token| token.is("MATERIALIZED")) {
            let sources = sql::references(statement, "").tables;
            subjects.extend(sources.iter().map(|table| table.name().to_owned()));
        }
        if subjects.is_empty() {
            subjects.push(String::new());
        }
        subjects.into_iter().for_each(|name| by_subject.entry(name).or_default().push(at));
    }
    let (mut needed, mut names) = (vec![false; statements.len()], HashSet::new());
    pending.push(String::new());
    while let Some(name) = pending.pop() {
        // These two reach tables without naming them.
        if name.eq_ignore_ascii_case("merge(") || name == "system." {
            pending.extend(by_subject.keys().cloned());
        }
        for at in by_subject.remove(&name).unwrap_or_default() {
            if !std::mem::replace(&mut needed[at], true) {
                pending.extend(words(&statements[at].tested));
            }
        }
        names.insert(name);
    }
    (needed, names)
}

/// The names of the objects that the statement creates, changes or drops.
fn subjects(statement: &str) -> Vec<String> {
    let objects = sql::named_effects(statement).into_iter().filter_map(|effect| match effect {
        Effect::Create(it) | Effect::Change(it) | Effect::Drop(it) => Some(it),
        _ => None,
    });
    // A workload or a user acts on a query that does not name it.
    let is_named_in_use = |object: &Object| match object {
        Object::Global(kind, _) => {
            matches!(kind, GlobalKind::Function | GlobalKind::NamedCollection)
        }
        _ => true,
    };
    objects.filter(is_named_in_use).map(|object| object.name().to_owned()).collect()
}

fn created_names(statement: &str) -> Vec<String> {
    let objects = sql::named_effects(statement).into_iter().filter_map(|effect| match effect {
        Effect::Create(it) | Effect::Move(_, it) => Some(it),
        _ => None,
    });
    objects.map(|object| object.name().to_owned()).collect()
}

/// Whatever in the statement may be the name of an object. A dictionary is named in a string, and
/// its source may be a whole query in one. `merge(` and `system.` keep the symbol that follows them.
fn words(statement: &str) -> Vec<String> {
    let mut words = Vec::new();
    for (token, next) in
        sql::code(sql::without_data(statement)).map(Some).chain([None]).tuple_windows()
    {
        let Some(token) = token else { continue };
        match (token.kind, next) {
            (TokenKind::Word, Some(next)) if token.is_any(&["merge", "system"]) => {
                words.extend([token.text.to_owned(), format!("{}{}", token.text, next.text)]);
            }
            (TokenKind::Word, _) => words.push(token.text.to_owned()),
            (TokenKind::QuotedName | TokenKind::String, _) => {
                let text = sql::unquoted(token.text);
                let parts = text.split(|c: char| !c.is_alphanumeric() && c != '_');
                words.extend(parts.chain(text.split('.')).chain([&*text]).map(str::to_owned));
            }
            _ => {}
        }
    }
    words
}

/// The statements that switch the test's failpoints before setup, or after teardown.
fn switches(plan: &Plan, is_setup: bool) -> impl Iterator<Item = String> {
    plan.failpoints.iter().map(move |failpoint| {
        let action = if failpoint.enable && is_setup { "ENABLE" } else { "DISABLE" };
        format!("SYSTEM {action} FAILPOINT {}", sql::identifier(&failpoint.name))
    })
}

/// Before the first query, only what is not plainly a change needs a comment to be read as setup.
fn for_setup(statement: &str) -> String {
    use StatementKind::*;
    match sql::kind(statement) {
        Create | Insert | Alter | Drop | Use => terminated(statement),
        _ => marked("setup", statement),
    }
}

fn marked(directive: &str, statement: &str) -> String {
    format!("-- chperf: {directive}\n{}", terminated(statement))
}

/// Hides the secrets too. A comment or a row of data would swallow a semicolon on its own line.
fn terminated(statement: &str) -> String {
    let data = sql::insert(statement).and_then(|insert| insert.data);
    let end = match sql::tokens(statement).last() {
        _ if data.is_some_and(|data| !data.is_values()) => "\n\n;",
        Some(last) if last.kind == TokenKind::Comment => "\n;",
        Some(last) if last.is(";") => "",
        _ => ";",
    };
    format!("{}{end}\n", sql::without_secrets(statement))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The reproducer of the file's last query must hold exactly the lines that start with `+`.
    #[track_caller]
    fn expect_kept(lines: &[&str]) {
        let text = lines.iter().map(|line| &line[1..]).join(";\n");
        let plan = sql_file::parse(Path::new("t.sql"), &text).unwrap();
        let (index, rules) = (plan.queries.len() - 1, &Rules::default());
        let (selected, config) = (Vec::from_iter(0..=index), RunConfig::default());
        let planned = PlannedQuery { plan: &plan, index, rules };
        let sql = write(planned, &[Symptom::Time], &selected, &config, &Inventory::default());
        let sql = sql.unwrap().sql.unwrap();
        for line in lines {
            assert_eq!(sql.contains(&line[1..]), line.starts_with('+'), "{line} in\n{sql}");
        }
    }

    #[test]
    fn views_dictionaries_and_functions_bring_their_sources() {
        expect_kept(&[
            "+SET max_threads = 1",
            "+CREATE DATABASE db",
            "+CREATE TABLE raw (a UInt64) ENGINE = Null",
            "+CREATE TABLE db.sums (a UInt64) ENGINE = Memory",
            "+CREATE MATERIALIZED VIEW feed TO db.sums AS SELECT a FROM raw",
            "-CREATE TABLE other (a UInt64) ENGINE = Memory",
            "-CREATE MATERIALIZED VIEW copy TO other AS SELECT a FROM raw",
            "+CREATE TABLE `the words` (a UInt64, b String) ENGINE = Memory",
            "+CREATE DICTIONARY d (a UInt64, b String) PRIMARY KEY a SOURCE(CLICKHOUSE(TABLE 'the words')) LAYOUT(FLAT()) LIFETIME(0)",
            "+CREATE FUNCTION word AS x -> dictGet('default.d', 'b', x)",
            "-CREATE FUNCTION unused AS x -> x",
            "+INSERT INTO raw SELECT -- why\n1",
            "+INSERT INTO `the words` FORMAT CSV\n1,other\n\n",
            "-INSERT INTO other VALUES (1)",
            "-SELECT count() FROM other",
            "+SELECT word(a) FROM db.sums",
            "-DROP TABLE other",
            "+DROP TABLE raw",
        ]);
    }

    #[test]
    fn a_write_keeps_its_views_and_its_reset() {
        expect_kept(&[
            "+CREATE TABLE sink (a UInt64) ENGINE = Memory",
            "+CREATE TABLE source (a UInt64) ENGINE = Memory",
            "+CREATE MATERIALIZED VIEW feed ENGINE = Memory AS SELECT a FROM sink",
            "-CREATE TABLE other (a UInt64) ENGINE = Memory",
            "-CREATE MATERIALIZED VIEW copy ENGINE = Memory AS SELECT a FROM other",
            "--- chperf: query\nINSERT INTO other SELECT 1",
            "+-- chperf: reset\nTRUNCATE TABLE sink",
            "+-- chperf: query\nINSERT INTO sink SELECT a FROM source",
        ]);
    }

    #[test]
    fn a_pattern_may_reach_any_table() {
        let create = "+CREATE TABLE part_1 (a UInt64) ENGINE = Memory";
        expect_kept(&[create, "+SELECT a FROM merge('^part_')"]);
    }
}
