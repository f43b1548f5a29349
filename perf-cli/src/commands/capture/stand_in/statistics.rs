//! Reads a table's statistics from the server, without reading any of its values.
//!
//! The least and the greatest value are values too, so the server rounds them before it answers.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use perf_runtime::internal::dataset::DataType;
use perf_runtime::internal::side::{QueryError, Session};
use perf_runtime::internal::sql::{self, Object};

use crate::commands::capture::analysis::holds_rows;

/// The most rows of a table that one query reads.
const SAMPLE_ROWS: u64 = 1_000_000;
/// The sample takes at least one granule in this many, which bounds the search for them.
const MOST_STRIDE: u64 = 100;
/// The columns and conditions in one query.
const BATCH: usize = 16;
/// The codes of limits on rows, time, quotas, queries, memory and bytes. Asking again would not help.
const OVERLOADED: [u32; 6] = [158, 160, 201, 202, 241, 307];
const TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct Statistics {
    pub rows: u64,
    /// By the SQL of the column, or of a part of one.
    pub columns: BTreeMap<String, ColumnStatistics>,
    /// The share of the sampled rows that meet each condition.
    pub shares: BTreeMap<String, f64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ColumnStatistics {
    sampled: f64,
    distinct: f64,
    /// The number of distinct values grows with this power of the number of rows.
    growth: f64,
    /// The share of the most frequent value, among those that are not blank.
    pub top_share: f64,
    pub null_share: f64,
    /// The share of zeros or empty strings.
    pub blank_share: f64,
    /// The mean length of a string that is not empty, or of an array or a map.
    pub length: f64,
    /// Round numbers or Unix timestamps, outside the least and the greatest value.
    pub range: (f64, f64),
}

impl ColumnStatistics {
    /// Estimates the number of distinct values in so many rows.
    pub fn distinct(&self, rows: u64) -> u64 {
        let estimate = self.distinct * (rows as f64 / self.sampled.max(1.0)).powf(self.growth);
        (estimate.round() as u64).clamp(1, rows.max(1))
    }
}

impl Statistics {
    /// Whether every row was read, and none meets the condition.
    pub fn rules_out(&self, condition: &str) -> bool {
        self.share(condition) == Some(0.0)
    }

    /// A condition that no sampled row meets may still hold for many of the others.
    pub fn share(&self, condition: &str) -> Option<f64> {
        self.shares.get(condition).copied().filter(|share| *share > 0.0 || self.rows <= SAMPLE_ROWS)
    }

    /// Whether the sample may have ended before the table's latest rows.
    pub fn may_lack_the_end(&self) -> bool {
        self.rows > SAMPLE_ROWS * MOST_STRIDE
    }

    /// `columns` are SQL and types. A table that could lose rows or reach elsewhere when it is
    /// read, such as a queue, has no statistics. Nor has an empty one.
    pub async fn read(
        server: &mut Session,
        table: &str,
        columns: &BTreeMap<String, String>,
        conditions: &[String],
        now: i64,
    ) -> Result<Option<Statistics>, QueryError> {
        let Some(Object::Table { database, name }) = sql::table_named(table, "") else {
            return Ok(None);
        };
        let (database, name) = (sql::literal(&database), sql::literal(&name));
        let engine = format!(
            "SELECT engine FROM system.tables WHERE database = {database} AND name = {name}"
        );
        let engine = ask(server, &engine).await?.concat();
        if !holds_rows(&engine) {
            return Ok(None);
        }
        let rows = ask(server, &format!("SELECT count() FROM {table}")).await?.concat();
        let rows: u64 = rows.parse().unwrap_or_default();
        if rows == 0 {
            return Ok(None);
        }
        // The first rows alone would hold few values of the sorting key.
        let stride = rows.div_ceil(SAMPLE_ROWS).min(MOST_STRIDE);
        let spread =
            format!("{table} WHERE cityHash64(_part, intDiv(_part_offset, 8192)) % {stride} = 0");
        let can_spread =
            stride > 1 && ask(server, &format!("SELECT 1 FROM {spread} LIMIT 0")).await.is_ok();
        let source = if can_spread { &spread } else { table };

        let mut statistics = Statistics { rows, ..Statistics::default() };
        let columns = columns
            .iter()
            .filter_map(|(sql, data_type)| Some((sql, aggregates(&DataType::of(data_type), now)?)));
        for (sql, numbers) in measure(server, source, columns.collect()).await? {
            statistics.columns.extend(column(&numbers).map(|column| (sql.clone(), column)));
        }
        let share = |sql| (sql, vec!["countIf(ifNull({}, 0) != 0) / count()".to_owned()]);
        for (sql, numbers) in
            measure(server, source, conditions.iter().map(share).collect()).await?
        {
            statistics.shares.extend(numbers.first().map(|share| (sql.clone(), *share)));
        }
        Ok(Some(statistics))
    }
}

/// What [`column`] reads, with `{}` for the value.
fn aggregates(data_type: &DataType, now: i64) -> Option<Vec<String>> {
    let zero = || "0".to_owned();
    let is_number = data_type.integer_bits().is_some() || data_type.is_fraction();
    let [blank, length, least, greatest] = if ["Array", "Map"].contains(&data_type.family) {
        return Some([vec![zero(); 7], vec!["avg(length({}))".into(), zero(), zero()]].concat());
    } else if data_type.is_string() {
        ["empty({})".into(), "avgIf(length({}), notEmpty({}))".into(), zero(), zero()]
    } else if is_number {
        let [least, greatest] = ["min", "max"]
            .map(|end| format!("{end}If(toFloat64({{}}), isFinite(toFloat64({{}})))"));
        let least = format!(
            "if({least} < 0, -exp2(ceil(log2(1 - {least}))), floor(exp2(floor(log2({least})) - 1)))"
        );
        ["{} = 0".into(), zero(), least, format!("exp2(ceil(log2(1 + abs({greatest}))))")]
    } else if data_type.is_time() {
        // Zero stands for no time at all.
        let time = "toFloat64(toDateTime({}))";
        let [least, greatest] =
            ["min", "max"].map(|end| format!("{end}If({time}, {time} > 86400)"));
        let unit = format!("greatest(3600, exp2(floor(log2(1 + {greatest} - {least})) - 4))");
        let round = |way, end| format!("{now} + {way}(({end} - {now}) / {unit}) * {unit}");
        [zero(), zero(), round("floor", least), round("ceil", greatest)]
    } else if ["Enum", "UUID", "IPv", "Bool"].iter().any(|it| data_type.family.starts_with(it)) {
        [zero(), zero(), zero(), zero()]
    } else {
        return None;
    };
    let hashes = format!("groupArraySampleIf(5000, 1)(cityHash64(toString({{}})), NOT ({blank}))");
    let top = format!("countEqual({hashes}, arrayReduce('topK(1, 1000)', {hashes})[1])");
    // Chance alone makes one value the most frequent, by up to three standard deviations.
    let top = format!("({top} - 3 * sqrt({top})) / length({hashes})");
    let counts = ["count()", "countIf(_half)", "uniq({})", "uniqIf({}, _half)"].map(str::to_owned);
    let shares = [top, "avg(isNull({}))".to_owned(), format!("avg({blank})")];
    Some([&counts[..], &shares, &[length, least, greatest]].concat())
}

fn column(numbers: &[f64]) -> Option<ColumnStatistics> {
    let &[
        sampled,
        half,
        distinct,
        in_half,
        top_share,
        null_share,
        blank_share,
        length,
        least,
        greatest,
    ] = numbers
    else {
        return None;
    };
    let growth = (distinct / in_half).ln() / (sampled / half).ln();
    let growth = if growth.is_finite() { growth.clamp(0.0, 1.0) } else { 0.0 };
    let range = (least, greatest);
    Some(ColumnStatistics {
        sampled,
        distinct,
        growth,
        top_share,
        null_share,
        blank_share,
        length,
        range,
    })
}

/// Returns the aggregates of each expression, but for those that the server refuses.
async fn measure<'a>(
    server: &mut Session,
    source: &str,
    items: Vec<(&'a String, Vec<String>)>,
) -> Result<Vec<(&'a String, Vec<f64>)>, QueryError> {
    let (mut batches, mut measured, mut refusal) =
        (items.chunks(BATCH).collect_vec(), Vec::new(), None);
    while let Some(batch) = batches.pop() {
        let values = batch.iter().enumerate().map(|(at, (sql, _))| format!("{sql} AS _value{at}"));
        let aggregates = batch.iter().enumerate().flat_map(|(at, (_, aggregates))| {
            aggregates.iter().map(move |sql| sql.replace("{}", &format!("_value{at}")))
        });
        let select = format!(
            "SELECT {} FROM (SELECT *, intDiv(rowNumberInAllBlocks(), 4096) % 2 = 0 AS _half \
             FROM (SELECT {} FROM {source} LIMIT {SAMPLE_ROWS}))",
            { aggregates }.join(", "),
            { values }.join(", "),
        );
        match ask(server, &select).await {
            Ok(row) => {
                let number = |text: &String| text.parse().ok().filter(|it: &f64| it.is_finite());
                let mut numbers = row.iter().map(|text| number(text).unwrap_or_default());
                measured.extend(
                    batch.iter().map(|(sql, it)| (*sql, numbers.by_ref().take(it.len()).collect())),
                );
            }
            Err(why @ QueryError::Server { code: Some(code), .. })
                if OVERLOADED.contains(&code) =>
            {
                return Err(why);
            }
            // One column may be of a type that has no such statistics, or hidden from this user.
            Err(QueryError::Server { .. }) if batch.len() > 1 => batches.extend(batch.chunks(1)),
            Err(why @ QueryError::Server { .. }) => refusal = Some(why),
            Err(why) => return Err(why),
        }
    }
    refusal.filter(|_| measured.is_empty()).map_or(Ok(measured), Err)
}

async fn ask(server: &mut Session, select: &str) -> Result<Vec<String>, QueryError> {
    Ok(sql::tsv_rows(&server.tsv(select, Some(TIME_LIMIT)).await?).concat())
}
