//! What a test wants of the services: what it declares, and what its SQL shows.
//!
//! A `.sql` file cannot declare anything, and XML has no word for Keeper.

use itertools::Itertools;

use super::gateway::S3_PORT;
use super::listeners::{KEEPER_SECTIONS, Listener};
use super::side_config::defines;
use super::{OWN_PREFIX, SHARED_DATA, sides};
use crate::plan::{Plan, Requirement, Role, Step};
use crate::runner::RunConfig;
use crate::sql;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct S3Needs {
    /// Something in `perf_s3_data`.
    pub data: bool,
    pub catalog: bool,
    /// SeaweedFS itself, on the port that tests spell out.
    pub fixed_port: bool,
}

impl S3Needs {
    /// Absent for a test that can do without S3.
    pub fn of(plan: &Plan, config: &RunConfig) -> Option<S3Needs> {
        let requires = |requirement| plan.requires.contains(&requirement);
        let is_ours = is_left_to_us(config, &[OWN_PREFIX, SHARED_DATA]);
        let uses = |name| is_ours && texts(plan).any(|text| has_first_argument(&text, name));
        let data = requires(Requirement::S3ReadDataset)
            || requires(Requirement::S3PublicData)
            || uses(SHARED_DATA);
        let catalog = requires(Requirement::S3Catalog);
        // `--init` runs before whichever test comes first, and may attach the shared data.
        let for_init =
            is_ours && statements(&config.init).any(|sql| has_first_argument(sql, SHARED_DATA));
        (requires(Requirement::S3) || uses(OWN_PREFIX) || for_init || data || catalog)
            .then(|| S3Needs { data, catalog, fixed_port: catalog || spells_the_port(plan) })
    }
}

pub fn listeners(plan: &Plan, config: &RunConfig) -> Vec<Listener> {
    let flight = plan.requires.contains(&Requirement::ArrowFlight);
    let keeper = plan.requires.contains(&Requirement::Keeper)
        || is_left_to_us(config, &KEEPER_SECTIONS) && statements(&plan.setup).any(replicates);
    let wanted = [flight.then_some(Listener::ArrowFlight), keeper.then_some(Listener::Keeper)];
    wanted.into_iter().flatten().collect()
}

/// Whether we start every side, and the user's configuration has none of these elements.
fn is_left_to_us(config: &RunConfig, names: &[&str]) -> bool {
    sides(config).all(|(_, side)| side.spec.is_ours() && !defines(&side.extra_config, names))
}

fn has_first_argument(sql: &str, name: &str) -> bool {
    sql.contains(name)
        && sql::code(sql).tuple_windows().any(|(open, word)| open.is("(") && word.text == name)
}

fn replicates(sql: &str) -> bool {
    let words = sql::code(sql).filter(|token| !token.is("="));
    words.tuple_windows().any(|(a, b)| a.is("ENGINE") && b.text.starts_with("Replicated"))
}

fn spells_the_port(plan: &Plan) -> bool {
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

    fn set_up_by(sql: &str) -> Plan {
        let step = Step { sql: Sides::from_fn(|_| sql.to_owned()), ..Step::default() };
        Plan { setup: vec![step], ..Plan::default() }
    }

    #[test]
    fn a_need_is_read_from_code_and_not_from_strings_or_names() {
        let config = RunConfig::default();
        let data = |sql| S3Needs::of(&set_up_by(sql), &config).map(|needs| needs.data);
        assert_eq!(data("SELECT * FROM s3( perf_s3, filename = 'a')"), Some(false));
        assert_eq!(data("CREATE TABLE t ENGINE = IcebergS3(perf_s3_data)"), Some(true));
        assert_eq!(data("SELECT 's3(perf_s3)' FROM perf_s3 -- s3(perf_s3)"), None);

        let keeper = |sql| !listeners(&set_up_by(sql), &config).is_empty();
        assert!(keeper("create table t (a Int8) engine=ReplicatedMergeTree('/t', 'r')"));
        assert!(!keeper(
            "CREATE TABLE Replicated (a Int8) ENGINE = Log COMMENT 'ENGINE Replicated'"
        ));
    }

    #[test]
    fn what_the_user_has_configured_is_left_to_them() {
        let plan =
            set_up_by("CREATE TABLE t ENGINE ReplicatedMergeTree AS SELECT * FROM s3(perf_s3)");
        let (mut own_config, mut own_server) = (RunConfig::default(), RunConfig::default());
        own_config.tested.extra_config =
            "<zookeeper/><named_collections><perf_s3/></named_collections>".into();
        own_server.tested.spec = "http://127.0.0.1:9".parse().unwrap();
        for config in [own_config, own_server] {
            assert_eq!(S3Needs::of(&plan, &config), None);
            assert!(listeners(&plan, &config).is_empty());
        }
    }
}
