//! What a test wants of S3.

use super::SHARED_DATA;
use super::gateway::S3_PORT;
use crate::plan::{Plan, Requirement, Role, Step};
use crate::runner::RunConfig;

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
        let data = requires(Requirement::S3ReadDataset) || requires(Requirement::S3PublicData);
        let catalog = requires(Requirement::S3Catalog);
        // `--init` runs before whichever test comes first, and may attach the shared data.
        let wanted = requires(Requirement::S3) || mention(&config.init, SHARED_DATA);
        (wanted || data || catalog).then(|| {
            let fixed_port = catalog || spells_the_port(plan);
            S3Needs { data, catalog, fixed_port }
        })
    }
}

fn spells_the_port(plan: &Plan) -> bool {
    ["localhost", "127.0.0.1"].iter().map(|host| format!("{host}:{S3_PORT}")).any(|address| {
        let mut texts = plan.queries.iter().flat_map(|it| Role::BOTH.map(|role| it.text(role)));
        mention(&plan.setup, &address) || texts.any(|text| text.contains(&address))
    })
}

fn mention(steps: &[Step], text: &str) -> bool {
    steps.iter().flat_map(|step| step.sql.iter()).any(|(_, sql)| sql.contains(text))
}
