//! Makes one plan of two versions of a test: the reference runs the base, and the tested side the
//! head. The runner then checks and runs it like any other plan whose sides differ.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::Hash;
use std::iter::zip;
use std::time::{Duration, Instant};

use itertools::Itertools;
use similar::Algorithm;

use super::{Base, Body, NO_STATEMENT, Plan, Query, Requirement, Role, Sides, Statement, Step};
use crate::sql;

/// Lining statements up serves only the messages, so it may be cut short.
const ALIGNMENT_TIME: Duration = Duration::from_secs(1);

/// The attributes, failpoints and expectations are the head's.
pub fn plans(base: Option<Plan>, mut head: Plan) -> Plan {
    let Some(mut base) = base else {
        head.queries.iter_mut().for_each(|query| query.is_new = true);
        return Plan { is_new: true, ..head };
    };
    let removed = pair_queries(base.queries, &mut head.queries);
    // A service is started if either version needs it, but a table is looked for on both sides.
    let is_service = |it: &Requirement| !matches!(it, Requirement::Table(_));
    head.requires.retain(|it| is_service(it) || base.requires.contains(it));
    head.requires.extend(base.requires.into_iter().filter(is_service));
    // A new query that writes may need the head's parameters on the reference too.
    let mut parameters = head.parameters.clone();
    parameters.append(&mut base.parameters);
    Plan {
        setup: steps(&base.setup, &head.setup),
        teardown: steps(&base.teardown, &head.teardown),
        base: Some(Base { name: base.name, settings: base.settings, parameters, removed }),
        ..head
    }
}

/// The removed test that shares the most queries with `head`, if they are most of either's.
pub fn renamed<'a>(removed: &'a [Plan], head: &Plan) -> Option<&'a Plan> {
    let score = |base: &'a Plan| {
        let unmatched = pair_queries(base.queries.clone(), &mut head.queries.clone()).len();
        let shared = base.queries.len() - unmatched;
        (2 * shared > base.queries.len().min(head.queries.len())).then_some((shared, base))
    };
    removed.iter().filter_map(score).max_by_key(|(shared, _)| *shared).map(|(_, base)| base)
}

/// Gives each side all of its own statements, in their order. Equal ones stand side by side.
pub fn steps(reference: &[Step], tested: &[Step]) -> Vec<Step> {
    let steps = Sides { reference, tested };
    let texts = Sides::from_fn(|role| steps[role].iter().map(|it| &it.sql[role]).collect_vec());
    let deadline = Some(Instant::now() + ALIGNMENT_TIME);
    let edits = similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        &texts.reference,
        &texts.tested,
        deadline,
    );
    let pairs = edits
        .iter()
        .flat_map(|edit| reference[edit.old_range()].iter().zip_longest(&tested[edit.new_range()]));
    let step = |(reference, tested): (Option<&Step>, Option<&Step>)| {
        let steps = Sides { reference, tested };
        let sql =
            Sides::from_fn(|role| steps[role].map_or(NO_STATEMENT, |it| &it.sql[role]).to_owned());
        let reference = reference.filter(|_| sql.reference != sql.tested);
        let origins = [tested, reference].into_iter().filter_map(|step| step?.origin.as_ref());
        Step {
            origin: Some(origins.unique().join(" and ")).filter(|all| !all.is_empty()),
            do_not_check_in_pr: tested.and_then(|step| step.do_not_check_in_pr),
            sql,
        }
    };
    pairs.map(|pair| step(pair.left_and_right())).collect()
}

/// Matches by name, and then by text. Returns the base's queries that have no match.
fn pair_queries(base: Vec<Query>, head: &mut [Query]) -> Vec<String> {
    let mut base = base.into_iter().map(Some).collect_vec();
    head.iter_mut().for_each(|query| query.is_new = true);
    pair_by(&mut base, head, |query| {
        Some((query.name.clone()?, query.values.clone(), Shape::of(query)))
    });
    pair_by(&mut base, head, |query| Some((tokens(query), Shape::of(query))));
    let label = |query: Query| match &query.name {
        Some(name) if query.values.is_empty() => name.clone(),
        Some(name) => format!("{name} ({})", query.values.values().join(", ")),
        None => sql::without_secrets(&query.text(Role::Tested)),
    };
    base.into_iter().flatten().map(label).collect()
}

/// Queries with one key are paired in their order.
fn pair_by<K: Eq + Hash>(
    base: &mut [Option<Query>],
    head: &mut [Query],
    key: impl Fn(&Query) -> Option<K>,
) {
    let mut waiting: HashMap<K, VecDeque<&mut Option<Query>>> = HashMap::new();
    for slot in base {
        if let Some(key) = slot.as_ref().and_then(&key) {
            waiting.entry(key).or_default().push_back(slot);
        }
    }
    for query in head.iter_mut().filter(|query| query.is_new) {
        if let Some(base) = key(query).and_then(|key| waiting.get_mut(&key)?.pop_front()?.take()) {
            take_reference(query, base);
        }
    }
}

