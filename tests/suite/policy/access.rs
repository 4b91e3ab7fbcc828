//! Grants, and the ways around them.

use std::sync::Arc;

use async_trait::async_trait;
use lakeway::datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use lakeway::datafusion::error::Result as DataFusionResult;
use lakeway::policy::{Access, Authorizer, Permission};
use lakeway::{Error, ErrorKind, Result};
use lakeway_tests::Lake;
use serde_json::json;

use super::{admin, denies, denies_each, path, session, under};

const SECRET: &str = "read `lake.hr.secret`";
const FILES: &str = "may not reach files by path";

/// The user may do anything in `lake.shop` and `datafusion.public`, and nothing in `lake.hr`.
async fn guarded() -> (Lake, Lake) {
    let admin = admin().await;
    admin
        .run(&[
            "CREATE SCHEMA hr",
            "CREATE TABLE hr.secret USING iceberg AS SELECT 1 AS id",
            "CREATE TABLE hr.plain STORED AS parquet AS SELECT 1 AS id",
            "CREATE TABLE open USING iceberg AS SELECT 1 AS id",
            "CREATE TABLE parts (id int) PARTITIONED BY (p int) STORED AS parquet",
            "CREATE VIEW window_on_it AS SELECT * FROM hr.secret",
        ])
        .await;
    let all = ["select", "modify", "create", "drop"];
    let grants = ["lake.shop.*", "datafusion.public.*"]
        .map(|on| json!({ "user": "ann", "on": on, "allow": all }));
    let user = under(&admin, json!({ "grants": grants })).await;
    (admin, user)
}

#[derive(Debug)]
struct ReadsFiles;

impl TableFunctionImpl for ReadsFiles {
    fn call_with_args(&self, _: TableFunctionArgs) -> DataFusionResult<Arc<dyn TableProvider>> {
        panic!("the function ran")
    }
}

