//! Reading the deletes of other engines.

use std::process::Stdio;

use lakeway_tests::{Lake, server};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use super::mode;

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn sparks_position_deletes_in_every_format() {
    let lake = Lake::shared().await;
    for (format, granularity) in [("parquet", "partition"), ("orc", "file"), ("avro", "partition")]
    {
        let more = format!(
            ", 'write.format.default'='{format}', 'write.delete.granularity'='{granularity}')"
        );
        lake.spark(&[
            &format!(
                "CREATE TABLE {format} (id bigint, p bigint) USING iceberg PARTITIONED BY (p) {}",
                mode(2, "merge-on-read").replace(')', &more)
            ),
            &format!("INSERT INTO {format} SELECT id, id % 2 FROM range(20000)"),
            &format!("INSERT INTO {format} SELECT id, id % 2 FROM range(20000, 20100)"),
            &format!("DELETE FROM {format} WHERE id % 7 = 0"),
            &format!("DELETE FROM {format} WHERE id % 11 = 0"),
        ])
        .await;
        let sum = format!("SELECT p, count(*), sum(id) FROM {format} GROUP BY p");
        lake.agree(&sum).await;
        // The first vector of a file takes its earlier deletes in.
        lake.run(&[
            &format!("DELETE FROM {format} WHERE id % 13 = 0"),
            &format!("ALTER TABLE {format} SET TBLPROPERTIES ('format-version'='3')"),
            &format!("DELETE FROM {format} WHERE id % 17 = 0"),
        ])
        .await;
        lake.spark(&[&format!("DELETE FROM {format} WHERE id % 19 = 0")]).await;
        lake.agree(&sum).await;
        let left = (0..20100).filter(|id| [7, 11, 13, 17, 19].iter().all(|n| id % n != 0)).count();
        assert_eq!(lake.rows(&format!("SELECT count(*) FROM {format}")).await, [left.to_string()]);
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn equality_deletes() {
    let lake = Lake::shared().await;
    let mut java = Command::new(server("JAVA"))
        .args(["-Xmx256m", "-XX:TieredStopAtLevel=1"])
        .args([
            "-cp",
            &server("CLASSPATH"),
            &format!("{}/EqualityDeletes.java", server("PEERS")),
            &server("METASTORE"),
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let (mut input, mut output) =
        (java.stdin.take().unwrap(), BufReader::new(java.stdout.take().unwrap()).lines());
    let mut delete = async |table: &str, columns: &str, rows: &str| {
        lake.spark(&[&format!("INSERT INTO {table} {rows}")]).await;
        input.write_all(format!("{}.{table} {columns}\n", lake.schema).as_bytes()).await.unwrap();
        while output.next_line().await.unwrap().expect("Java ended") != "done" {}
    };
    for t in ["parquet", "orc", "avro"] {
        lake.spark(&[
            &format!("CREATE TABLE {t} (id int, k string, s struct<x:int,y:int>, p int) USING iceberg TBLPROPERTIES ('write.format.default'='{t}')"),
            &format!("INSERT INTO {t} SELECT id, nullif(concat('k', id % 10), 'k9'), named_struct('x', id % 7, 'y', 0), id % 2 FROM range(100)"),
        ])
        .await;
        delete(t, "id", "(id) SELECT id FROM range(10)").await;
        delete(t, "k", "(k) VALUES (NULL), ('k1')").await;
        // Rows that come after a delete stay, until the next one.
        lake.spark(&[&format!("INSERT INTO {t} (id, k, p) VALUES (1, 'k1', 1), (2, 'k2', 0)")])
            .await;
        delete(t, "id", "(id) VALUES (2)").await;
        lake.spark(&[
            &format!("ALTER TABLE {t} ADD PARTITION FIELD p"),
            &format!(
                "INSERT INTO {t} (id, k, p) VALUES (200, 'a', 0), (200, 'a', 1), (200, 'b', 1)"
            ),
        ])
        .await;
        delete(t, "id k", "(id, k, p) VALUES (200, 'a', 1), (20, 'k0', 0)").await;
        let rows = lake.agree(&format!("SELECT id, k, p FROM {t}")).await;
        assert_eq!(rows.len(), 75, "{t}");
        assert_eq!(lake.rows(&format!("SELECT count(*) FROM {t}")).await, ["75"]);
        lake.agree(&format!("SELECT s.x, count(*) FROM {t} WHERE p = 1 GROUP BY s.x")).await;
    }

    let t = "parquet";
    lake.spark(&["ALTER TABLE parquet DROP PARTITION FIELD p"]).await;
    delete(t, "s.x", "(s) SELECT named_struct('x', 3, 'y', 9)").await;
    let left = (10..100).filter(|id| ![1, 9].contains(&(id % 10)) && id % 7 != 3).count() + 3;
    lake.run(&[
        "ALTER TABLE parquet DROP COLUMN k",
        "ALTER TABLE parquet ALTER COLUMN id TYPE bigint",
    ])
    .await;
    let rows = lake.rows("SELECT id, p FROM parquet").await;
    assert_eq!(rows.len(), left);
    lake.run(&[
        "UPDATE parquet SET p = p WHERE id = 1",
        "CALL system.rewrite_data_files(table => 'parquet', options => map('rewrite-all', 'true'))",
    ])
    .await;
    assert_eq!(lake.agree("SELECT id, p FROM parquet").await, rows);
}