/// What two queries must share for one to be the other's reference.
#[derive(PartialEq, Eq, Hash)]
enum Shape {
    Statements(usize),
    /// Both sides run the same script.
    Script(String),
    Workload,
}

impl Shape {
    fn of(query: &Query) -> Shape {
        match &query.body {
            Body::Sql(statements) => Shape::Statements(statements.len()),
            Body::Shell(script) => Shape::Script(script.clone()),
            Body::Workload(_) | Body::Load(_) => Shape::Workload,
        }
    }
}

/// The text, without the comments and the spacing of SQL.
fn tokens(query: &Query) -> String {
    let text = query.text(Role::Tested);
    match query.body {
        Body::Sql(_) => sql::code(&text).map(|token| token.text).join(" "),
        _ => text,
    }
}

fn take_reference(head: &mut Query, base: Query) {
    match (&mut head.body, base.body) {
        (Body::Sql(head), Body::Sql(base)) => {
            zip(head, base).for_each(|(head, base)| head.reference = base.reference);
        }
        (Body::Workload(head), Body::Workload(base)) => head.reference = base.reference,
        _ => {}
    }
    let as_steps = |reset: &[Statement]| {
        reset.iter().map(|sql| Step { sql: sql.clone(), ..Step::default() }).collect_vec()
    };
    let reset = steps(&as_steps(&base.reset), &as_steps(&head.reset));
    head.reset = reset.into_iter().map(|step| step.sql).collect();
    head.is_new = false;
}

/// The settings and parameters that are not the same on both sides, as statements would set them.
pub fn differing_settings(plan: &Plan) -> Vec<Step> {
    let of = |prefix: &str, pairs: Sides<&BTreeMap<String, String>>| {
        let step = |name: &String| {
            let set = |value: &String| {
                // A secret is hidden later only if it stands in quotes.
                let quoted = format!("SET {prefix}{name} = {}", sql::literal(value));
                let is_secret = sql::without_secrets(&quoted) != quoted;
                if is_secret { quoted } else { format!("SET {prefix}{name} = {value}") }
            };
            let sql = pairs.map(|pairs| pairs.get(name).map_or(NO_STATEMENT.to_owned(), set));
            Step { sql, ..Step::default() }
        };
        let names = pairs.reference.keys().merge(pairs.tested.keys()).dedup();
        names.map(step).filter(|step| step.sql.reference != step.sql.tested).collect_vec()
    };
    let settings = of("", Sides::from_fn(|role| plan.settings_on(role)));
    [settings, of("param_", Sides::from_fn(|role| plan.parameters_on(role)))].concat()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn plan(queries: &[(&str, &str)]) -> Plan {
        let query = |&(name, text): &(&str, &str)| Query {
            name: Some(name.to_owned()).filter(|name| !name.is_empty()),
            ..Query::new(Body::Sql(vec![Sides::both(text.to_owned())]))
        };
        Plan { queries: queries.iter().map(query).collect(), ..Plan::default() }
    }

    #[test]
    fn queries_are_matched_by_name_and_then_by_text() {
        let base = [
            ("a", "SELECT 1"),
            ("", "SELECT 2"),
            ("b", "SELECT 3"),
            ("", "SELECT 4"),
            ("c", "SELECT 5"),
        ];
        let head = [
            ("", "SELECT 1"),
            ("a", "SELECT 9"),
            ("d", "SELECT 3"),
            ("", "SELECT\n  2 -- two"),
            ("", "SELECT 2"),
        ];
        let paired = plans(Some(plan(&base)), plan(&head));
        let reference =
            |query: &Query| if query.is_new { "new".into() } else { query.text(Role::Reference) };
        assert_eq!(
            paired.queries.iter().map(reference).collect_vec(),
            ["new", "SELECT 1", "SELECT 3", "SELECT 2", "new"]
        );
        assert_eq!(paired.base.unwrap().removed, ["SELECT 4", "c"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn each_side_runs_exactly_its_own_statements(reference in "[a-d]{0,8}", tested in "[a-d]{0,8}") {
            let letters = Sides { reference, tested };
            let Sides { reference, tested } = letters.each_ref().map(|letters| {
                let step = |letter: char| Step { sql: Sides::both(letter.into()), ..Step::default() };
                letters.chars().map(step).collect_vec()
            });
            let paired = steps(&reference, &tested);
            for role in Role::BOTH {
                let texts = paired.iter().map(|step| step.sql[role].as_str());
                prop_assert_eq!(&texts.filter(|text| *text != NO_STATEMENT).join(""), &letters[role]);
            }
        }
    }
}
