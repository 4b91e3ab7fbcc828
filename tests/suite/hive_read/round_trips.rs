//! Seeded random values stay data, in a partition's name and in a line of text.

use std::sync::Arc;

use lakeway::datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use lakeway_tests::Lake;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::folder;

const PIECES: [&str; 24] = [
    "'", "\"", "`", "/", "..", ".", "%", "%2F", "=", "\\", "N", "n", " ", "北京", "😀", "a", "_",
    ",", ":", "#", "?", "+", "*", "\t",
];

/// Registers the table `given`, of one string column `v`.
fn give(lake: &Lake, seed: u64, count: usize, pieces: &[&str]) {
    let random = &mut StdRng::seed_from_u64(seed);
    let mut value = |_| {
        let length = random.random_range(1..5);
        Some((0..length).map(|_| *pieces.choose(random).unwrap()).collect::<String>())
    };
    let values: ArrayRef = Arc::new((0..count).map(&mut value).collect::<StringArray>());
    let rows = lake.ctx.read_batch(RecordBatch::try_from_iter([("v", values)]).unwrap()).unwrap();
    lake.ctx.register_table("datafusion.public.given", rows.into_view()).unwrap();
}

async fn partition_values_stay_data(lake: &Lake, count: usize) {
    give(lake, 1, count, &PIECES);
    lake.run(&[
        "CREATE TABLE t STORED AS parquet PARTITIONED BY (k) AS SELECT v, v AS k FROM datafusion.public.given",
        "INSERT OVERWRITE t SELECT * FROM t",
    ])
    .await;
    let expected = lake.rows("SELECT v, v AS k FROM datafusion.public.given").await;
    assert_eq!(lake.rows("SELECT * FROM t").await, expected);
}

/// Filters on some values of `k` in the table `t`, and then removes each with `removal`.
async fn values_pick_their_own_partition(lake: &Lake, removal: fn(&str) -> String) {
    let mut left = lake.rows("SELECT k FROM t").await;
    for value in left.clone().iter().step_by(left.len() / 12) {
        let own: Vec<_> = left.extract_if(.., |other| other == value).collect();
        let literal = format!("'{}'", value.replace('\'', "''"));
        assert_eq!(lake.rows(&format!("SELECT v FROM t WHERE k = {literal}")).await, own);
        lake.run(&[&removal(&literal)]).await;
        assert_eq!(lake.rows("SELECT k FROM t").await, left, "{literal}");
    }
}

fn delete(literal: &str) -> String {
    format!("DELETE FROM t WHERE k = {literal}")
}

/// Backslashes escape in the strings of Spark's own statements.
fn drop_partition(literal: &str) -> String {
    format!("ALTER TABLE t DROP IF EXISTS PARTITION (k = {})", literal.replace('\\', r"\\"))
}

async fn iceberg_partition_values_stay_data(lake: &Lake) {
    give(lake, 3, 40, &PIECES);
    let query = "SELECT v, v AS k FROM datafusion.public.given";
    lake.run(&[&format!("CREATE TABLE t USING iceberg PARTITIONED BY (k) AS {query}")]).await;
    assert_eq!(lake.rows("SELECT * FROM t").await, lake.rows(query).await);
    for file in lake.rows("SELECT file_path FROM t.files").await {
        assert_eq!(file.split_once("/t/data/k=").unwrap().1.matches('/').count(), 1, "{file}");
    }
    values_pick_their_own_partition(lake, delete).await;
}

#[tokio::test]
async fn iceberg_partition_values_on_local_files() {
    iceberg_partition_values_stay_data(&Lake::embedded().await).await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn iceberg_partition_values_on_s3() {
    let lake = Lake::on_s3().await;
    iceberg_partition_values_stay_data(&lake).await;
    lake.agree("SELECT * FROM t").await;
}

#[tokio::test]
async fn partition_values_on_local_files() {
    let lake = Lake::embedded().await;
    partition_values_stay_data(&lake, 300).await;
    assert_eq!(folder(&lake, "").read_dir().unwrap().count(), 1);
    let folders = folder(&lake, "t").read_dir().unwrap().count();
    assert_eq!(lake.rows("SELECT count(DISTINCT k) FROM t").await, [folders.to_string()]);

    let location = folder(&lake, "t");
    lake.run(&[
        &format!("CREATE TABLE found (v string) STORED AS parquet PARTITIONED BY (k string) LOCATION '{}'", location.display()),
        "MSCK REPAIR TABLE found",
    ])
    .await;
    assert_eq!(lake.rows("SELECT * FROM found").await, lake.rows("SELECT * FROM t").await);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn partition_values_in_a_metastore_and_on_s3() {
    let lake = Lake::on_s3().await;
    partition_values_stay_data(&lake, 25).await;
    values_pick_their_own_partition(&lake, drop_partition).await;
    lake.agree("SELECT * FROM t").await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn escaped_text_reads_back_the_same() {
    let lake = Lake::shared().await;
    give(
        &lake,
        2,
        500,
        &[&PIECES[..], &["\n", "\r", "\x01", "\x02", "\x03", "\x04", "\0"]].concat(),
    );
    let query = "SELECT v, make_array(v, 'x') AS list, named_struct('a', make_array(v), 'b', v) AS pair \
                 FROM datafusion.public.given";
    let format = "ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\\\'";
    lake.run(&[&format!("CREATE TABLE t {format} AS {query}")]).await;
    assert_eq!(lake.agree("SELECT * FROM t").await, lake.rows(query).await);
}

#[tokio::test]
async fn text_that_would_read_back_otherwise_is_refused() {
    let lake = Lake::embedded().await;
    lake.run(&["CREATE TABLE t (v string, list array<string>) ROW FORMAT DELIMITED FIELDS TERMINATED BY ','"]).await;
    for row in [
        "'a,b', NULL",
        "chr(10), NULL",
        "concat(chr(92), 'N'), NULL",
        "'', make_array(chr(2))",
        "'', make_array('')",
    ] {
        lake.refuses(&format!("INSERT INTO t SELECT {row}"), "would not read back the same").await;
    }
    assert_eq!(lake.rows("SELECT count(*) FROM t").await, ["0"]);
}
