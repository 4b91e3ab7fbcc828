//! Lifecycle, naming and routing.

use lakeway::hybrid::HybridCatalog;
use serde_json::json;

use super::{admin, denies, under};

#[tokio::test]
async fn a_lifecycle_can_be_required_changed_and_not_removed() {
    let admin = admin().await;
    let user = under(&admin, json!({ "require-lifecycle": true })).await;
    for (table, format) in [("ice", "USING iceberg"), ("hive", "STORED AS parquet")] {
        let create = format!("CREATE TABLE {table} (id int) {format}");
        let show = format!("SHOW TBLPROPERTIES {table} ('lakeway.lifecycle-days')");
        denies(&user, &create, "needs a lifecycle").await;
        user.refuses(&format!("{create} LIFECYCLE 0"), "days from 1").await;
        user.run(&[&format!("{create} LIFECYCLE 30")]).await;
        assert_eq!(user.rows(&show).await, ["lakeway.lifecycle-days|30"]);
        user.run(&[&format!("ALTER TABLE {table} SET LIFECYCLE 5")]).await;
        let alter = |clause| format!("ALTER TABLE {table} {clause}");
        denies(&user, &alter("UNSET TBLPROPERTIES ('lakeway.lifecycle-days')"), "must keep").await;
        user.refuses(&alter("SET TBLPROPERTIES ('lakeway.lifecycle-days' = '')"), "from 1").await;
        assert_eq!(user.rows(&show).await, ["lakeway.lifecycle-days|5"]);
    }
    for sql in [
        "CREATE TABLE t LIKE ice",
        "CREATE OR REPLACE TABLE hive STORED AS parquet AS SELECT 1 AS id",
        "CALL system.snapshot('hive', 't')",
    ] {
        denies(&user, sql, "needs a lifecycle").await;
    }
    user.run(&["CREATE VIEW v AS SELECT * FROM ice"]).await;
}

#[tokio::test]
async fn new_names_follow_the_pattern_and_a_querys_table_stays_temporary() {
    let admin = admin().await;
    let ctas = json!({ "prefix": "tdl_", "lifecycle-days": 7 });
    let user = under(&admin, json!({ "table-name-pattern": "[a-z_]+", "ctas": ctas })).await;
    user.run(&[
        "CREATE TABLE Plain (id int) STORED AS parquet",
        "CREATE TABLE tdl_a AS SELECT 1 AS id",
        "ALTER TABLE tdl_a RENAME TO tdl_b",
    ])
    .await;
    for (sql, words) in [
        ("CREATE TABLE t1 (id int)", "must match [a-z_]+"),
        ("CREATE VIEW v1 AS SELECT 1 AS id", "must match"),
        ("ALTER TABLE plain RENAME TO plain2", "must match"),
        ("CALL system.snapshot('plain', 'plain2')", "must match"),
        ("CALL system.migrate('plain', backup_table_name => 'plain2')", "must match"),
        ("CREATE OR REPLACE TABLE plain AS SELECT 1 AS id", "must begin with tdl_"),
        ("CREATE TABLE tdl_c LIFECYCLE 99 AS SELECT 1 AS id", "lifecycle of 7 days"),
        ("ALTER TABLE tdl_b SET LIFECYCLE 99", "lifecycle of 7 days"),
        ("ALTER TABLE tdl_b UNSET TBLPROPERTIES ('lakeway.lifecycle-days')", "lifecycle of 7 days"),
        ("ALTER TABLE tdl_b RENAME TO kept", "must begin with tdl_"),
    ] {
        denies(&user, sql, words).await;
    }
    let shown = user.rows("SHOW TBLPROPERTIES tdl_b ('lakeway.lifecycle-days')").await;
    assert_eq!(shown, ["lakeway.lifecycle-days|7"]);
}

#[tokio::test]
async fn only_a_schemas_name_is_routed() {
    let (here, there) = (admin().await, admin().await);
    for (lake, place) in [(&here, "here"), (&there, "there")] {
        let create = format!("CREATE TABLE far_crm.t AS SELECT '{place}' AS place");
        lake.run(&["CREATE SCHEMA far_crm", &create]).await;
    }
    let routes = json!([
        { "schema-prefix": "FAR", "catalog": "other" },
        { "schema-prefix": "far_off", "catalog": "absent" },
    ]);
    let user = under(&here, json!({ "routes": routes })).await;
    let other = HybridCatalog::open(&there.properties).unwrap().into_provider("other");
    user.ctx.register_catalog("other", other);
    user.run(&["CREATE VIEW v AS SELECT * FROM far_crm.t"]).await;
    for (sql, row) in [
        ("SELECT * FROM Far_Crm.t", "there"),
        ("SELECT far_crm.t.place FROM far_crm.t", "there"),
        ("SELECT * FROM v", "there"),
        ("SELECT * FROM lake.far_crm.t", "here"),
        ("SELECT 'far_crm.t'", "far_crm.t"),
        ("SELECT far_crm.t FROM (SELECT 1 AS t) AS far_crm", "1"),
        ("WITH far_crm AS (SELECT 2 AS t) SELECT far_crm.t FROM far_crm", "2"),
    ] {
        assert_eq!(user.rows(sql).await, [row], "{sql}");
    }
    user.refuses("SELECT * FROM far_off.t", "the route of `far_off`: unknown catalog").await;
    user.refuses("ALTER TABLE lake.far_crm.t RENAME TO far_crm.u", "another catalog").await;
    user.run(&["INSERT INTO far_crm.t VALUES ('new')", "USE SCHEMA far_crm"]).await;
    assert_eq!(user.rows("SHOW CURRENT SCHEMA").await, ["other|far_crm"]);
    assert_eq!(there.rows("SELECT * FROM far_crm.t").await, ["new", "there"]);
}
