//! The nightly suite: `cargo test -p perf-tests -- --nightly`.
//!
//! `CHPERF_SCALE` multiplies the size of all data. It is 1 by default; 0.001 is a quick trial.

mod analytics;
mod calibration;
mod lake;
mod mutation;

use std::env;

use perf_runtime::prelude::*;

/// Every query names its size or a table named after it, so history breaks where the scale changed.
fn scaled(rows: u64) -> u64 {
    let text = env::var("CHPERF_SCALE").ok().filter(|text| !text.is_empty());
    let text = text.unwrap_or("1".into());
    let scale = text.parse().ok().filter(|scale: &f64| scale.is_finite() && *scale > 0.0);
    let scale =
        scale.unwrap_or_else(|| panic!("CHPERF_SCALE must be above 0, such as 0.01: {text}"));
    (rows as f64 * scale).ceil() as u64
}

/// Only types that Parquet and Iceberg have too.
const SALES_COLUMNS: &str =
    "id Int64, day Date32, customer Int64, product Int64, quantity Int32, cents Int64, note String";

/// Two years of sales, the same on every run. A few products sell far more than the rest.
fn generated_sales(rows: u64) -> Sql {
    let customers = customer_count(rows);
    sql!(
        "SELECT toInt64(number) AS id,
                toDate32('2024-01-01') + intDiv(number * 730, {rows}) AS day,
                toInt64(cityHash64(number, 1) % {customers}) AS customer,
                toInt64(cityHash64(number, 2) % (1 + cityHash64(number, 3) % 10000)) AS product,
                toInt32(1 + cityHash64(number, 4) % 9) AS quantity,
                toInt64(100 + cityHash64(number, 5) % 20000) AS cents,
                concat(['gift', 'express', 'returned', 'plain'][1 + number % 4], ' order ',
                       hex(intHash32(number))) AS note
         FROM numbers({rows})"
    )
}

fn customer_count(sales: u64) -> u64 {
    sales.div_ceil(50)
}

/// A MergeTree of [`generated_sales`], merged to the end. Returns its name.
fn sales(t: &mut Test, rows: u64) -> String {
    let (table, generated) = (format!("sales_{rows}"), generated_sales(rows));
    t.create(sql!("CREATE TABLE {table} ({SALES_COLUMNS}) ENGINE = MergeTree ORDER BY (day, id)"));
    t.fill(sql!("INSERT INTO {table} {generated}"));
    t.fill(sql!("OPTIMIZE TABLE {table} FINAL"));
    t.drop(sql!("DROP TABLE IF EXISTS {table}"));
    table
}
