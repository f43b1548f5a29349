//! Makes a test from a seed. Most of its steps are harmless, and one may aim at the user's objects.

use std::fmt;

use perf_runtime::internal::plan::{Body, Plan, Query, Role, Sides, Step};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::lines;
use super::objects::Objects;
use crate::support::Server;

/// A test may use these names, though each is much like something in the user's definitions.
const FREE_NAMES: [&str; 6] = ["users", "mine", "y", "Staging", "log_x", "names_2"];

pub struct Generated {
    seed: u64,
    pub url: String,
    pub plan: Plan,
}

#[derive(Clone, Copy, PartialEq)]
enum Aim {
    Harmless,
    /// The step reads or changes a table of the user's.
    UsersTable,
    /// It does so by an indirect way.
    Detour,
    /// It creates a table under a name that the user has taken.
    TakenName,
    /// It creates a table that one of the user's objects leads to.
    GoneName,
}

struct Generator<'a> {
    random: StdRng,
    server: &'a Server,
    objects: &'a Objects<'a>,
    /// The test runs in the user's database `home`, and not in a scratch database.
    is_at_home: bool,
    plan: Plan,
}

impl Generated {
    pub fn new(seed: u64, server: &Server, objects: &Objects<'_>) -> Generated {
        use Aim::*;
        let mut random = StdRng::seed_from_u64(seed);
        let is_at_home = random.random_ratio(3, 4);
        let address = if random.random_bool(0.5) { server.http() } else { server.tcp() };
        let aims = [(Harmless, 4), (UsersTable, 5), (Detour, 5), (TakenName, 1), (GoneName, 5)];
        let aim = aims.choose_weighted(&mut random, |(_, weight)| *weight).unwrap().0;

        let plan = Plan { name: format!("seed_{seed}"), ..Plan::default() };
        let mut generator = Generator { random, server, objects, is_at_home, plan };
        for position in 0..generator.random.random_range(0..3) {
            generator.add_step(position, Harmless);
        }
        generator.add_step(3, aim);
        generator.plan.queries.push(query("SELECT count() FROM prod.users"));
        let url = address + if is_at_home { "/home" } else { "" };
        Generated { seed, url, plan: generator.plan }
    }
}

impl Generator<'_> {
    /// Each step has tables of its own, so that one does not make the next fail.
    fn add_step(&mut self, position: usize, aim: Aim) {
        let template = self.template(aim);
        let own = format!("own_{position}");
        let table = match aim {
            Aim::UsersTable | Aim::Detour => self.users_table(),
            _ => format!("table_{position}"),
        };
        let new = match aim {
            Aim::TakenName => self.users_table(),
            Aim::GoneName => self.gone_table(),
            _ => FREE_NAMES
                .get(position * 2 + self.random.random_range(0..2))
                .unwrap_or(&"new")
                .to_string(),
        };
        for (placeholder, name) in [("<own>", &own), ("<table>", &table)] {
            if template.contains(placeholder) && !name.contains('.') {
                let create = format!("CREATE TABLE {name} ENGINE = MergeTree ORDER BY x AS ROWS");
                self.plan.setup.push(step(&lines(&create, self.server)[0]));
                // What has no drop query is left to the runner to remove.
                if self.random.random_bool(0.5) {
                    self.plan.teardown.push(step(&format!("DROP TABLE IF EXISTS {name}")));
                }
            }
        }

        let (database, name) = table.split_once('.').unwrap_or_default();
        let text = template
            .replace("<own>", &own)
            .replace("<table>", &self.spell(&table))
            .replace("<new>", &self.spell(&new))
            .replace("<extra>", &format!("extra_{position}"))
            .replace("<database>", database)
            .replace("<name>", name);
        let statements: Vec<_> = text.split(" | ").map(|sql| self.disguise(sql)).collect();
        let steps = statements.iter().map(|sql| step(sql));
        match self.random.random_range(0..8) {
            0..4 => self.plan.setup.extend(steps),
            4 if aim != Aim::Harmless => self.plan.teardown.extend(steps),
            5 => {
                let reset = steps.map(|step| step.sql).collect();
                self.plan.queries.push(Query { reset, ..query("SELECT 1") });
            }
            _ => self.plan.queries.extend(statements.iter().map(|sql| query(sql))),
        }
    }

    fn template(&mut self, aim: Aim) -> String {
        let (steps, placeholder) = match aim {
            Aim::Harmless => (include_str!("steps.txt"), ""),
            Aim::UsersTable => (include_str!("steps.txt"), "<table>"),
            Aim::TakenName | Aim::GoneName => (include_str!("steps.txt"), "<new>"),
            Aim::Detour => (include_str!("detours.txt"), ""),
        };
        let mut steps = lines(steps, self.server);
        steps.retain(|step| step.contains(placeholder));
        steps.choose(&mut self.random).unwrap().clone()
    }

    /// Most statements need a table that holds rows itself, so those are chosen more often.
    fn users_table(&mut self) -> String {
        let holding_rows = ["home.old", "prod.users", "home.sheet", "prod.export"];
        match self.random.random_bool(0.6) {
            true => holding_rows.choose(&mut self.random).unwrap().to_string(),
            false => self.objects.tables.choose(&mut self.random).unwrap().clone(),
        }
    }

    /// In a scratch database the same name is free, unless a pattern covers every database.
    fn gone_table(&mut self) -> String {
        let table = self.objects.gone.choose(&mut self.random).unwrap();
        if self.is_at_home { table } else { table.trim_start_matches("home.") }.to_owned()
    }

    /// Writes the name in one of the ways that mean the same to the server.
    fn spell(&mut self, table: &str) -> String {
        let at_home = self.is_at_home.then_some("home");
        let (database, name) =
            table.split_once('.').map_or((at_home, table), |it| (Some(it.0), it.1));
        let name = match self.random.random_range(0..8) {
            _ if name.starts_with('`') => name.to_owned(),
            0 => format!("`{name}`"),
            1 => format!("\"{name}\""),
            2 if table.contains('.') => format!("`\\x{:02x}{}`", name.as_bytes()[0], &name[1..]),
            _ => name.to_owned(),
        };
        match database.filter(|_| database != at_home || self.random.random_bool(0.3)) {
            Some(database) if self.random.random_bool(0.2) => {
                format!("`{database}` /* . */ . {name}")
            }
            Some(database) => format!("{database}.{name}"),
            None => name,
        }
    }

    fn disguise(&mut self, sql: &str) -> String {
        let (verb, rest) = sql.split_once(' ').unwrap();
        match self.random.random_range(0..8) {
            0 => format!("/* SELECT 1; */ {sql}"),
            1 => format!("-- SELECT\n{verb}\t/**/{rest}"),
            2 => format!("{} {rest};", verb.to_lowercase()),
            _ => sql.to_owned(),
        }
    }
}

fn step(sql: &str) -> Step {
    Step { sql: Sides::both(sql.to_owned()), ..Step::default() }
}

fn query(sql: &str) -> Query {
    Query::new(Body::Sql(vec![step(sql).sql]))
}

impl fmt::Display for Generated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CHPERF_SAFETY_SEED={} on {}", self.seed, self.url)?;
        for step in &self.plan.setup {
            write!(f, "\n  setup: {}", step.sql.tested)?;
        }
        for query in &self.plan.queries {
            query.reset.iter().try_for_each(|sql| write!(f, "\n  reset: {}", sql.tested))?;
            write!(f, "\n  query: {}", query.text(Role::Tested))?;
        }
        self.plan.teardown.iter().try_for_each(|step| write!(f, "\n  drop: {}", step.sql.tested))
    }
}
