//! Moves what the queries need into one database, which is the side's own.
//!
//! A test can then run on any server with no permission, on two sides that are one server, and
//! without ever naming a database of the user's in a DROP.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use perf_runtime::internal::sql::{self, Object};

use super::catalog::Catalog;
use super::local::DictionarySource;
use super::references::{Form, Reference, subquery_names};
use crate::commands::capture::{isolate, syntax};

pub struct Schema<'a> {
    catalog: &'a Catalog,
    /// Each comes after those that it needs.
    objects: Vec<Object>,
    /// These are not created, since they stand for others.
    aliases: Vec<Object>,
    names: BTreeMap<Object, String>,
}

/// An object as the folder has it.
#[derive(Debug)]
pub struct Created {
    pub original: Object,
    pub name: String,
    pub sql: String,
    pub rewrites: Vec<String>,
    pub rows_from: Option<Object>,
}

impl<'a> Schema<'a> {
    /// Each query comes with its current database, and the catalog has all that it needs.
    pub fn of(catalog: &'a Catalog, queries: &[(&str, &str)]) -> Schema<'a> {
        let needs = queries.iter().flat_map(|(text, database)| catalog.needs(text, database));
        let mut all: Vec<_> = needs.flatten().unique_by(Object::to_string).collect();
        let (mut views, mut at) = (Vec::new(), 0);
        while let Some(object) = all.get(at) {
            let views_that_fill = catalog.defined[object].filled_by.iter();
            for view in views_that_fill.filter(|view| !catalog.refused.contains_key(view)) {
                let sources = catalog.named_by(view).into_iter().map(|it| catalog.needs_of(&it));
                let Ok(sources) = sources.flatten_ok().collect::<Result<Vec<_>, _>>() else {
                    continue;
                };
                for source in sources {
                    if !all.contains(&source) {
                        all.push(source);
                    }
                }
                views.push(view.clone());
            }
            at += 1;
        }
        let (aliases, mut objects): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| catalog.resolved(it) != it);
        objects.extend(views);
        let definitions = objects.iter().map(|object| catalog.defined[object].sql.as_str());
        let texts = queries.iter().map(|(text, _)| *text).chain(definitions);
        let names = names(&objects, texts.flat_map(subquery_names).collect());
        Schema { catalog, objects, aliases, names }
    }

    /// The text with the names that the folder has.
    pub fn renamed(&self, text: &str, database: &str) -> String {
        self.renamed_within(text, database, None)
    }

    fn renamed_within(&self, text: &str, database: &str, own: Option<&Object>) -> String {
        let name_of = |object: &Object| {
            &self.names[if own == Some(object) { object } else { self.catalog.resolved(object) }]
        };
        let edit = |Reference { range, objects, form }| {
            let replacement = match (form, &objects[..]) {
                (Form::String, [object]) => sql::literal(&syntax::quoted(name_of(object))),
                (Form::NameThatQualifies, [object]) if name_of(object) != object.name() => {
                    let [new, old] = [name_of(object), object.name()].map(syntax::quoted);
                    format!("{new} AS {old}")
                }
                (Form::Name | Form::NameThatQualifies, [object]) => syntax::quoted(name_of(object)),
                _ => {
                    let others = objects.iter().filter(|object| own != Some(object));
                    let names =
                        others.map(|object| regex::escape(name_of(object))).unique().join("|");
                    format!("(currentDatabase(), {})", sql::literal(&format!("^({names})$")))
                }
            };
            (range, replacement)
        };
        syntax::edited(
            text,
            self.catalog.references(text, database).into_iter().map(edit).collect(),
        )
    }

    /// `now` takes the place of the clock in views and defaults.
    pub fn created(&self, now: &str) -> Vec<Created> {
        let create = |object: &Object| {
            let definition = &self.catalog.defined[object];
            let (name, database) = (&self.names[object], object.database().unwrap_or("default"));
            let mut rewrites: Vec<_> =
                definition.history.rewrites.iter().unique().cloned().collect();
            let mut sql = self.renamed_within(&definition.sql, database, Some(object));
            if let Some(DictionarySource::Table(source)) = &definition.history.dictionary_source {
                let table = sql::literal(&self.names[self.catalog.resolved(source)]);
                sql = sql.replacen(
                    "\nSOURCE(NULL())",
                    &format!("\nSOURCE(CLICKHOUSE(TABLE {table}))"),
                    1,
                );
            }
            if let Some(stopped) = isolate::with_clock_stopped(&sql, now) {
                rewrites.push(isolate::CLOCK_STOPPED.to_owned());
                sql = stopped;
            }
            if name != object.name() {
                rewrites.push(format!("it is called {name}, since its own name is taken"));
            }
            for alias in self.aliases.iter().filter(|alias| self.catalog.resolved(alias) == object)
            {
                rewrites.push(format!("it is read in place of {}", syntax::qualified(alias)));
            }
            let (original, rows_from) = (object.clone(), definition.rows_from.clone());
            Created { original, name: name.clone(), sql, rewrites, rows_from }
        };
        self.objects.iter().map(create).collect()
    }
}

/// A table keeps its name unless another has it too, or a subquery would hide it.
fn names(objects: &[Object], subqueries: BTreeSet<String>) -> BTreeMap<Object, String> {
    let counts = objects.iter().filter(|it| it.database().is_some()).map(Object::name).counts();
    let mut taken: BTreeSet<_> = counts.keys().map(|name| name.to_string()).collect();
    taken.extend(subqueries.iter().cloned());
    let name = |object: &Object| match object.database() {
        Some(database) if counts[object.name()] > 1 || subqueries.contains(object.name()) => {
            let mut name = format!("{database}_{}", object.name());
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            (object.clone(), name)
        }
        _ => (object.clone(), object.name().to_owned()),
    };
    objects.iter().map(name).collect()
}
