//! The dialect in a session: what it refuses, what it names, and writes.

use lakeway::LakeSql;
use lakeway_tests::Lake;

use super::in_spark_dialect;

#[tokio::test]
async fn the_setting_changes_what_a_query_means() {
    let lake = Lake::embedded().await;
    lake.run(&["CREATE TEMPORARY VIEW whole AS SELECT 7 / 2 AS n"]).await;
    lake.refuses("SET lakeway.dialect = hive", "datafusion or spark").await;
    let lake = in_spark_dialect(lake).await;
    lake.run(&["CREATE TEMPORARY VIEW exact AS SELECT 7 / 2 AS n"]).await;
    assert_eq!(lake.rows(r#"SELECT 7 / 2, "a", N FROM whole"#).await, ["3.5|a|3"]);
    assert_eq!(lake.rows(r"SELECT 'it\'s; one', 2").await, ["it's; one|2"]);
    lake.refuses("SELECT 1 / 0", "division by zero").await;
    lake.refuses("SET spark.sql.caseSensitive = true", "is not supported").await;
    lake.run(&["SET spark.sql.ansi.enabled = false"]).await;
    assert_eq!(lake.rows("SELECT 1 / 0").await, ["NULL"]);
    lake.run(&["RESET lakeway.dialect"]).await;
    assert_eq!(lake.rows("SELECT 7 / 2, n FROM exact").await, ["3|3.5"]);
}

#[tokio::test]
async fn what_has_no_rule_is_refused_by_name() {
    let lake = in_spark_dialect(Lake::embedded().await).await;
    for (sql, words) in [
        ("SELECT strpos('a', 'b')", "the function `strpos`"),
        ("SELECT datafusion.upper('a')", "the function `datafusion.upper`"),
        ("SELECT _locate('a', 'b', 1)", "the function `_locate`"),
        ("SELECT 'aa' RLIKE 'a++'", "possessive"),
        ("SELECT 'aa' RLIKE 'a(?=a)'", "look-around"),
        ("SELECT date_format(now(), 'GG')", "`GG`"),
        ("SELECT CAST(INTERVAL 1 HOUR AS string)", "a cast of interval"),
        ("SELECT 'a' COLLATE utf8_lcase", "COLLATE"),
        ("WITH RECURSIVE t AS (SELECT 1) SELECT * FROM t", "WITH RECURSIVE"),
        ("SELECT nullif(rand(), 0)", "a random value"),
        ("WITH r AS (SELECT rand()) SELECT * FROM r UNION ALL SELECT * FROM r", "a second use"),
        ("SELECT id FROM range(2) a, range(2) b", "ambiguous"),
        ("SELECT id, count(*) FROM range(2)", "neither in GROUP BY"),
        ("SELECT nothing FROM range(2)", "no column `nothing` among (id)"),
        ("SELECT upper(array(1))", "`upper` cannot take (array<int>)"),
        ("SELECT repeat('ab', 2000000000)", "longer than 2 GiB"),
    ] {
        lake.refuses(sql, words).await;
    }
}

#[tokio::test]
async fn columns_have_sparks_names() {
    let lake = in_spark_dialect(Lake::embedded().await).await;
    let sql = "SELECT ID, t.id, id, CAST(id AS int), id + 1, COUNT(*), 1 AS Mixed FROM range(1) t GROUP BY 1";
    let frame = lake.ctx.lake_sql(sql).await.unwrap();
    let names: Vec<_> = frame.schema().fields().iter().map(|field| field.name().clone()).collect();
    assert_eq!(names, ["ID", "id", "id", "id", "(id + 1)", "count(1)", "Mixed"]);
    assert_eq!(frame.collect().await.unwrap()[0].num_columns(), 7);
}

#[tokio::test]
async fn writes_and_row_changes_follow_it() {
    let lake = in_spark_dialect(Lake::embedded().await).await;
    lake.run(&[
        r#"CREATE TABLE t (Id int, Half decimal(20,2), s string) USING iceberg COMMENT "a\tb""#,
        r#"INSERT INTO t VALUES (1, 1 / 2, "a"), (2, 123456789012345678.25, 'b\'s'), (3, NULL, NULL)"#,
        "INSERT INTO t SELECT ID + 10, id / 4, upper(S) FROM t WHERE iD = '1'",
        "UPDATE t AS X SET half = x.ID / 2 WHERE s IS NULL",
        r#"DELETE FROM t WHERE S = "a" AND id IN (SELECT Id FROM t)"#,
        "MERGE INTO t USING (SELECT 11 AS ID, 'm' AS s UNION ALL SELECT 12, 'n') Src ON t.id = src.id
         WHEN MATCHED THEN UPDATE SET s = nvl(SRC.s, '') || 1
         WHEN NOT MATCHED THEN INSERT (id, half, s) VALUES (src.id, src.id / 8, src.s)",
        "CREATE TABLE u USING parquet AS SELECT id, array(half) AS halves, s FROM t",
    ])
    .await;
    let rows = ["11|[0.25]|m1", "12|[1.50]|n", "2|[123456789012345678.25]|b's", "3|[1.50]|NULL"];
    assert_eq!(lake.rows("SELECT * FROM u").await, rows);
    let plan = lake.rows("EXPLAIN SELECT id FROM t WHERE ID = '2' AND s = \"x\"").await.concat();
    assert!(plan.contains("= Int32(2)") && !plan.contains("spark_cast"), "{plan}");
}
