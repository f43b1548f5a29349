//! Writes a plan as JSON, with everything but its origins, so that equal JSON means an equal test.
//!
//! The six fields that every plan has come first. The others appear only where they are not empty.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::{Body, Candidate, Expectation, Limit, Plan, Query, Role, Share, Statement, Step};

type Fields = Map<String, Value>;

#[derive(Serialize)]
struct PlanJson<'a> {
    name: &'a str,
    long: bool,
    settings: &'a BTreeMap<String, String>,
    setup: Vec<&'a str>,
    #[serde(serialize_with = "one_by_one")]
    queries: &'a [Query],
    teardown: Vec<&'a str>,
    #[serde(flatten)]
    rest: Fields,
}

impl Plan {
    /// The JSON is one line. Statements are the tested side's. The `reference_…` fields have
    /// the reference's where they differ.
    pub fn to_json(&self) -> String {
        let attributes = &self.attributes;
        let failpoints = self.failpoints.iter().map(
            |failpoint| json!({"name": failpoint.name, "action": if failpoint.enable { "enable" } else { "disable" }}),
        );
        let pull_requests =
            self.setup.iter().enumerate().filter_map(|(index, step)| {
                Some((index.to_string(), json!(step.do_not_check_in_pr?)))
            });
        let pairs_if_different = |on: fn(&Plan, Role) -> &BTreeMap<String, String>| {
            let [reference, tested] = Role::BOTH.map(|role| on(self, role));
            json!((reference != tested).then_some(reference))
        };
        let rest = informative([
            ("tags", json!(self.tags)),
            ("requires", json!(self.requires)),
            ("dataset", json!(self.dataset.map(|dataset| dataset.to_string()))),
            ("parameters", json!(self.parameters)),
            ("failpoints", failpoints.collect()),
            ("max_ignored_relative_change", json!(attributes.max_ignored_relative_change)),
            ("max_query_seconds", json!(attributes.max_query_time.map(|time| time.as_secs_f64()))),
            ("concurrency", json!(attributes.concurrency)),
            ("rate", json!(attributes.rate)),
            ("run_all_queries", json!(attributes.run_all_queries)),
            ("profile_all_queries", json!(attributes.profile_all_queries)),
            ("keep_merges_running", json!(attributes.keep_merges_running)),
            ("no_diagnose", json!(attributes.no_diagnose)),
            ("without_iceberg", json!(attributes.without_iceberg)),
            ("captured", json!(attributes.captured)),
            ("do_not_check_in_pr", pull_requests.collect()),
            ("new", json!(self.is_new)),
            ("removed", json!(self.base.as_ref().map(|base| &base.removed))),
            ("reference_settings", pairs_if_different(Plan::settings_on)),
            ("reference_parameters", pairs_if_different(Plan::parameters_on)),
            ("reference_setup", reference_if_different(statements(&self.setup))),
            ("reference_teardown", reference_if_different(statements(&self.teardown))),
            ("candidates", self.candidates.iter().map(candidate).collect()),
        ]);
        let plan = PlanJson {
            name: &self.name,
            long: self.long,
            settings: &self.settings,
            setup: texts(statements(&self.setup), Role::Tested),
            queries: &self.queries,
            teardown: texts(statements(&self.teardown), Role::Tested),
            rest,
        };
        serde_json::to_string(&plan).expect("every key is a string")
    }
}

/// The fields of all queries at once would take many times the memory of the plan.
fn one_by_one<S: Serializer>(queries: &[Query], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(queries.iter().map(query))
}

fn query(query: &Query) -> Fields {
    let (kind, tested, reference) = match &query.body {
        Body::Sql(sql) => {
            ("sql", json!(texts(sql.iter(), Role::Tested)), reference_if_different(sql.iter()))
        }
        Body::Shell(script) => ("shell", json!(script), Value::Null),
        Body::Workload(sides) => {
            let reference = (sides.reference != sides.tested).then_some(&sides.reference);
            ("workload", json!(sides.tested), json!(reference))
        }
        Body::Load(_) => ("load", json!(query.text(Role::Tested)), Value::Null),
    };
    let share = match query.share {
        Share::DEFAULT => ("weight", Value::Null),
        Share::Weight(weight) => ("weight", json!(weight)),
        Share::Background { every } => ("background_every", json!(every)),
    };
    let mut fields = informative([
        (&format!("reference_{kind}"), reference),
        ("name", json!(query.name)),
        ("values", json!(query.values)),
        ("new", json!(query.is_new)),
        ("disabled", json!(query.disabled)),
        ("reset", json!(texts(query.reset.iter(), Role::Tested))),
        ("reference_reset", reference_if_different(query.reset.iter())),
        share,
        ("expect", query.expectations.iter().map(expectation).collect()),
    ]);
    fields.insert(kind.to_owned(), tested);
    fields
}

fn candidate(candidate: &Candidate) -> Fields {
    informative([
        ("name", json!(candidate.name)),
        ("version", json!(candidate.version)),
        ("setup", json!(texts(statements(&candidate.setup), Role::Tested))),
        ("queries", candidate.queries.iter().map(query).collect()),
    ])
}

fn expectation(expectation: &Expectation) -> Value {
    let limit = |limit| match limit {
        Limit::Absolute(amount) => json!(amount),
        Limit::TimesReference(factor) => json!({"times_reference": factor}),
    };
    match *expectation {
        Expectation::SameResult => json!({"same_result": true}),
        Expectation::Speedup(factor) => json!({"speedup": factor}),
        Expectation::MaxTime(time) => json!({"max_seconds": time.as_secs_f64()}),
        Expectation::MaxRowsRead(rows) => json!({"max_rows_read": limit(rows)}),
        Expectation::MaxPeakMemory(bytes) => json!({"max_peak_memory": limit(bytes)}),
    }
}

fn statements(steps: &[Step]) -> impl Iterator<Item = &Statement> + Clone {
    steps.iter().map(|step| &step.sql)
}

fn texts<'a>(statements: impl Iterator<Item = &'a Statement>, role: Role) -> Vec<&'a str> {
    statements.map(|sql| sql[role].as_str()).collect()
}

fn reference_if_different<'a>(statements: impl Iterator<Item = &'a Statement> + Clone) -> Value {
    let differs = statements.clone().any(|sql| sql.reference != sql.tested);
    json!(differs.then(|| texts(statements, Role::Reference)))
}

/// The fields that are not null, false or empty.
fn informative<const N: usize>(fields: [(&str, Value); N]) -> Fields {
    let blanks = [Value::Null, json!(false), json!([]), json!({})];
    let kept = fields.into_iter().filter(|(_, value)| !blanks.contains(value));
    kept.map(|(name, value)| (name.to_owned(), value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Sides;

    fn plan(reference: &str) -> Plan {
        let sql = Sides { reference: reference.to_owned(), tested: "SELECT\n1".to_owned() };
        Plan {
            name: "t".into(),
            queries: vec![Query::new(Body::Sql(vec![sql]))],
            ..Plan::default()
        }
    }

    #[test]
    fn a_plain_plan_has_only_the_fixed_fields() {
        assert_eq!(
            plan("SELECT\n1").to_json(),
            r#"{"name":"t","long":false,"settings":{},"setup":[],"queries":[{"sql":["SELECT\n1"]}],"teardown":[]}"#
        );
    }

    #[test]
    fn the_reference_is_added_where_it_differs() {
        let json = plan("SELECT 2").to_json();
        assert!(json.contains(r#"{"reference_sql":["SELECT 2"],"sql":["SELECT\n1"]}"#), "{json}");
    }
}
