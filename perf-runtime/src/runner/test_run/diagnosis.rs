//! Looks for the settings behind each regression, and writes its reproducer.
//!
//! The verdicts stand whatever happens here. A search that cannot go on leaves a note.

use std::time::{Duration, Instant};

use itertools::Itertools;

use super::state::{SideState, TestRun, TestSessions};
use super::trials::{Engines, Experiment};
use crate::outcome::{
    Confirmation, Cure, FailureKind, QueryOutcome, Setting, SettingLevel, SettingSearch, Symptom,
    TestOutcome,
};
use crate::plan::{Body, Role, Sides};
use crate::runner::diagnose::candidates::{self, Candidates, Listing};
use crate::runner::diagnose::reproducer;
use crate::runner::diagnose::search::{Finding, MAX_SETTINGS, Search};
use crate::runner::diagnose::symptoms::{self, Gauge};
use crate::runner::{Safety, stage};
use crate::side::QueryError;
use crate::sql;

/// One search may take this many times as long as its query did, and at least `MIN_TIME`.
const TIME_FACTOR: u32 = 10;
const MIN_TIME: Duration = Duration::from_secs(120);
const MAX_TIME: Duration = Duration::from_secs(24 * 60 * 60);
const KILL_WAIT: Duration = Duration::from_secs(2);