#[tokio::test]
async fn every_route_to_a_denied_table_is_closed() {
    let (admin, user) = guarded().await;
    user.ctx.register_udtf("read_files", Arc::new(ReadsFiles));
    let (folder, out) = (path(&admin, "warehouse/hr.db/secret"), path(&admin, "out.csv"));
    let link = path(&admin, "link");
    std::os::unix::fs::symlink(&folder, &link).unwrap();
    let metadata = admin.rows("SELECT manifest_list FROM hr.secret.snapshots").await.concat();
    let external = format!(
        "CREATE EXTERNAL TABLE datafusion.public.x STORED AS PARQUET LOCATION '{folder}/data/'"
    );
    let at = |location: &str| {
        format!("CREATE TABLE x (id bigint) STORED AS parquet LOCATION '{location}'")
    };
    let overlap = "it overlaps another table's";

    let routes: &[(&str, &str)] = &[
        ("SELECT * FROM hr.secret", SECRET),
        ("SELECT * FROM open JOIN hr.secret USING (id)", SECRET),
        ("SELECT * FROM open WHERE id IN (SELECT id FROM hr.secret)", SECRET),
        ("SELECT (SELECT max(id) FROM hr.secret)", SECRET),
        ("WITH open AS (SELECT * FROM hr.secret) SELECT * FROM open", SECRET),
        ("SELECT * FROM window_on_it", SECRET),
        ("CREATE VIEW v AS SELECT * FROM hr.secret", SECRET),
        ("CREATE TEMP VIEW v AS SELECT * FROM hr.secret", SECRET),
        ("EXPLAIN SELECT * FROM hr.secret", SECRET),
        ("EXPLAIN ANALYZE SELECT * FROM hr.secret", SECRET),
        ("PREPARE p AS SELECT * FROM hr.secret", SECRET),
        (&format!("COPY hr.secret TO '{out}'"), SECRET),
        ("CREATE TABLE x AS SELECT * FROM hr.secret", SECRET),
        ("CREATE TABLE datafusion.public.x AS SELECT * FROM hr.secret", SECRET),
        ("CREATE TABLE x LIKE hr.secret", SECRET),
        ("INSERT INTO open SELECT * FROM hr.secret", SECRET),
        ("MERGE INTO open USING hr.secret s ON open.id = s.id WHEN MATCHED THEN DELETE", SECRET),
        ("DELETE FROM open WHERE id IN (SELECT id FROM hr.secret)", SECRET),
        ("UPDATE open SET id = (SELECT max(id) FROM hr.secret)", SECRET),
        ("SELECT * FROM hr.secret VERSION AS OF 'main'", SECRET),
        ("SELECT * FROM open TIMESTAMP AS OF (SELECT max(id) FROM hr.secret)", SECRET),
        ("SELECT * FROM hr.secret.branch_main", SECRET),
        ("SELECT * FROM lake.hr.secret.files", SECRET),
        ("DESCRIBE hr.secret", SECRET),
        ("SHOW CREATE TABLE hr.secret", SECRET),
        ("SHOW TBLPROPERTIES hr.secret", SECRET),
        ("SHOW TABLES IN hr", "read `lake.hr`"),
        ("SELECT * FROM LAKE.HR.SECRET", SECRET),
        ("SELECT * FROM `Lake`.`Hr`.`Secret`", "read `lake.Hr.Secret`"),
        ("CALL system.snapshot('hr.plain', 'shop.x')", "read `lake.hr.plain`"),
        ("CALL system.add_files('shop.open', 'lake.hr.plain')", "read `lake.hr.plain`"),
        ("CALL system.expire_snapshots('hr.secret')", "modify `lake.hr.secret`"),
        ("ALTER TABLE hr.secret RENAME TO shop.x", "modify `lake.hr.secret`"),
        ("ALTER TABLE open RENAME TO hr.x", "create `lake.hr.x`"),
        ("INSERT INTO hr.secret VALUES (2)", SECRET),
        ("TRUNCATE TABLE hr.secret", SECRET),
        ("CREATE OR REPLACE TABLE hr.secret (id int)", "create `lake.hr.secret`"),
        ("DROP TABLE IF EXISTS hr.secret", "drop `lake.hr.secret`"),
        ("DROP SCHEMA shop CASCADE", "drop `lake.shop`"),
        // By path.
        (&external, FILES),
        (&format!("COPY open TO '{folder}/data/x.parquet'"), FILES),
        (&format!("SELECT * FROM read_files('{folder}')"), FILES),
        (&format!("SELECT * FROM open, LATERAL read_files('{folder}')"), FILES),
        (&format!("CALL system.register_table('shop.x', '{metadata}')"), FILES),
        (&format!("ALTER TABLE open SET TBLPROPERTIES ('write.data.path' = '{folder}')"), FILES),
        ("ALTER TABLE open SET TBLPROPERTIES ('gc.enabled' = 'true')", FILES),
        (&at(&format!("{folder}/data")), overlap),
        (&at(&format!("file://{folder}/../secret/")), overlap),
        (&at(&path(&admin, "")), overlap),
        (&at(&link), overlap),
        (&format!("CREATE TABLE x (id bigint) USING parquet OPTIONS (path '{folder}')"), overlap),
        (&format!("ALTER TABLE parts ADD PARTITION (p = 1) LOCATION '{folder}'"), overlap),
        (&format!("CALL system.remove_orphan_files('shop.open', location => '{folder}')"), overlap),
        (&at(&path(&admin, "warehouse/hr.db/next_year")), "where another table would go"),
        // By changing the session.
        ("SET spark.sql.catalog.mine=hybrid", "may not configure"),
        ("SET spark.sql.warehouse.dir=/", "may not configure"),
        ("SET spark.hadoop.fs.s3a.endpoint=x", "may not configure"),
        ("SET datafusion.sql_parser.recursion_limit=100000", "may not configure"),
        ("SET datafusion.runtime.temp_directory=x", "may not configure"),
        ("SET lakeway.user=root", "may not configure"),
        ("RESET lakeway.policy", "may not configure"),
    ];
    denies_each(&user, routes).await;
    user.run(&["SET lakeway.dialect=spark"]).await;
    let reads: Vec<_> = routes.iter().copied().filter(|(_, words)| *words == SECRET).collect();
    denies_each(&user, &reads).await;
    user.run(&["RESET lakeway.dialect"]).await;

    let ctx = &user.ctx;
    let mut failures = vec![ctx.table("hr.secret").await.unwrap_err()];
    for sql in [
        "SELECT * FROM lake.hr.secret",
        "EXPLAIN ANALYZE SELECT * FROM hr.secret",
        "PREPARE p AS SELECT * FROM hr.secret",
        "INSERT INTO open SELECT * FROM hr.secret",
        &format!("COPY open TO '{out}'"),
        &external,
    ] {
        failures.push(async { ctx.sql(sql).await?.collect().await }.await.unwrap_err());
    }
    for error in failures.into_iter().map(Error::from) {
        assert_eq!(error.kind(), ErrorKind::Denied, "{error}");
    }

    assert_eq!(user.rows("SHOW SCHEMAS").await, ["shop"]);
    let known =
        "SELECT DISTINCT table_schema FROM information_schema.tables WHERE table_catalog = 'lake'";
    assert_eq!(user.rows(known).await, ["information_schema", "shop"]);
    assert_eq!(admin.rows("SELECT * FROM hr.secret, open").await, ["1|1"]);
    assert_eq!(admin.rows("SHOW TABLES").await.len(), 3);
    assert!(!std::fs::exists(out).unwrap());
}

