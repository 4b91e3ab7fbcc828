//! The main job: from one Gravitino address to joined Hive and Iceberg tables, and the examples.

#[expect(dead_code, reason = "its `main`")]
#[path = "../../examples/gravitino.rs"]
mod gravitino_example;
#[expect(dead_code, reason = "its `main`")]
#[path = "../../examples/quickstart.rs"]
mod quickstart;

use lakeway::datafusion::functions_aggregate::expr_fn::sum;
use lakeway::datafusion::prelude::{DataFrame, JoinType, SessionContext, col};
use lakeway::{Error, ErrorKind, Gravitino, LakeSql};
use lakeway_tests::gravitino::Metalake;
use lakeway_tests::{cells, lines, server, spark, unique};

async fn rows(frame: DataFrame) -> Vec<String> {
    lines(cells(&frame.collect().await.unwrap()))
}

fn closed_port() -> std::net::SocketAddr {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

#[tokio::test]
async fn the_quickstart_prints_its_join() {
    let mut printed = Vec::new();
    quickstart::run(&mut printed).await.unwrap();
    let printed = String::from_utf8(printed).unwrap().replace(' ', "");
    assert!(printed.contains("|/cart|1|1|\n|/home|2|3|"), "{printed}");
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn sparks_tables_are_joined_and_spark_reads_the_result() {
    let (metalake, schema) = (Metalake::with_hive_and_iceberg().await, unique("s"));
    spark::run(&[
        &format!("CREATE SCHEMA {schema}"),
        &format!("USE {schema}"),
        "CREATE TABLE clicks (user_id bigint) PARTITIONED BY (page string) STORED AS PARQUET",
        "INSERT INTO clicks VALUES (1, '/a'), (2, '/a'), (2, '/b'), (3, '/c')",
        "CREATE TABLE orders (user_id bigint, cents int) USING iceberg",
        "INSERT INTO orders VALUES (1, 10), (2, 200), (4, 3000)",
    ])
    .await;
    let expected = ["/a|210", "/b|200"];

    let arguments = [metalake.uri.clone(), metalake.name.clone(), schema.clone()];
    gravitino_example::run(&arguments, &mut Vec::new()).await.unwrap();
    assert_eq!(spark::run(&[&format!("SELECT * FROM ice.{schema}.revenue")]).await, expected);

    let ctx = SessionContext::new();
    let plugin = Gravitino::new(&metalake.uri, &metalake.name).register(&ctx).await.unwrap();
    let (clicks, orders) = (format!("hive.{schema}.clicks"), format!("lake.{schema}.orders"));
    let sql =
        format!("SELECT page, sum(cents) FROM {clicks} JOIN {orders} USING (user_id) GROUP BY 1");
    assert_eq!(rows(ctx.sql(&sql).await.unwrap()).await, expected);

    let (clicks, orders) = (ctx.table(clicks).await.unwrap(), ctx.table(orders).await.unwrap());
    let joined = clicks.join(orders, JoinType::Inner, &["user_id"], &["user_id"], None).unwrap();
    let summed = joined.aggregate(vec![col("page")], vec![sum(col("cents"))]).unwrap();
    assert_eq!(rows(summed).await, expected);

    plugin.shutdown().await;
    assert!(ctx.sql(&sql).await.is_err());
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_backend_that_is_down_harms_only_its_catalog() {
    let metalake = Metalake::with_hive_and_iceberg().await;
    metalake.add_hive("down", &[("metastore.uris", &format!("thrift://{}", closed_port()))]).await;
    metalake.add_hive("off", &[]).await;
    metalake.disable_catalog("off").await;
    metalake.add_hive("datafusion", &[]).await;
    let ctx = SessionContext::new();
    let plugin = Gravitino::new(&metalake.uri, &metalake.name).register(&ctx).await.unwrap();

    let skipped: Vec<String> = plugin.skipped().iter().map(ToString::to_string).collect();
    assert_eq!(skipped.len(), 2, "{skipped:?}");
    assert!(skipped.iter().any(|line| line.contains("`off`") && line.contains("disabled")));
    let error = Error::from(ctx.sql("SELECT * FROM down.default.t").await.unwrap_err());
    assert_eq!(error.kind(), ErrorKind::Unreachable, "{error}");
    assert!(error.to_string().starts_with("catalog `down`"), "{error}");
    for catalog in ["hive", "lake"] {
        let schemas = ctx.lake_sql(&format!("SHOW SCHEMAS IN {catalog}")).await.unwrap();
        assert!(rows(schemas).await.contains(&"default".to_owned()));
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_wrong_address_or_metalake_is_named() {
    let (closed, s3) = (format!("http://{}", closed_port()), server("S3_ENDPOINT"));
    let metastore = server("METASTORE");
    for (uri, named) in [
        (&closed, closed.as_str()),
        (&s3, s3.as_str()),
        (&metastore, "http"),
        (&server("GRAVITINO"), "`nowhere`"),
    ] {
        let error =
            Gravitino::new(uri, "nowhere").register(&SessionContext::new()).await.unwrap_err();
        let message = error.to_string();
        assert!(message.contains(named) && message.lines().count() == 1, "{message}");
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_hive_table_moves_into_the_lake() {
    // The scenario names its tables, so those of an earlier run go first.
    spark::run(&[
        "DROP TABLE IF EXISTS default.visits",
        "DROP TABLE IF EXISTS default.visits_lake",
        "DROP TABLE IF EXISTS default.visits_copy",
        "CREATE TABLE default.visits (id bigint, page string) STORED AS PARQUET",
        "INSERT INTO default.visits VALUES (1, 'home'), (2, NULL)",
    ])
    .await;
    let script = include_str!("../scenarios/1-hive-into-lake.sql")
        .replace("{metastore}", &server("METASTORE"))
        .replace("{warehouse}", &server("WAREHOUSE"));
    let (ctx, mut last) = (SessionContext::new(), Vec::new());
    for statement in lakeway::sql::split_script(&script) {
        last = rows(ctx.lake_sql(statement.text).await.unwrap()).await;
    }
    for table in ["visits", "visits_copy", "visits_lake"] {
        assert!(last.contains(&format!("default|{table}|false")), "{last:?}");
    }
    assert_eq!(spark::run(&["SELECT * FROM ice.default.visits_lake"]).await, ["1|home", "2|NULL"]);
    let copy = spark::run(&["DESCRIBE EXTENDED default.visits_copy"]).await;
    assert!(copy.contains(&"Provider|hive|".to_owned()), "{copy:?}");
}