/// Takes no longer than `limit`, so that a search never ends a test that was within its budget.
/// No trial starts in the second half of that time.
pub async fn run(
    test: &TestRun<'_>,
    sides: &mut [SideState<'_>],
    sessions: &mut TestSessions,
    outcome: &mut TestOutcome,
    limit: Duration,
) {
    let Some(tested) = sides.last().filter(|_| test.config.safety == Safety::Checked) else {
        return;
    };
    let is_wanted = test.config.diagnose && !test.plan.attributes.no_diagnose;
    let mut cases = Vec::new();
    for (position, query) in outcome.queries.iter_mut().enumerate() {
        let planned = test.planned_query(query.index);
        let mut symptoms = symptoms::of(planned, query);
        let timeouts = query.failures.iter().filter(|it| it.kind == FailureKind::Timeout);
        let is_too_slow = timeouts.map(|it| it.side).dedup().eq([Some(Role::Tested)]);
        if symptoms.is_empty() && !is_too_slow {
            continue;
        }
        let existing = &tested.preflight.before;
        query.cause.get_or_insert_default().reproducer =
            reproducer::write(planned, &symptoms, test.selected, test.config, existing);
        symptoms.retain(|&symptom| is_wanted && is_established(symptom, query));
        cases.extend(symptoms.into_iter().map(|symptom| Case { position, symptom }));
    }
    // A teardown that failed in confirmation has left no tables.
    if cases.is_empty() || !outcome.failures.is_empty() {
        return;
    }
    // A write may change what the other queries find.
    cases.sort_by_key(|case| test.plan.queries[outcome.queries[case.position].index].writes());

    test.begin(stage::DIAGNOSE);
    for case in &cases {
        let notes = vec!["the test was stopped, or its budget ran short".to_owned()];
        case.record(outcome, SettingSearch { notes, ..case.blank() });
    }
    let mut engines =
        Engines::new(test, sides, sessions, outcome, Instant::now() + limit.min(MAX_TIME) / 2);
    if tokio::time::timeout(limit, Box::pin(search_all(&mut engines, &cases))).await.is_err() {
        // A dropped trial kills its query in the background. Teardown must not find it running.
        tokio::time::sleep(KILL_WAIT).await;
    }
    engines.note_crashes().await;
}

/// A difference in results has been repeated already. A figure must have been measured twice.
fn is_established(symptom: Symptom, query: &QueryOutcome) -> bool {
    symptom == Symptom::Result
        || matches!(query.confirmation, Some(Confirmation::Confirmed | Confirmation::Unconfirmed))
}

/// One symptom of the query at a position in the test's outcome.
struct Case {
    position: usize,
    symptom: Symptom,
}

impl Case {
    fn blank(&self) -> SettingSearch {
        SettingSearch { symptom: self.symptom, ..SettingSearch::default() }
    }

    /// Replaces any earlier record of this case.
    fn record(&self, outcome: &mut TestOutcome, search: SettingSearch) {
        let cause = outcome.queries[self.position].cause.get_or_insert_default();
        match cause.searches.iter_mut().find(|it| it.symptom == self.symptom) {
            Some(earlier) => *earlier = search,
            None => cause.searches.push(search),
        }
        let cures = cause.searches.iter().filter(|search| search.cure == Cure::Full);
        let settings = cures.flat_map(|search| &search.settings);
        cause.settings =
            settings.map(|it| (it.name.clone(), it.values.reference.clone())).collect();
    }
}

/// Tries the query settings on every case first, since those need no new tables.
async fn search_all(engines: &mut Engines<'_, '_, '_>, cases: &[Case]) {
    let listed = list_candidates(engines).await;
    let (mut suspects, mut uncured) = (Vec::new(), Vec::new());
    for case in cases {
        let candidates = match (&listed, obstacle(engines, case)) {
            (Ok(candidates), None) => candidates,
            (listed, obstacle) => {
                let unlisted = listed.as_ref().err().map(|why| format!("cannot list them: {why}"));
                let notes = Vec::from_iter(obstacle.map(str::to_owned).or(unlisted));
                case.record(engines.outcome, SettingSearch { notes, ..case.blank() });
                continue;
            }
        };
        let of_queries = candidates.settings.iter().filter(|it| it.level == SettingLevel::Query);
        let mut found = search(engines, case, of_queries.cloned().collect(), &mut suspects).await;
        if let locked @ [_, ..] = &candidates.locked[..] {
            found.notes.push(format!("this user may not change {}", some_of(locked)));
        }
        if matches!(found.cure, Cure::None | Cure::Partial) {
            uncured.push((case, found.clone()));
        }
        case.record(engines.outcome, found);
    }

    let Ok(Candidates { settings, .. }) = listed else { return };
    let for_setup = settings.iter().filter(|it| it.level == SettingLevel::Query);
    let for_setup = for_setup.map(|it| Setting { level: SettingLevel::Setup, ..it.clone() });
    let all = settings.iter().cloned().chain(for_setup).collect_vec();
    let has_table_settings = all.iter().any(|it| it.level == SettingLevel::Table);
    for (case, mut first) in uncured {
        let (test, index) = (engines.test, engines.outcome.queries[case.position].index);
        let mut earlier = test.selected.iter().take_while(|&&at| at < index);
        let follows_a_write = earlier.any(|&at| test.plan.queries[at].writes());
        let lost_writes =
            follows_a_write.then_some("new tables would lack what earlier queries wrote");
        match engines.obstacle_to_rebuilding().or(lost_writes) {
            None if all.is_empty() => {}
            None => {
                let second = search(engines, case, all.clone(), &mut suspects).await;
                first = better(first, second);
            }
            Some(why) if has_table_settings && reads_tables(engines) => {
                first.notes.push(format!("MergeTree settings were not tried, because {why}"));
            }
            Some(_) => {}
        }
        case.record(engines.outcome, first);
    }
}

/// The second search had more candidates, but stands only if it got further than the first.
fn better(mut first: SettingSearch, mut second: SettingSearch) -> SettingSearch {
    let elapsed = first.elapsed + second.elapsed;
    if second.cure == Cure::Unknown {
        second.notes.iter_mut().for_each(|it| *it = format!("with the tables built again, {it}"));
    }
    let notes = first.notes.drain(..).chain(second.notes.drain(..)).unique().collect();
    match (first.cure, second.cure) {
        (Cure::Partial, Cure::None) | (_, Cure::Unknown) => {
            SettingSearch { elapsed, notes, ..first }
        }
        _ => SettingSearch { elapsed, notes, ..second },
    }
}

fn obstacle(engines: &Engines<'_, '_, '_>, case: &Case) -> Option<&'static str> {
    let query = &engines.test.plan.queries[engines.outcome.queries[case.position].index];
    if !matches!(query.body, Body::Sql(_) | Body::Load(_)) {
        Some("only SQL queries and loads are searched")
    } else if (query.writes() || !query.reset.is_empty()) && !engines.are_ours() {
        Some("a query that writes is searched only on sides that chperf starts")
    } else {
        None
    }
}

fn reads_tables(engines: &Engines<'_, '_, '_>) -> bool {
    let existing = engines.sides.iter().flat_map(|side| side.preflight.before.objects.values());
    let created = engines.test.plan.setup.iter().map(|step| &step.sql.tested);
    existing.chain(created).any(|text| text.contains("MergeTree"))
}

async fn list_candidates(engines: &mut Engines<'_, '_, '_>) -> Result<Candidates, QueryError> {
    let infos = engines.sides.iter().map(|side| side.host.side.info()).collect_vec();
    let is_one_build = infos.iter().map(|info| (&info.version, &info.commit)).all_equal();
    let newest = infos.iter().position_max_by_key(|info| candidates::release(&info.version));
    let (mut listings, sessions) = (Sides::<Listing>::default(), engines.sessions.by_role());
    for (at, side) in engines.sides.iter_mut().enumerate() {
        let role = side.host.role();
        let Some(session) = &sessions[role] else { continue };
        let with_history = !is_one_build && Some(at) == newest;
        listings[role] = Listing::read(side.host, session, with_history).await?;
    }
    let mut found = candidates::differences(&listings);
    let creates_merge_trees = (engines.test.plan.setup.iter())
        .any(|step| sql::with_table_settings(&step.sql.tested, &[]).is_some());
    found.settings.retain(|setting| {
        // A table that is built again here is never a SharedMergeTree, which only Cloud has.
        let has_no_table = setting.name.starts_with("shared_merge_tree_")
            || !creates_merge_trees && engines.obstacle_to_rebuilding().is_none();
        // These limits hold for other people's queries on the server too.
        let is_shared = ["_for_user", "_for_all_users"].iter().any(|it| setting.name.ends_with(it));
        (setting.level != SettingLevel::Table || !has_no_table)
            && (!is_shared || engines.are_ours())
    });
    Ok(found)
}

/// `suspects` are the settings that cured other cases. They are tried first, and added to.
async fn search(
    engines: &mut Engines<'_, '_, '_>,
    case: &Case,
    mut candidates: Vec<Setting>,
    suspects: &mut Vec<Setting>,
) -> SettingSearch {
    let (started, test) = (Instant::now(), engines.test);
    let query = &engines.outcome.queries[case.position];
    let gauge = Gauge::new(case.symptom, test.planned_query(query.index), query);
    let mut result = case.blank();
    let Some(baseline) = gauge.baseline(query) else { return result };
    let deadline = started + query.elapsed.saturating_mul(TIME_FACTOR).max(MIN_TIME);

    candidates.sort_by_key(|setting| !suspects.contains(setting));
    let is_likely = |it: &&Setting| suspects.contains(it) || it.level == SettingLevel::Table;
    let likely = candidates.iter().take_while(is_likely).count();
    let mut experiment = Experiment { engines, gauge: &gauge, candidates: &candidates, deadline };
    let mut search = Search::new(&mut experiment, baseline);
    let finding = Box::pin(search.run(&Vec::from_iter(0..candidates.len()), likely)).await;

    let refused = search.refused.iter().map(|&at| candidates[at].name.clone()).unique();
    let refused = refused.collect_vec();
    let names = candidates.iter().map(|it| (&it.name, it.level == SettingLevel::Table));
    result.candidates = names.unique().filter(|(name, _)| !refused.contains(name)).count();
    let (cure, proven) = match finding {
        Ok(Finding::Full(set, trial)) => (Cure::Full, Some((set, trial))),
        Ok(Finding::Partial(set, trial)) => (Cure::Partial, Some((set, trial))),
        Ok(Finding::None) => (Cure::None, None),
        Ok(Finding::Unproven) => {
            let note = format!("no set of up to {MAX_SETTINGS} could be shown to cure it");
            result.notes.push(note);
            (Cure::Unknown, None)
        }
        Err(stop) => {
            result.notes.push(stop.to_string());
            (Cure::Unknown, None)
        }
    };
    if let Some((set, trial)) = proven {
        result.settings = set.into_iter().sorted().map(|at| candidates[at].clone()).collect();
        result.proof = Some(trial.proof);
        suspects.extend(result.settings.iter().cloned());
    }
    if cure != Cure::Full && !refused.is_empty() {
        result.notes.push(format!("the test fails with the reference's {}", some_of(&refused)));
    }
    SettingSearch { cure, elapsed: started.elapsed(), ..result }
}

fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 3;
    match names.split_at_checked(SHOWN) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
