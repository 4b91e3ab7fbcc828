//! Spark's dialect, and views, against Spark.

mod compare;
mod statements;
mod views;

use lakeway_tests::Lake;

async fn in_spark_dialect(lake: Lake) -> Lake {
    lake.run(&["SET lakeway.dialect = spark"]).await;
    lake
}
