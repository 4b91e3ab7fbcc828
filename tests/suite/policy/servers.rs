//! The rules beside Spark and Gravitino.

use lakeway::datafusion::prelude::SessionContext;
use lakeway::policy::Policy;
use lakeway::{Catalog, Gravitino, Inventory, LakeCatalog, Properties, TableName};
use lakeway_tests::gravitino::{ADMIN, Metalake};
use lakeway_tests::{Lake, unique};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::denies;

async fn inventory(lake: &Lake, catalog: &str) -> std::sync::Arc<dyn Inventory> {
    let catalog = lake.ctx.catalog(catalog).unwrap();
    catalog.downcast_ref::<LakeCatalog>().unwrap().inventory().await.unwrap().unwrap()
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn spark_sees_a_lifecycle_and_its_writes_count() {
    let lake = Lake::on_s3().await;
    let inventory = inventory(&lake, "spark_catalog").await;
    for (table, format) in [("ice", "USING iceberg"), ("hive", "STORED AS parquet")] {
        let create = format!("CREATE TABLE {table} {format} PARTITIONED BY (p) LIFECYCLE 30");
        lake.run(&[&format!("{create} AS SELECT 1 AS id, 'a' AS p UNION ALL SELECT 2, 'b'")]).await;
        let name = TableName::new(&lake.schema, table);
        let before = inventory.holdings(&name).await.unwrap();
        let shown = lake
            .spark(&[
                &format!("INSERT INTO {table} VALUES (3, 'b')"),
                &format!("SHOW TBLPROPERTIES {table} ('lakeway.lifecycle-days')"),
            ])
            .await;
        assert_eq!(shown, ["lakeway.lifecycle-days|30"]);

        let after = inventory.holdings(&name).await.unwrap();
        assert!(
            after.table.written > before.table.written && after.table.bytes > before.table.bytes
        );
        assert_eq!(after.table.reason_to_keep, None);
        let pairs = before.partitions.iter().zip(&after.partitions);
        let grown: Vec<_> = pairs.filter(|(old, new)| new.1.written > old.1.written).collect();
        let grown: Vec<_> = grown.iter().map(|(old, _)| &*old.0[0].1).collect();
        assert_eq!(grown.concat(), if table == "hive" { "b" } else { "" });
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn gravitino_and_the_grants_must_both_allow() {
    let (metalake, schema) = (Metalake::with_hive_and_iceberg().await, unique("s"));
    let session = async |user: &str, policy: Value| {
        let ctx = SessionContext::new();
        serde_json::from_value::<Policy>(policy).unwrap().install(&ctx, user).unwrap();
        let gravitino = Gravitino::new(&metalake.uri, &metalake.name).with_user(user);
        let plugin = gravitino.register(&ctx).await.unwrap();
        plugin.refresh().await.unwrap();
        assert_eq!(plugin.skipped(), []);
        Lake {
            ctx,
            schema: schema.clone(),
            properties: Properties::new(),
            folder: TempDir::new().unwrap(),
        }
    };
    let (admin, into) = (session(ADMIN, json!({})).await, format!("USE lake.{schema}"));
    admin.run(&[&format!("CREATE SCHEMA hive.{schema}"), &into]).await;
    for table in ["by_both", "by_gravitino", "by_grants"] {
        admin.run(&[&format!("CREATE TABLE {table} (id int) LIFECYCLE 30")]).await;
    }
    let url = format!(
        "{}/api/metalakes/{}/catalogs/lake/schemas/{schema}/tables/by_both",
        metalake.uri, metalake.name
    );
    let request = reqwest::Client::builder().no_proxy().build().unwrap().get(url);
    let request =
        request.basic_auth(ADMIN, Some("-")).header("Accept", "application/vnd.gravitino.v1+json");
    let loaded: Value = request.send().await.unwrap().json().await.unwrap();
    assert_eq!(loaded["table"]["properties"]["lakeway.lifecycle-days"], "30");

    metalake.add_user("ann").await;
    metalake.grant("ann", "USE_CATALOG USE_SCHEMA", "").await;
    for table in ["by_both", "by_gravitino"] {
        metalake.grant("ann", "SELECT_TABLE", &format!("lake.{schema}.{table}")).await;
    }
    let grant =
        |table| json!({ "user": "ann", "on": format!("lake.*.{table}"), "allow": ["select"] });
    let ann = session("ann", json!({ "grants": [grant("by_both"), grant("by_grants")] })).await;
    ann.run(&[&into, "SELECT * FROM by_both"]).await;
    for table in ["by_gravitino", "by_grants"] {
        denies(&ann, "SELECT * FROM by_gravitino, by_grants", table).await;
    }
    assert_eq!(ann.rows("SHOW TABLES").await.len(), 1);
    assert_eq!(inventory(&ann, "lake").await.list_tables(&schema).await.unwrap().len(), 3);
}
