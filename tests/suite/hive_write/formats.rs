//! Spark reads every kind of table that Lakeway writes.

use lakeway_tests::{Lake, spark};

use super::spec;

const SIMPLE: &str = "CAST(1 AS tinyint) AS t, CAST(2 AS smallint) AS s, 3 AS i, true AS flag, \
     CAST(1.5 AS float) AS f, CAST(-2.25 AS double) AS d, '北京 x' AS text, DATE '2024-02-29' AS day";
const TIMES: &str = "CAST('2024-02-29 01:02:03.000456' AS timestamp) AS at";
const DECIMALS: &str = "CAST(1.5 AS decimal(5,2)) AS small, CAST(-7 AS decimal(30,4)) AS big";
const NESTED: &str = "make_array(1, 2) AS list, named_struct('a', 1, 'b', 'x') AS pair, \
     map(['k'], [1]) AS lookup";

/// Creates, appends to and copies a table of each format, and compares it with the query.
async fn check(cases: &[(&str, &[&str])]) {
    let lake = Lake::shared().await;
    let mut failures = Vec::new();
    for (number, (format, columns)) in cases.iter().enumerate() {
        let (table, copy) = (format!("t{number}"), format!("copy{number}"));
        let query = format!("SELECT {}, 'p' AS k", columns.join(", "));
        let expected = lake.rows(&format!("{query} UNION ALL {query}")).await;
        let outcome = async {
            for sql in [
                format!("CREATE TABLE {table} {format} PARTITIONED BY (k) AS {query}"),
                format!("CREATE TABLE {copy} LIKE {table}"),
                format!("INSERT OVERWRITE {copy} SELECT * FROM {table}"),
            ] {
                lake.try_rows(&sql).await.map_err(|error| error.to_string())?;
            }
            let read = format!("SELECT * FROM {table} UNION ALL SELECT * FROM {copy}");
            let ours = lake.try_rows(&read).await.map_err(|error| error.to_string())?;
            let theirs = spark::try_run(&[&format!("USE {}", lake.schema), &read]).await?;
            let (first, second) = (spec(&lake, &table).await, spec(&lake, &copy).await);
            let is_alike = (first.provider, first.stored_as, first.row_format)
                == (second.provider, second.stored_as, second.row_format);
            let is_right = ours == expected && theirs == expected && is_alike;
            is_right
                .then_some(())
                .ok_or(format!("{ours:?}, in Spark {theirs:?}, alike: {is_alike}"))
        };
        failures.extend(outcome.await.err().map(|error| format!("{format}: {error:.600}")));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn parquet_tables() {
    let all = [SIMPLE, TIMES, DECIMALS, NESTED];
    check(&[
        ("STORED AS parquet", &all),
        ("USING parquet", &all),
        ("STORED AS parquet TBLPROPERTIES ('parquet.compression' = 'zstd')", &[SIMPLE]),
    ])
    .await;
}
