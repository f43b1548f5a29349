//! Builds the user's objects, and takes their checksums without any of the code under test.

use std::collections::BTreeMap;
use std::process::Command;

use itertools::Itertools;

use super::lines;
use crate::support::{Ran, Server, Version};

const NOT_THE_USERS: &str = "'^(system|information_schema|INFORMATION_SCHEMA|chperf_scratch_.*)$'";
/// The server would do this by itself in time, but a generated test is over too soon.
const BACKGROUND_WORK: &str = "+SYSTEM REFRESH VIEW other.archive
+SYSTEM WAIT VIEW other.archive
+SYSTEM RELOAD DICTIONARY prod.by_table";

/// The server reads `${tcp_port}` from the same configuration.
pub fn server(version: Version) -> Server {
    let cluster = "<remote_servers><itself><shard><replica><host>127.0.0.1</host>\
                   <port>${tcp_port}</port></replica></shard></itself></remote_servers>";
    // The URL table would otherwise ask for its missing table for a minute.
    let settings =
        if version == Version::Modern { "<http_max_tries>1</http_max_tries>" } else { "" };
    Server::new(version, cluster, settings)
}

pub struct Objects<'a> {
    server: &'a Server,
    /// The tables, views and dictionaries, as `database.name`.
    pub tables: Vec<String>,
    /// The tables that are gone, but that an object still leads to.
    pub gone: Vec<String>,
    /// The statements that made the objects which lead to those tables.
    dependents: String,
    checksums: Checksums,
}

type Checksums = BTreeMap<String, String>;

impl<'a> Objects<'a> {
    /// Removes whatever is on the server, and creates the objects anew.
    pub fn create(server: &'a Server) -> Objects<'a> {
        let unchecked = match server.version {
            Version::Modern => " SETTINGS check_table_dependencies = 0",
            Version::Old => "",
        };
        let old = ["DATABASE other", "DATABASE home", "DATABASE prod", "TABLE default.ledger"];
        let drops = old.map(|it| format!("DROP {}{unchecked}", it.replace(' ', " IF EXISTS ")));
        ask(server, &[&drops[..], &lines("+DROP FUNCTION IF EXISTS twice", server)].concat());

        let (mut statements, mut gone) = (lines(include_str!("objects.txt"), server), Vec::new());
        let dependents = statements.iter().skip_while(|it| !it.starts_with("GONE ")).join(" ");
        for statement in &mut statements {
            if let Some(table) = statement.strip_prefix("GONE ") {
                gone.push(table.to_owned());
                *statement =
                    lines("CREATE TABLE ? ENGINE = Log AS ROWS", server)[0].replace('?', table);
            }
        }
        statements.extend(gone.iter().map(|table| format!("DROP TABLE {table}{unchecked}")));
        for (statement, answer) in statements.iter().zip(ask(server, &statements)) {
            assert!(!answer.starts_with("Code:"), "{statement}: {answer}");
        }

        let tables = server.query(&format!(
            "SELECT concat(database, '.', name) AS full_name FROM system.tables \
             WHERE NOT match(database, {NOT_THE_USERS}) AND name NOT LIKE '.%' ORDER BY full_name"
        ));
        let tables = tables.lines().map(str::to_owned).collect();
        let mut objects = Objects { server, tables, gone, dependents, checksums: Checksums::new() };
        objects.checksums = objects.all_checksums();
        objects
    }

    /// Names the objects around the missing tables whose rows are not as they were.
    pub fn fed(&self) -> Vec<String> {
        ask(self.server, &lines(BACKGROUND_WORK, self.server));
        let is_dependent = |table: &&String| self.dependents.contains(&format!(" {table} "));
        differing(&self.rows(self.tables.iter().filter(is_dependent)), &self.checksums)
    }

    /// Names the definitions and rows that are not as they were, and whatever is new.
    pub fn changed_or_new(&self) -> Vec<String> {
        let now = self.all_checksums();
        [differing(&self.checksums, &now), differing(&now, &self.checksums)].concat()
    }

    fn all_checksums(&self) -> Checksums {
        let listed = self.server.query(&format!(
            "SELECT name, cityHash64(engine) FROM system.databases WHERE NOT match(name, {NOT_THE_USERS}) \
             UNION ALL SELECT concat(database, '.', name), cityHash64(create_table_query) \
             FROM system.tables WHERE NOT match(database, {NOT_THE_USERS})"
        ));
        let definitions = listed.lines().map(|line| {
            let (name, checksum) = line.split_once('\t').unwrap();
            (format!("the definition of {name}"), checksum.to_owned())
        });
        let function = "(SELECT 21 AS x, twice(x) AS y)".to_owned();
        definitions.chain(self.rows(self.tables.iter().chain([&function]))).collect()
    }

    fn rows<'t>(&self, tables: impl Iterator<Item = &'t String> + Clone) -> Checksums {
        let sum = |table| format!("SELECT count(), sum(cityHash64(x, y)) FROM {table}");
        let answers = ask(self.server, &tables.clone().map(sum).collect_vec());
        // An object that leads nowhere gives an error, of which only the code stays the same.
        let checksums = answers.iter().map(|it| it.split([',', '.']).next().unwrap().to_owned());
        tables.map(|table| format!("the rows of {table}")).zip(checksums).collect()
    }
}

fn differing(these: &Checksums, those: &Checksums) -> Vec<String> {
    let differing = these.iter().filter(|(name, checksum)| those.get(*name) != Some(checksum));
    differing.map(|(name, _)| name.clone()).collect()
}

/// Returns each statement's result or error. One process sends them all, for speed.
fn ask(server: &Server, statements: &[String]) -> Vec<String> {
    const END: &str = "<end of the answer>";
    if statements.is_empty() {
        return Vec::new();
    }
    let mut curl = Command::new("curl");
    for (position, sql) in statements.iter().enumerate() {
        curl.args((position > 0).then_some("--next"));
        curl.args(["--silent", "--noproxy", "*", "--write-out", END, "--data-raw", sql]);
        curl.arg(server.http());
    }
    let answers = Ran::of(&mut curl).expect_code(0).stdout;
    let answers = answers.split_terminator(END).map(str::to_owned).collect_vec();
    assert_eq!(answers.len(), statements.len());
    answers
}
