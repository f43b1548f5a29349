//! Which services a test needs: those that it declares, and those that its SQL shows.
//!
//! The SQL matters because a `.sql` file cannot declare anything, and XML has no word for Keeper.

use itertools::Itertools;

use super::listeners::{KEEPER_SECTIONS, Listener};
use super::side_config::defines;
use crate::plan::{Plan, Requirement, Role, Step};
use crate::side::SideConfig;
use crate::sql;

/// The named collection of a test's own S3 prefix.
pub const OWN_PREFIX: &str = "perf_s3";
/// The named collection of the data that all tests share.
pub const SHARED_DATA: &str = "perf_s3_data";
/// The port on which ClickHouse's own tests expect S3.
pub const S3_PORT: u16 = 11111;

#[derive(Default, PartialEq)]
pub struct Needs {
    pub(super) listeners: Vec<Listener>,
    pub(super) s3: Option<S3Needs>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct S3Needs {
    /// The test reads `perf_s3_data`.
    pub data: bool,
    pub catalog: bool,
    /// The test reaches SeaweedFS on [`S3_PORT`].
    pub fixed_port: bool,
}

impl Needs {
    pub fn of(plan: &Plan, init: &[Step], sides: &[(Role, &SideConfig)]) -> Needs {
        let requires = |requirement| plan.requires.contains(&requirement);
        // The SQL counts only if we start every side, and the user has not configured the service.
        let is_left_to_us = |elements: &[&str]| {
            sides
                .iter()
                .all(|(_, side)| side.spec.is_ours() && !defines(&side.extra_config, elements))
        };
        let replicated = is_left_to_us(&KEEPER_SECTIONS) && statements(&plan.setup).any(replicates);
        let flight = requires(Requirement::ArrowFlight).then_some(Listener::ArrowFlight);
        let keeper = (requires(Requirement::Keeper) || replicated).then_some(Listener::Keeper);

        let infers = is_left_to_us(&[OWN_PREFIX, SHARED_DATA]);
        let uses = |name| infers && texts(plan).any(|text| has_first_argument(&text, name));
        let data = requires(Requirement::S3ReadDataset)
            || requires(Requirement::S3PublicData)
            || uses(SHARED_DATA);
        let catalog = requires(Requirement::S3Catalog);
        // `--init` runs before whichever test comes first, and may attach the shared data.
        let for_init = infers && statements(init).any(|sql| has_first_argument(sql, SHARED_DATA));
        let s3 = (requires(Requirement::S3) || uses(OWN_PREFIX) || for_init || data || catalog)
            .then(|| S3Needs { data, catalog, fixed_port: catalog || names_s3_port(plan) });
        Needs { listeners: flight.into_iter().chain(keeper).collect(), s3 }
    }

    pub fn has_s3(&self) -> bool {
        self.s3.is_some()
    }
}

fn has_first_argument(sql: &str, name: &str) -> bool {
    sql.contains(name)
        && sql::code(sql).tuple_windows().any(|(open, word)| open.is("(") && word.text == name)
}

fn replicates(sql: &str) -> bool {
    let words = sql::code(sql).filter(|token| !token.is("="));
    words.tuple_windows().any(|(a, b)| a.is("ENGINE") && b.text.starts_with("Replicated"))
}

fn names_s3_port(plan: &Plan) -> bool {
    let addresses = ["localhost", "127.0.0.1"].map(|host| format!("{host}:{S3_PORT}"));
    texts(plan).any(|text| addresses.iter().any(|address| text.contains(address)))
}

fn texts(plan: &Plan) -> impl Iterator<Item = String> {
    let enabled = plan.queries.iter().filter(|query| !query.disabled);
    let queries = enabled.flat_map(|query| Role::BOTH.map(|role| query.text(role)));
    statements(&plan.setup).map(str::to_owned).chain(queries)
}

fn statements(steps: &[Step]) -> impl Iterator<Item = &str> {
    steps.iter().flat_map(|step| step.sql.iter()).map(|(_, sql)| sql.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Sides;

    fn needs_of(setup: &str, side: &SideConfig) -> Needs {
        let step = Step { sql: Sides::both(setup.to_owned()), ..Step::default() };
        Needs::of(&Plan { setup: vec![step], ..Plan::default() }, &[], &[(Role::Tested, side)])
    }

    #[test]
    fn a_need_is_read_from_code_and_not_from_strings_or_names() {
        let side = SideConfig::default();
        let data = |sql| needs_of(sql, &side).s3.map(|needs| needs.data);
        assert_eq!(data("SELECT * FROM s3( perf_s3, filename = 'a')"), Some(false));
        assert_eq!(data("CREATE TABLE t ENGINE = IcebergS3(perf_s3_data)"), Some(true));
        assert_eq!(data("SELECT 's3(perf_s3)' FROM perf_s3 -- s3(perf_s3)"), None);

        let keeper = |sql| !needs_of(sql, &side).listeners.is_empty();
        assert!(keeper("create table t (a Int8) engine=ReplicatedMergeTree('/t', 'r')"));
        assert!(!keeper(
            "CREATE TABLE Replicated (a Int8) ENGINE = Log COMMENT 'ENGINE Replicated'"
        ));
    }

    #[test]
    fn what_the_user_has_configured_is_left_to_them() {
        let setup = "CREATE TABLE t ENGINE ReplicatedMergeTree AS SELECT * FROM s3(perf_s3)";
        let (mut own_config, mut own_server) = (SideConfig::default(), SideConfig::default());
        own_config.extra_config =
            "<zookeeper/><named_collections><perf_s3/></named_collections>".into();
        own_server.spec = "http://127.0.0.1:9".parse().unwrap();
        for side in [own_config, own_server] {
            assert_eq!(needs_of(setup, &side).s3, None);
            assert!(needs_of(setup, &side).listeners.is_empty());
        }
    }
}
