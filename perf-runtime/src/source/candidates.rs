//! Reads the candidates of a ranking from files.

use std::path::Path;

use itertools::Itertools;

use super::sql_file;
use crate::plan::{Candidate, Plan, Problem, Query, Statement, Step};
use crate::sql::{self, Effect, Object, StatementKind};

/// The test with a file's statements worked into its setup. The file may be a folder of migrations.
pub fn read(path: &Path, name: &str, test: &Plan) -> Result<Candidate, Problem> {
    let own = sql_file::read_steps(path)?;
    let candidate = Candidate { setup: combine(&test.setup, &own), ..Candidate::of(name, test) };
    // A misspelt name would leave the shared table in place, and the candidate would merely tie.
    for step in own.iter().filter(|step| !sql::code(&step.sql.tested).take(4).any(is_view)) {
        let Some(table @ Object::Table { .. }) = created(step) else { continue };
        let others = candidate.setup.iter().filter(|other| *other != step).map(|other| &other.sql);
        let mut others = others.chain(test.queries.iter().flat_map(Query::statements));
        if !others.any(|sql| mentions(sql, table.name())) {
            let message = format!(
                "no other statement uses `{}`; give it the name of the table that it stands for",
                table.name()
            );
            return Err(Problem { origin: step.origin.clone(), message });
        }
    }
    match own.iter().find_map(|step| undoing(step, &own, &candidate.setup)) {
        Some(problem) => Err(problem),
        None => Ok(candidate),
    }
}

/// Finds a shared statement that would leave a candidate's statement without effect.
fn undoing(step: &Step, own: &[Step], setup: &[Step]) -> Option<Problem> {
    let table = created(step).or_else(|| altered(step)).filter(|it| it.database().is_some())?;
    let (before, after) = setup.split_at(setup.iter().position(|other| other == step)?);
    let is_it = |other: Option<Object>| other.is_some_and(|other| other.name() == table.name());
    let has = |step: &Step, words: &[&str]| {
        sql::code(sql::without_data(&step.sql.tested)).any(|word| word.is_any(words))
    };
    let definition = before.iter().rfind(|other| is_it(created(other)));
    let is_filled = definition.is_some_and(|it| !own.contains(it) && has(it, &["SELECT"]));
    let (origin, why) = if altered(step).is_some() && is_filled {
        (&step.origin, "is filled by its CREATE, before this ALTER; give the whole CREATE instead")
    } else {
        let changes_it = |other: &&Step| match sql::kind(&other.sql.tested) {
            StatementKind::Drop | StatementKind::Alter => {
                mentions(&other.sql, table.name())
                    && has(other, &["DROP", "RENAME", "EXCHANGE", "MODIFY"])
            }
            _ => false,
        };
        let later = after.iter().filter(|other| !own.contains(other)).find(changes_it)?;
        (&later.origin, "is changed here after a candidate defines it; move this into its CREATE")
    };
    Some(Problem { origin: origin.clone(), message: format!("`{}` {why}", table.name()) })
}

fn altered(step: &Step) -> Option<Object> {
    sql::code(&step.sql.tested).next().filter(|verb| verb.is("ALTER"))?;
    match sql::named_effects(&step.sql.tested).into_iter().next()? {
        Effect::Change(object) => Some(object),
        _ => None,
    }
}

