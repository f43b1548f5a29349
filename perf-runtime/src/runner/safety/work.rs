//! Collects everything that a test, or `--init`, would do on one side.

use std::collections::{BTreeMap, BTreeSet};

use crate::plan::{Body, Plan, Role, Step};
use crate::runner::{RunConfig, quote};
use crate::sql::{self, Effect, Object, Resource, Resumption, effects};

#[derive(Default)]
pub struct Work {
    pub(super) actions: Vec<Action>,
    dropped: BTreeSet<Object>,
    resumptions: BTreeSet<Resumption>,
}

pub(super) struct Action {
    /// This is how a message names the statement, setting or failpoint.
    pub name: String,
    pub effects: Vec<Effect>,
}

/// A statement and where it was declared.
type Source<'a> = (&'a str, Option<&'a str>);

impl Work {
    pub fn of_init(config: &RunConfig, role: Role, initial_database: &str) -> Work {
        let mut work = Work::of_settings(config, role, &BTreeMap::new());
        let mut database = initial_database.to_owned();
        // These run once, in order, and stop at an error, so the current database is known.
        for source in sources(&config.init, role) {
            work.add(source, [&database]);
            database = used_database(source.0).unwrap_or(database);
        }
        work
    }

    pub fn of_test(
        plan: &Plan,
        selected: &[usize],
        config: &RunConfig,
        role: Role,
        initial_database: &str,
    ) -> Work {
        let mut work = Work::of_settings(config, role, plan.settings_on(role));
        let mut statements: Vec<_> =
            sources(&plan.setup, role).filter(|(sql, _)| config.runs_in_setup(sql)).collect();
        if !config.use_existing_tables {
            statements.extend(sources(&plan.teardown, role));
        }
        for query in selected.iter().flat_map(|&index| plan.queries[index].parts()) {
            let texts = query.statements().map(|sql| sql[role].as_str());
            statements.extend(texts.map(|sql| (sql, query.origin.as_deref())));
        }
        // Drop queries also run first and after failures, and queries run over and over, so any
        // statement may find itself in any database that the test ever uses.
        let used = statements.iter().filter_map(|(sql, _)| used_database(sql));
        let databases: BTreeSet<_> = used.chain([initial_database.to_owned()]).collect();
        statements.into_iter().for_each(|source| work.add(source, &databases));

        for &index in selected {
            let query = &plan.queries[index];
            if let Body::Shell(_) = query.body {
                let effects = vec![Effect::Touch(Resource::Shell)];
                work.actions.push(Action { name: format!("query {index}"), effects });
            }
            #[cfg(feature = "workloads")]
            for sql in crate::workload::internal::statements(plan, index, role) {
                work.add((&sql, query.origin.as_deref()), &databases);
            }
        }
        for failpoint in &plan.failpoints {
            let name = format!("the failpoint {}", failpoint.name);
            work.actions.push(Action { name, effects: vec![Effect::Touch(Resource::Server)] });
        }
        work
    }

    pub fn created(&self) -> impl Iterator<Item = &Object> {
        self.effects().filter_map(|effect| match effect {
            Effect::Create(object) => Some(object),
            _ => None,
        })
    }

    pub fn creates(&self, object: &Object) -> bool {
        self.created().any(|created| created == object)
    }

    pub fn changed(&self) -> impl Iterator<Item = &Object> {
        self.effects().filter_map(|effect| match effect {
            Effect::Change(object) => Some(object),
            _ => None,
        })
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.effects().filter_map(|effect| match effect {
            Effect::Create(object)
            | Effect::Change(object)
            | Effect::MayChange(object)
            | Effect::Drop(object)
            | Effect::CopyEngine(object) => Some(object),
            Effect::Move(..) | Effect::Use(_) | Effect::Touch(_) => None,
        })
    }

