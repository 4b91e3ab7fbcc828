//! What makes scans and writes fast leaves their rows alone.

use lakeway_tests::Lake;

use super::{mode, scan_count};

#[tokio::test]
async fn a_joins_filter_drops_rows_in_the_scan_only_while_it_is_selective() {
    let lake = Lake::embedded().await;
    lake.run(&[
        "SET datafusion.execution.target_partitions = 1",
        "SET datafusion.execution.batch_size = 100",
        &format!(
            "CREATE TABLE facts {} AS SELECT value AS id, value % 100 AS key FROM range(50000)",
            mode(3, "merge-on-read")
        ),
        "CREATE TABLE keys AS SELECT value AS key, value % 50 AS rare FROM range(100)",
    ])
    .await;
    let join = |filter: &str| {
        format!("SELECT count(*), sum(id) FROM keys JOIN facts USING (key) WHERE {filter}")
    };
    let (selective, broad) = (join("rare = 7 AND id % 3 = 0"), join("rare <> 7"));
    for least in [0, 25001] {
        lake.run(&[&format!("DELETE FROM facts WHERE id < {least}")]).await;
        let expected = |keep: fn(&i64) -> bool| {
            let ids: Vec<i64> = (least..50000).filter(keep).collect();
            [format!("{}|{}", ids.len(), ids.iter().sum::<i64>())]
        };
        assert_eq!(lake.rows(&selective).await, expected(|id| id % 50 == 7 && id % 3 == 0));
        assert_eq!(lake.rows(&broad).await, expected(|id| id % 50 != 7));
        assert!(scan_count(&lake, &selective, "rows_skipped").await > 20000);
        assert!(scan_count(&lake, &broad, "rows_skipped").await < 100);
    }
    let top = lake.rows("SELECT key FROM facts WHERE id % 2 = 1 ORDER BY id LIMIT 2").await;
    assert_eq!(top, ["1", "3"]);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn files_of_many_blocks_and_many_small_files_are_read_from_s3() {
    let lake = Lake::on_s3().await;
    lake.run(&[
        "CREATE TABLE large TBLPROPERTIES ('write.parquet.compression-codec'='uncompressed', \
         'write.parquet.row-group-size-bytes'='1500000') \
         AS SELECT value AS id, repeat('x', 500) || value AS text FROM range(20000)",
        "CREATE TABLE small PARTITIONED BY (p) AS SELECT value AS id, value % 40 AS p FROM range(400)",
    ])
    .await;
    let whole = "SELECT count(*), sum(id) FROM large WHERE text = repeat('x', 500) || id";
    // It skips pages by their index, which comes with the footer.
    let one = "SELECT id, length(text) FROM large WHERE id = 12345";
    for _ in ["fetched", "cached"] {
        assert_eq!(lake.rows(one).await, ["12345|505"]);
        assert_eq!(lake.rows(whole).await, ["20000|199990000"]);
        assert_eq!(lake.rows("SELECT count(id), sum(id) FROM small").await, ["400|79800"]);
    }
}
