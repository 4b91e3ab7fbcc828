//! Grouping a large table, whatever the order of its key.

use lakeway_tests::{Lake, cells, lines};

#[tokio::test]
async fn groups_that_are_handed_on_early_add_up_as_in_datafusion() {
    let lake = Lake::embedded().await;
    lake.run(&["CREATE TABLE t USING iceberg AS SELECT value AS id, value / 7 AS rising, \
         CAST(nullif(value % 200000 / 3, 9) AS INT) AS again, value * 31 % 1009 AS scattered \
         FROM range(600000)"])
        .await;
    for keys in ["rising", "again", "id", "scattered", "rising, scattered % 2"] {
        let sql = format!(
            "SELECT count(*), sum(n * n), sum(total % 1000), sum(least), sum(kinds) FROM (\
             SELECT count(*) AS n, sum(id) AS total, min(id) FILTER (WHERE id % 2 = 0) AS least, \
             count(DISTINCT scattered % 5) AS kinds FROM t GROUP BY {keys})"
        );
        let plan = lake.rows(&format!("EXPLAIN {sql}")).await.concat();
        assert!(plan.contains("early_groups"), "{plan}");
        let plain = lake.ctx.sql(&sql).await.unwrap().collect().await.unwrap();
        assert_eq!(lake.rows(&sql).await, lines(cells(&plain)), "{keys}");
    }
}
