//! Adding, dropping and finding partitions.

use std::fs;

use lakeway::ErrorKind;
use lakeway_tests::Lake;

use super::{files, folder};

const CREATE: &str = "CREATE TABLE t (id int) STORED AS parquet PARTITIONED BY (day date, k int)";

async fn partitions_come_and_go(lake: &Lake) {
    lake.run(&[
        CREATE,
        "ALTER TABLE t ADD PARTITION (day = '2024-01-01', k = 1) PARTITION (k = '02', DAY = '2024-01-01')",
        "ALTER TABLE t ADD IF NOT EXISTS PARTITION (day = '2024-01-01', k = 2)",
        "INSERT INTO t VALUES (1, '2024-01-01', 1), (2, '2024-01-02', 1), (3, '2024-01-02', NULL)",
    ])
    .await;
    let twice = "ALTER TABLE t ADD PARTITION (day = '2024-01-09', k = 9) PARTITION (day = '2024-01-01', k = 1)";
    assert_eq!(lake.refuses(twice, "already exists").await.kind(), ErrorKind::AlreadyExists);
    lake.refuses("ALTER TABLE t ADD PARTITION (k = 1)", "every partition column").await;
    lake.refuses("ALTER TABLE t ADD PARTITION (day = 'soon', k = 1)", "soon").await;
    lake.refuses("ALTER TABLE t DROP PARTITION (id = 1)", "not a partition column").await;
    lake.refuses("ALTER TABLE t DROP PARTITION (k = 1), PARTITION (k = 9)", "no partition").await;
    assert_eq!(lake.rows("SHOW PARTITIONS t").await.len(), 4);
    let some = lake.rows("SHOW PARTITIONS t PARTITION (k = 1)").await;
    assert_eq!(some, ["day=2024-01-01/k=1", "day=2024-01-02/k=1"]);

    lake.run(&["ALTER TABLE t DROP IF EXISTS PARTITION (k = 1), PARTITION (k = 9)"]).await;
    assert_eq!(lake.rows("SELECT * FROM t").await, ["3|2024-01-02|NULL"]);
    assert_eq!(files(lake, "t").await.len(), 1);
}

#[tokio::test]
async fn on_the_embedded_metastore() {
    partitions_come_and_go(&Lake::embedded().await).await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn on_a_real_metastore_and_s3() {
    let lake = Lake::on_s3().await;
    partitions_come_and_go(&lake).await;
    assert_eq!(lake.agree("SHOW PARTITIONS t").await.len(), 2);
}

#[tokio::test]
async fn repair_follows_the_folders() {
    let lake = Lake::embedded().await;
    let own = lake.folder.path().join("own");
    fs::create_dir(&own).unwrap();
    lake.run(&[
        CREATE,
        &format!(
            "ALTER TABLE t ADD PARTITION (day = '2020-01-01', k = 0) LOCATION '{}'",
            own.display()
        ),
        "INSERT INTO t VALUES (1, '2024-01-01', 1)",
    ])
    .await;
    let day = folder(&lake, "t").join("day=2024-01-01");
    fs::rename(day.join("k=1"), day.join("K=02")).unwrap();
    for stray in ["k=wrong", "other=1", "_temporary"] {
        fs::create_dir(day.join(stray)).unwrap();
    }

    lake.run(&["MSCK REPAIR TABLE t"]).await;
    assert_eq!(lake.rows("SHOW PARTITIONS t").await.len(), 3);
    lake.run(&["MSCK REPAIR TABLE t SYNC PARTITIONS"]).await;
    assert_eq!(lake.rows("SHOW PARTITIONS t").await, ["day=2020-01-01/k=0", "day=2024-01-01/k=02"]);
    assert_eq!(lake.rows("SELECT id, k FROM t").await, ["1|2"]);

    // `02` is the same value as `2`, so its rows are replaced too.
    lake.run(&["INSERT OVERWRITE t VALUES (5, '2024-01-01', 2)"]).await;
    assert_eq!(lake.rows("SELECT id, k FROM t").await, ["5|2"]);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn repair_finds_what_spark_wrote() {
    let lake = Lake::on_s3().await;
    lake.spark(&["CREATE TABLE source USING parquet PARTITIONED BY (Key) AS \
         SELECT * FROM VALUES (1, 'a/b c'), (2, NULL) AS v(id, Key)"])
        .await;
    let location = format!("s3a://lake/warehouse/{}.db/source", lake.schema);
    lake.run(&[
        &format!("CREATE TABLE t (id int, Key string) USING parquet PARTITIONED BY (Key) LOCATION '{location}'"),
        "MSCK REPAIR TABLE t",
    ])
    .await;
    assert_eq!(lake.agree("SELECT * FROM t").await, ["1|a/b c", "2|NULL"]);
}
