//! Reads back what `--print-plan` wrote, in this release or an earlier one, as far as the reference
//! needs it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Deserialize;

use super::{Body, Plan, Query, Requirement, Sides, Statement, Step};

type Pairs = BTreeMap<String, String>;

#[derive(Deserialize)]
struct PlanJson {
    name: String,
    settings: Pairs,
    #[serde(default)]
    parameters: Pairs,
    #[serde(default)]
    requires: BTreeSet<Requirement>,
    setup: Vec<String>,
    reference_setup: Option<Vec<String>>,
    queries: Vec<QueryJson>,
    teardown: Vec<String>,
    reference_teardown: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct QueryJson {
    name: Option<String>,
    values: Pairs,
    sql: Vec<String>,
    reference_sql: Option<Vec<String>>,
    shell: Option<String>,
    workload: Option<Pairs>,
    reference_workload: Option<Pairs>,
    reset: Vec<String>,
    reference_reset: Option<Vec<String>>,
}

impl Plan {
    /// The plan has no attributes, failpoints or expectations.
    pub fn from_json(line: &str) -> serde_json::Result<Plan> {
        let json: PlanJson = serde_json::from_str(line)?;
        let steps = |reference, tested| {
            let sql = statements(reference, tested).into_iter();
            sql.map(|sql| Step { sql, ..Step::default() }).collect()
        };
        Ok(Plan {
            name: json.name,
            settings: json.settings,
            parameters: json.parameters,
            requires: json.requires,
            setup: steps(json.reference_setup, json.setup),
            queries: json.queries.into_iter().map_into().collect(),
            teardown: steps(json.reference_teardown, json.teardown),
            ..Plan::default()
        })
    }
}

impl From<QueryJson> for Query {
    fn from(json: QueryJson) -> Query {
        let body = match (json.shell, json.workload) {
            (Some(script), _) => Body::Shell(script),
            (_, Some(tested)) => {
                let reference = json.reference_workload.unwrap_or_else(|| tested.clone());
                Body::Workload(Sides { reference, tested })
            }
            _ => Body::Sql(statements(json.reference_sql, json.sql)),
        };
        let reset = statements(json.reference_reset, json.reset);
        Query { name: json.name, values: json.values, reset, ..Query::new(body) }
    }
}

fn statements(reference: Option<Vec<String>>, tested: Vec<String>) -> Vec<Statement> {
    let reference = reference.unwrap_or_else(|| tested.clone());
    reference
        .into_iter()
        .zip(tested)
        .map(|(reference, tested)| Sides { reference, tested })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_query_comes_back_with_both_sides() {
        let sql = || Sides { reference: "a", tested: "b" }.map(str::to_owned);
        let pairs = |value: String| Pairs::from([("name".to_owned(), value)]);
        let bodies =
            [Body::Sql(vec![sql()]), Body::Shell("c".into()), Body::Workload(sql().map(pairs))];
        let query = |body| Query {
            name: Some("q".into()),
            values: pairs("v".into()),
            reset: vec![sql()],
            ..Query::new(body)
        };
        let plan = Plan {
            name: "t".into(),
            settings: pairs("s".into()),
            parameters: pairs("p".into()),
            requires: [Requirement::S3, Requirement::Table("hits".into())].into(),
            setup: vec![Step { sql: sql(), ..Step::default() }],
            queries: bodies.map(query).into(),
            teardown: vec![Step { sql: Sides::both("d".into()), ..Step::default() }],
            ..Plan::default()
        };
        assert_eq!(Plan::from_json(&plan.to_json()).unwrap(), plan);
    }
}
