//! Reporting queries over a star schema.

use perf_runtime::prelude::*;

use super::{customer_count, sales, scaled};

#[perf_test(long, run_all_queries, max_query_seconds = 120)]
fn analytics(t: &mut Test) {
    let rows = scaled(50_000_000);
    let (sales, customers) = (sales(t, rows), customer_count(rows));
    t.create(sql!("CREATE TABLE customers (customer Int64, region UInt8) ENGINE = Memory"));
    t.fill(sql!(
        "INSERT INTO customers SELECT number, intHash32(number) % 25 FROM numbers({customers})"
    ));
    t.drop(sql!("DROP TABLE IF EXISTS customers"));

    let mut report = |name: &str, sql: Sql| _ = t.query(sql).name(name).expect_same_result();
    report(
        "monthly_revenue",
        sql!(
            "SELECT toYYYYMM(day) AS month, sum(quantity * cents), max(cents)
             FROM {sales} GROUP BY month ORDER BY month"
        ),
    );
    report(
        "top_customers",
        sql!(
            "SELECT customer, sum(quantity * cents) AS spent
             FROM {sales} GROUP BY customer ORDER BY spent DESC, customer LIMIT 100"
        ),
    );
    report(
        "buyers_by_region",
        sql!(
            "SELECT region, uniqExact(customer), sum(cents)
             FROM {sales} JOIN customers USING customer
             WHERE day >= '2025-07-01' GROUP BY region ORDER BY region"
        ),
    );
    report(
        "best_sellers",
        sql!(
            "SELECT toYYYYMM(day) AS month, product, sum(quantity) AS sold,
                    rank() OVER (PARTITION BY month ORDER BY sold DESC) AS place
             FROM {sales} GROUP BY month, product QUALIFY place <= 3 ORDER BY month, place, product"
        ),
    );
    report(
        "returning_customers",
        sql!(
            "SELECT count() FROM {sales} WHERE day >= '2025-12-01'
             AND customer IN (SELECT customer FROM {sales} WHERE day < '2024-02-01')"
        ),
    );
    report("text_search", sql!("SELECT count() FROM {sales} WHERE note LIKE '%returned%AB%'"));
}