#[tokio::test]
async fn what_is_granted_works() {
    let (admin, user) = guarded().await;
    let at = |name, folder| {
        format!(
            "CREATE TABLE {name} STORED AS parquet LOCATION '{}' AS SELECT 1 AS id",
            path(&admin, folder)
        )
    };
    user.run(&[
        "INSERT INTO open VALUES (2)",
        "DELETE FROM open WHERE id = 1",
        "ALTER TABLE open RENAME TO moved",
        "CREATE TABLE datafusion.public.scratch AS SELECT * FROM moved, range(1)",
        "SET TIME ZONE '+08:00'",
        "SET datafusion.execution.batch_size=100",
        "DESCRIBE moved.snapshots",
        &at("outside", "elsewhere"),
        &at("inside", "warehouse/shop.db/mine"),
    ])
    .await;
    assert_eq!(user.rows("SELECT count(*) FROM moved.snapshots").await, ["3"]);
    assert_eq!(user.rows("SELECT * FROM datafusion.public.scratch").await, ["2|0"]);
    assert_eq!(user.ctx.table("outside").await.unwrap().count().await.unwrap(), 1);

    std::fs::create_dir(path(&admin, "private")).unwrap();
    std::fs::write(path(&admin, "private/keys"), "hunter2").unwrap();
    denies(&user, &at("loose", "private"), "it already holds files").await;

    let grants =
        json!([{ "user": "*", "on": "*", "allow": ["select", "create", "files", "configure"] }]);
    let trusted = under(&admin, json!({ "grants": grants })).await;
    let warehouse = admin.properties.get("warehouse").unwrap();
    trusted
        .run(&[
            &format!("COPY hr.secret TO '{}'", path(&admin, "out.csv")),
            "SET spark.sql.catalog.late=hybrid",
            &format!("SET spark.sql.catalog.late.warehouse={warehouse}"),
            "SELECT * FROM late.hr.secret",
        ])
        .await;
    let insert = trusted.ctx.sql("INSERT INTO late.hr.secret VALUES (2)").await.unwrap();
    assert_eq!(Error::from(insert.collect().await.unwrap_err()).kind(), ErrorKind::Denied);
}

#[tokio::test]
async fn an_error_names_each_denied_table() {
    let (_admin, user) = guarded().await;
    for sql in [
        "SELECT * FROM hr.plain, open, window_on_it",
        "INSERT INTO hr.plain SELECT * FROM hr.secret",
        "MERGE INTO hr.secret t USING hr.plain s ON t.id = s.id WHEN MATCHED THEN DELETE",
    ] {
        let error = user.refuses(sql, SECRET).await.to_string();
        assert!(error.contains("read `lake.hr.plain`") && !error.contains("open"), "{error}");
    }
}

#[tokio::test]
async fn a_file_named_as_a_table_is_a_path() {
    let (admin, user) = guarded().await;
    let file = path(&admin, "loose.csv");
    std::fs::write(&file, "id\n1\n").unwrap();
    user.run(&["USE datafusion.public"]).await;
    let user = Lake { ctx: user.ctx.enable_url_table(), ..user };
    denies(&user, &format!("SELECT * FROM '{file}'"), FILES).await;
}

#[derive(Debug)]
struct Down;

#[async_trait]
impl Authorizer for Down {
    async fn allows(&self, _: &str, _: Permission<'_>) -> Result<bool> {
        Err(Error::not_found("no such service"))
    }
}

#[tokio::test]
async fn a_check_that_cannot_be_made_is_a_denial() {
    let (admin, _) = guarded().await;
    let user = session(&admin.properties).await;
    lakeway::sql::set_user(&user.ctx, "ann").unwrap();
    Access::install(&user.ctx, Arc::new(Down)).unwrap();
    for sql in ["SELECT * FROM open", "DROP TABLE IF EXISTS open"] {
        denies(&user, sql, "no such service").await;
    }
    assert!(lakeway::sql::set_user(&user.ctx, "root").is_err());
}
