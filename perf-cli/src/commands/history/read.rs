//! Reads a test's latest runs back from the tables.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use jiff::Timestamp;
use perf_runtime::internal::history::{CLIENT_TIME, History, HistoryError, Result};
use perf_runtime::internal::sql::literal;

use super::series::{Point, StoredRun};

/// Two runs' times are comparable only if these conditions, each with its SQL, are the same. The
/// instance's id is not one, since a cloud gives a new one to every job.
const CONDITIONS: [(&str, &str); 9] = [
    ("kernel", "kernel"),
    ("OS", "os"),
    ("architecture", "arch"),
    ("CPU", "cpu"),
    ("cores", "cores"),
    ("memory (GiB)", "round(memory_bytes / 1073741824)"),
    ("instance type", "instance_type"),
    ("image", "image"),
    ("tested settings", "new_settings"),
];

/// Which rows to look at.
#[derive(Clone, Debug)]
pub struct Selection {
    pub metric: String,
    pub workflow: Option<String>,
    pub arch: Option<String>,
    /// This many of each test's latest runs are read.
    pub last: usize,
    /// The name of the calibration test.
    pub calibration: String,
}

impl Selection {
    fn condition(&self) -> String {
        let labels = [("workflow_name", &self.workflow), ("arch", &self.arch)];
        let given = labels
            .into_iter()
            .filter_map(|(column, value)| Some(format!("{column} = {}", literal(value.as_ref()?))));
        given.chain(["queries > 0".into()]).join(" AND ")
    }
}

pub async fn tests(history: &mut History, wanted: &Selection) -> Result<Vec<String>> {
    let condition = wanted.condition();
    let sql = format!("SELECT DISTINCT test FROM test_times WHERE {condition} ORDER BY test");
    Ok(history.rows(&sql).await?.concat())
}

/// Returns the test's latest runs, the oldest first.
pub async fn runs(history: &mut History, test: &str, wanted: &Selection) -> Result<Vec<StoredRun>> {
    let test = literal(test);
    let latest = format!(
        "FROM test_times FINAL WHERE test = {test} AND {} \
             ORDER BY check_start_time DESC, run_id DESC LIMIT {}",
        wanted.condition(),
        wanted.last
    );
    let of_runs = format!("run_id IN (SELECT run_id {latest})");
    let mut by_run = points(history, &test, &wanted.metric, &of_runs).await?;
    let mut calibration =
        points(history, &literal(&wanted.calibration), CLIENT_TIME, &of_runs).await?;
    let conditions = CONDITIONS.iter().map(|(_, sql)| sql).join(", ");
    let runs = format!(
        "SELECT run_id, toUInt32(check_start_time), pr_number, new_version, new_sha, \
             {conditions} {latest}"
    );
    let runs = history.rows(&runs).await?.into_iter().rev().map(|row| {
        let mut cells = row.into_iter();
        let (id, started, pr, version, commit) = cells.next_tuple()?;
        Some(StoredRun {
            started: Timestamp::from_second(started.parse().ok()?).ok()?,
            pr_number: pr.parse().ok(),
            version,
            commit,
            conditions: BTreeMap::from_iter(
                CONDITIONS.map(|(name, _)| name).into_iter().zip(cells),
            ),
            points: by_run.remove(&id).unwrap_or_default(),
            calibration: calibration.remove(&id).unwrap_or_default(),
        })
    });
    runs.collect::<Option<_>>().ok_or_else(malformed)
}

/// Returns the values of one metric, keyed by the id of their run.
async fn points(
    history: &mut History,
    test: &str,
    metric: &str,
    of_runs: &str,
) -> Result<HashMap<String, Vec<Point>>> {
    let sql = format!(
        "SELECT run_id, query_index, query_name, query_values, query_hash, \
             substringUTF8(query_display_name, 1, 200), verdict, censored, \
             ifNull(toString(old_value), ''), ifNull(toString(new_value), ''), \
             ifNull(toString(diff), '') \
             FROM query_metrics FINAL WHERE test = {test} AND metric = {} AND {of_runs} \
             ORDER BY query_index",
        literal(metric)
    );
    let points = history.rows(&sql).await?.into_iter().map(|row| {
        let (run, index, name, values, hash, text, verdict, censored, old, new, diff) =
            row.into_iter().collect_tuple()?;
        let point = Point {
            index: index.parse().ok()?,
            name,
            values,
            hash,
            text,
            verdict,
            censored: censored == "1",
            reference: old.parse().ok(),
            tested: new.parse().ok(),
            change: diff.parse().ok(),
        };
        Some((run, point))
    });
    let points: Vec<_> = points.collect::<Option<_>>().ok_or_else(malformed)?;
    Ok(points.into_iter().into_group_map())
}

fn malformed() -> HistoryError {
    HistoryError::Broken("the history tables gave a row of an unexpected shape".into())
}
