//! Which files go with a table or a partition.

use lakeway_tests::Lake;

use super::{files, folder};

async fn only_a_tables_own_files_go(lake: Lake) {
    let at = |table: &str| folder(&lake, table).display().to_string();
    let rows =
        "STORED AS parquet PARTITIONED BY (k) AS SELECT 1 AS id, 1 AS k UNION ALL SELECT 2, 2";
    let purge = "TBLPROPERTIES ('external.table.purge' = 'true')";
    for (table, clauses, stays) in [
        ("managed", String::new(), false),
        ("external", format!("LOCATION '{}'", at("external")), true),
        ("purged", format!("LOCATION '{}' {purge}", at("purged")), false),
    ] {
        let create = format!("CREATE TABLE {table} {clauses} {rows}");
        lake.run(&[&create, &format!("ALTER TABLE {table} DROP PARTITION (k = 1)")]).await;
        assert_eq!(files(&lake, table).await.len(), if stays { 2 } else { 1 }, "{table}");
        lake.run(&[&format!("DROP TABLE {table} PURGE")]).await;
        assert_eq!(folder(&lake, table).exists(), stays, "{table}");
    }

    lake.run(&[
        &format!("CREATE TABLE lender {rows}"),
        &format!("CREATE TABLE borrower {rows}"),
        &format!("ALTER TABLE borrower ADD PARTITION (k = 3) LOCATION '{}/k=1'", at("lender")),
        &format!("ALTER TABLE borrower ADD PARTITION (k = 4) LOCATION '{}/k=2'", at("lender")),
        "ALTER TABLE borrower ADD PARTITION (k = 5) LOCATION 'k=1'",
        "ALTER TABLE borrower DROP PARTITION (k = 3), PARTITION (k = 5)",
    ])
    .await;
    assert_eq!(lake.rows("SELECT * FROM borrower").await, ["1|1", "2|2", "2|4"]);
    lake.run(&["DROP TABLE borrower"]).await;
    assert!(!folder(&lake, "borrower").exists());
    assert_eq!(lake.rows("SELECT * FROM lender").await, ["1|1", "2|2"]);

    lake.run(&[
        &format!("CREATE TABLE guest (id int) STORED AS parquet LOCATION '{}/k=2'", at("lender")),
        "ALTER TABLE lender DROP PARTITION (k = 2)",
        "DROP TABLE lender",
    ])
    .await;
    assert_eq!(lake.rows("SELECT * FROM guest").await, ["2"]);

    lake.run(&[
        &format!("CREATE TABLE kept {rows}"),
        "ALTER TABLE kept SET TBLPROPERTIES ('EXTERNAL' = 'true')",
        "DROP TABLE kept",
    ])
    .await;
    assert_eq!(files(&lake, "kept").await.len(), 2);
    lake.refuses(&format!("CREATE TABLE kept {rows}"), "already has files").await;
}

#[tokio::test]
async fn on_the_embedded_metastore() {
    only_a_tables_own_files_go(Lake::embedded().await).await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn on_a_real_metastore() {
    only_a_tables_own_files_go(Lake::shared().await).await;
}