/// A CREATE takes the place of the shared one of the same name, with the statements that lead up to
/// it. The rest come after the shared schema, and before the first statement that needs them.
fn combine(shared: &[Step], own: &[Step]) -> Vec<Step> {
    let made = shared.iter().map(created).collect_vec();
    let replaced = |object: Object| {
        let has_its_name = |other: &Option<Object>| {
            other.as_ref().is_some_and(|other| {
                let databases = [&object, other].map(Object::database);
                let is_unqualified = databases.contains(&Some("")) && !databases.contains(&None);
                is_unqualified && other.name() == object.name()
            })
        };
        let exact = made.iter().rposition(|other| other.as_ref() == Some(&object));
        exact.or_else(|| made.iter().rposition(has_its_name))
    };
    let mut places = shared.iter().map(|step| vec![step]).collect_vec();
    let (mut waiting, mut last_replaced) = (Vec::new(), None);
    for step in own {
        waiting.push(step);
        let Some(at) = created(step).and_then(replaced) else { continue };
        places[at].retain(|step| !std::ptr::eq(*step, &shared[at]));
        places[at].append(&mut waiting);
        last_replaced = last_replaced.max(Some(at));
    }
    let new = waiting.iter().filter_map(|step| created(step)).collect_vec();
    let needs_them = |at: &usize| {
        let sql = &shared[*at].sql;
        sql::kind(&sql.tested) == StatementKind::Insert
            || new.iter().any(|object| mentions(sql, object.name()))
    };
    let altered_at = waiting.iter().filter_map(|step| altered(step).and_then(replaced)).max();
    let at = (last_replaced.max(altered_at).map_or(0, |at| at + 1)..shared.len()).find(needs_them);
    places.insert(at.unwrap_or(shared.len()), waiting);
    places.into_iter().flatten().cloned().collect()
}

fn created(step: &Step) -> Option<Object> {
    let sql = Some(&step.sql.tested).filter(|sql| sql::kind(sql) == StatementKind::Create)?;
    sql::named_effects(sql).into_iter().find_map(|effect| match effect {
        Effect::Create(object) => Some(object),
        _ => None,
    })
}

/// A materialized view does its work without being named, and a dictionary is named in a string.
fn is_view(word: sql::Token<'_>) -> bool {
    word.is_any(&["MATERIALIZED", "DICTIONARY"])
}

fn mentions(sql: &Statement, name: &str) -> bool {
    // A table may also be named in a string, as in `joinGet('db.name', …)`.
    let mut words = sql::code(sql::without_data(&sql.tested));
    words.any(|word| {
        word.name() == Some(name) || word.text.trim_matches('\'').rsplit('.').next() == Some(name)
    })
}

/// Numbers the second and later of several equal names.
pub fn number_repeats(candidates: &mut [Candidate]) {
    let names = candidates.iter().map(|candidate| candidate.name.clone()).collect_vec();
    for (at, candidate) in candidates.iter_mut().enumerate() {
        let earlier = names[..at].iter().filter(|name| **name == candidate.name).count();
        if earlier > 0 {
            candidate.name += &format!(" ({})", earlier + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Sides;

    const SHARED: &str = "CREATE DATABASE db; CREATE TABLE db.t (old); \
                          CREATE VIEW v AS SELECT * FROM db.t; INSERT INTO db.t VALUES (1)";

    fn combined(shared: &str, own: &str) -> String {
        let steps = |text: &str| {
            let step = |sql: &str| Step { sql: Sides::both(sql.to_owned()), ..Step::default() };
            text.split_terminator("; ").map(step).collect_vec()
        };
        combine(&steps(shared), &steps(own)).iter().map(|step| &step.sql.tested).join("; ")
    }

    #[test]
    fn a_create_takes_the_place_of_its_namesake() {
        let own = "DROP TABLE IF EXISTS db.t; CREATE TABLE db.t (new)";
        assert_eq!(combined(SHARED, own), SHARED.replace("CREATE TABLE db.t (old)", own));
        assert_eq!(combined(SHARED, ""), SHARED);
        assert_eq!(combined("", own), own);
    }

    #[test]
    fn other_statements_come_between_the_schema_and_the_data() {
        let own = "ALTER TABLE db.t ADD INDEX i x TYPE minmax";
        assert_eq!(combined(SHARED, own), SHARED.replace("INSERT", &format!("{own}; INSERT")));
    }

    #[test]
    fn a_table_that_the_shared_schema_lacks_comes_before_its_first_use() {
        let shared = SHARED.replace("CREATE TABLE db.t (old); ", "");
        assert_eq!(combined(&shared, "CREATE TABLE db.t (old)"), SHARED);
    }
}
