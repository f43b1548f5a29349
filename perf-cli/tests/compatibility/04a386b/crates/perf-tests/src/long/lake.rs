//! Parquet and Iceberg on S3, and an Iceberg catalog.

use perf_runtime::prelude::*;

use super::{SALES_COLUMNS, generated_sales, scaled};

/// Each side has its own `perf_s3`, which is emptied after the test.
#[perf_test(long, requires(s3), run_all_queries, max_query_seconds = 120)]
fn parquet_on_s3(t: &mut Test) {
    let rows = scaled(20_000_000);
    let file = sql!("s3(perf_s3, filename = 'sales_{rows}.parquet')");
    t.fill(sql!("INSERT INTO FUNCTION {file} {}", generated_sales(rows)));
    reads(t, &file, rows);
    t.query(sql!(
        "INSERT INTO FUNCTION s3(perf_s3, filename = 'export.parquet')
         SETTINGS s3_truncate_on_insert = 1 SELECT * FROM {file} WHERE day >= '2025-10-01'"
    ))
    .name("export");
}

#[perf_test(long, requires(s3), run_all_queries, max_query_seconds = 120)]
fn iceberg_on_s3(t: &mut Test) {
    let rows = scaled(20_000_000);
    let (table, generated) = (sql!("sales_{rows}"), generated_sales(rows));
    t.set("allow_insert_into_iceberg", 1);
    // Else a slow write is sent again, and is then refused because its file exists.
    t.set("s3_use_adaptive_timeouts", 0);
    t.create(sql!(
        "CREATE TABLE {table} ({SALES_COLUMNS}) ENGINE = IcebergS3(perf_s3, filename = 'sales/')"
    ));
    // A snapshot for each year, so that a reader has manifests to choose between.
    let year = t.subst("year", [2024, 2025]);
    t.fill(sql!("INSERT INTO {table} {generated} WHERE toYear(day) = {year}"));
    reads(t, &table, rows);
    t.drop(sql!("DROP TABLE IF EXISTS {table}"));
}

/// The catalog holds `many.t1` to `many.t200`, each with the one row `id = n`.
#[perf_test(long, requires(s3_catalog), run_all_queries, max_query_seconds = 120)]
fn iceberg_catalog(t: &mut Test) {
    t.set("allow_database_iceberg", 1);
    t.create(sql!(
        "CREATE DATABASE lake ENGINE = DataLakeCatalog('http://localhost:8181/v1')
         SETTINGS catalog_type = 'rest', warehouse = 'perf-catalog',
                  storage_endpoint = 'http://localhost:11111/perf-catalog'"
    ));
    t.query(sql!("SHOW TABLES FROM lake")).name("list").expect_same_result();
    t.query(sql!("SELECT throwIf(sum(id) != 200) FROM lake.`many.t200`")).name("open");
    t.drop(sql!("DROP DATABASE IF EXISTS lake"));
}

fn reads(t: &mut Test, source: &Sql, rows: u64) {
    t.fill(sql!("SELECT throwIf(count() != {rows}, 'rows were lost') FROM {source}"));
    t.query(sql!("SELECT product, sum(quantity * cents) FROM {source} GROUP BY product"))
        .name("scan")
        .expect_same_result();
    t.query(sql!("SELECT max(note) FROM {source} WHERE day = '2025-03-14'"))
        .name("one_day")
        .expect_same_result();
}
