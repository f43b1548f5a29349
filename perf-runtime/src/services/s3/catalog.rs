//! Seeds SeaweedFS's Iceberg REST catalog.
//!
//! The embedded engine writes each table's files, so that the data does not depend on a build
//! under test. It cannot register them in this catalog, so we do that through the REST API.

use futures_util::future::try_join_all;
use hyper::Request;
use serde_json::{Value, json};

use super::bucket::Bucket;
use super::http;
use super::weed::Weed;
use crate::plan::Role;
use crate::services::side_config::Additions;
use crate::services::{Result, ServiceError};
use crate::side::{SessionConfig, Side, SideConfig};
use crate::sql::literal;

pub const TABLE_BUCKET: &str = "perf-catalog";
const NAMESPACE: &str = "many";
const TABLES: usize = 200;
const WRITERS: usize = 4;

struct Catalog {
    namespaces: String,
    bucket: Bucket,
}

pub async fn seed(weed: &Weed) -> Result {
    weed.create_table_bucket(TABLE_BUCKET).await?;
    let catalog = Catalog {
        namespaces: format!("{}v1/{TABLE_BUCKET}/namespaces", weed.catalog_url()),
        bucket: weed.bucket(TABLE_BUCKET)?,
    };
    catalog.post("", json!({ "namespace": [NAMESPACE] })).await?;

    let mut additions = Additions::default();
    additions.keys_for("perf_catalog", catalog.bucket.url("").as_str(), &catalog.bucket.keys);
    let config = SideConfig { extra_config: additions.added_to(""), ..SideConfig::default() };
    let engine = Side::start(Role::Tested, config).await?;
    let writers =
        (1..=WRITERS).map(|first| catalog.fill(&engine, (first..=TABLES).step_by(WRITERS)));
    let filled = try_join_all(writers).await;
    engine.stop().await;
    filled.map(drop)
}

impl Catalog {
    async fn fill(&self, engine: &Side, ids: impl Iterator<Item = usize>) -> Result {
        let settings = [
            ("allow_insert_into_iceberg", "1"),
            ("write_full_path_in_iceberg_metadata", "1"),
            // Otherwise a slow write is sent again, and is then refused because its file exists.
            ("s3_use_adaptive_timeouts", "0"),
        ];
        let settings = settings.map(|(name, value)| (name.into(), value.into())).into();
        let mut session = engine.session(SessionConfig { settings, ..Default::default() }).await?;
        for id in ids {
            let table = format!("t{id}");
            let url = literal(self.bucket.url(&format!("{NAMESPACE}/{table}/")).as_str());
            for sql in [
                format!("CREATE TABLE {table} (id Int64) ENGINE = IcebergS3({url})"),
                format!("INSERT INTO {table} SELECT {id}"),
            ] {
                session.execute(&sql).await?;
            }
            self.register(&table).await?;
        }
        Ok(())
    }

    /// SeaweedFS cannot register a table that exists, so it gets a new one with the same snapshot.
    async fn register(&self, table: &str) -> Result {
        let key = format!("{NAMESPACE}/{table}/metadata/v2.metadata.json");
        let written: Value = serde_json::from_str(&self.bucket.get(&key).await?)
            .map_err(|why| ServiceError::request(&key, why))?;
        let mut snapshot = written["snapshots"][0].as_object().cloned().unwrap_or_default();
        // The engine writes -1 for "none".
        snapshot.remove("parent-snapshot-id");
        let tables = format!("/{NAMESPACE}/tables");
        self.post(&tables, json!({ "name": table, "schema": written["schemas"][0] })).await?;
        let updates = json!([
            { "action": "add-snapshot", "snapshot": snapshot },
            {
                "action": "set-snapshot-ref",
                "ref-name": "main",
                "type": "branch",
                "snapshot-id": written["current-snapshot-id"],
            },
        ]);
        self.post(&format!("{tables}/{table}"), json!({ "requirements": [], "updates": updates }))
            .await
    }

    async fn post(&self, path: &str, body: Value) -> Result {
        let request = Request::post(format!("{}{path}", self.namespaces));
        let request = request.header("content-type", "application/json");
        http::send(request, http::text(body.to_string())).await.map(drop)
    }
}