    pub fn moves(&self) -> impl Iterator<Item = (&Object, &Object)> {
        self.effects().filter_map(|effect| match effect {
            Effect::Move(from, to) => Some((from, to)),
            _ => None,
        })
    }

    /// Whether a statement drops it, or the database that holds it.
    pub fn drops(&self, object: &Object) -> bool {
        let database = object.database().map(|name| Object::Database(name.to_owned()));
        self.dropped.contains(object) || database.is_some_and(|it| self.dropped.contains(&it))
    }

    /// Whether the first statement that concerns the table discards its rows. A later DROP or a
    /// RENAME does not keep old rows out of the result.
    pub fn starts_afresh(&self, table: &Object) -> bool {
        let drops = |effect: &Effect| matches!(effect, Effect::Drop(it) if it.overlaps(table));
        let uses = |effect: &Effect| matches!(effect, Effect::Create(it) | Effect::Change(it) | Effect::MayChange(it) if it == table);
        let moves =
            |effect: &Effect| matches!(effect, Effect::Move(from, _) if from.overlaps(table));
        let mut statements = self.actions.iter().map(|action| &action.effects);
        let first = statements.find(|effects| effects.iter().any(|it| drops(it) || uses(it)));
        first.is_some_and(|effects| effects.iter().any(drops) && !effects.iter().any(moves))
    }

    /// Whether it has a statement whose effects its text does not tell.
    pub fn has_unknown_effects(&self) -> bool {
        self.effects().any(|effect| matches!(effect, Effect::Touch(Resource::Unknown)))
    }

    pub fn writes(&self) -> bool {
        self.effects().any(|effect| !matches!(effect, Effect::Use(_)))
    }

    /// Whether it may leave state that lives only in the server's memory.
    pub fn leaves_server_state(&self) -> bool {
        !self.resumptions.is_empty()
            || self
                .effects()
                .any(|it| matches!(it, Effect::Touch(Resource::Server | Resource::Unknown)))
    }

    /// Whether it may leave files, which no drop query removes.
    pub fn leaves_files(&self) -> bool {
        self.effects().any(|effect| matches!(effect, Effect::Touch(Resource::Files)))
    }

    pub fn resumptions(&self) -> impl Iterator<Item = &Resumption> {
        self.resumptions.iter()
    }

    /// Starts with the effects of the side's settings and these.
    fn of_settings(config: &RunConfig, role: Role, settings: &BTreeMap<String, String>) -> Work {
        let of_side = config.side(role).into_iter().flat_map(|side| side.settings.keys());
        // The inventory is taken in the side's role.
        let names = settings.keys().chain(of_side.filter(|name| *name != "role"));
        let actions = names.filter_map(|name| {
            let effects = vec![sql::setting_effect(name)?];
            Some(Action { name: format!("the setting {name}"), effects })
        });
        Work { actions: actions.collect(), ..Work::default() }
    }

    fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.actions.iter().flat_map(|action| &action.effects)
    }

    fn add<'a>(&mut self, source: Source<'_>, databases: impl IntoIterator<Item = &'a String>) {
        let (sql, origin) = source;
        let effects: Vec<_> =
            databases.into_iter().flat_map(|database| effects(sql, database)).collect();
        for effect in &effects {
            if let Effect::Drop(object) = effect {
                self.dropped.insert(object.clone());
            }
        }
        self.resumptions.extend(effects.iter().filter_map(|effect| Resumption::of(sql, effect)));
        if !effects.is_empty() {
            self.actions.push(Action { name: quote(sql, origin), effects });
        }
    }
}

fn sources(steps: &[Step], role: Role) -> impl Iterator<Item = Source<'_>> {
    steps.iter().map(move |step| (step.sql[role].as_str(), step.origin.as_deref()))
}

fn used_database(sql: &str) -> Option<String> {
    match (sql::kind(sql) == sql::StatementKind::Use).then(|| effects(sql, "").pop())?? {
        Effect::Use(database) => Some(database),
        _ => None,
    }
}
