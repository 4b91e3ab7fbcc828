//! Spark reads every kind of table that Lakeway writes.

use lakeway_tests::{Lake, spark};

use super::spec;

const SIMPLE: &str = "CAST(1 AS tinyint) AS t, CAST(2 AS smallint) AS s, 3 AS i, true AS flag, \
     CAST(1.5 AS float) AS f, CAST(-2.25 AS double) AS d, '北京 x' AS text, DATE '2024-02-29' AS day";
const TIMES: &str = "CAST('2024-02-29 01:02:03.000456' AS timestamp) AS at";
const OLD: &str =
    "DATE '1000-01-01' AS ancient, CAST('1960-01-01 01:02:03.5' AS timestamp) AS early";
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

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn orc_and_text_tables() {
    let all = [SIMPLE, TIMES, DECIMALS, NESTED, OLD];
    let delimited =
        "ROW FORMAT DELIMITED FIELDS TERMINATED BY ' ' ESCAPED BY '!' NULL DEFINED AS ''";
    check(&[
        ("STORED AS orc", &[SIMPLE, TIMES, OLD]),
        ("USING orc OPTIONS (compression 'zlib')", &[SIMPLE]),
        ("STORED AS orc TBLPROPERTIES ('orc.compress' = 'NONE')", &[SIMPLE]),
        ("STORED AS textfile", &all),
        (delimited, &[SIMPLE, NESTED]),
    ])
    .await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn hives_own_readers_take_large_files() {
    let lake = Lake::shared().await;
    let rows = "SELECT value AS id, value * value * (value % 3 - 1) AS n, nullif(value % 7, 0) AS gaps, \
        md5(CAST(value AS string)) AS text, value % 3 = 0 AS flag, \
        CAST(to_timestamp_micros(value * 1234567) AS timestamp) AS at FROM range(30000)";
    let expected = lake.rows(rows).await;
    for format in ["parquet", "orc"] {
        lake.run(&[&format!("CREATE TABLE {format}_table STORED AS {format} AS {rows}")]).await;
        let read = format!("SELECT * FROM {format}_table");
        let hives = [
            "SET spark.sql.hive.convertMetastoreParquet=false",
            "SET spark.sql.hive.convertMetastoreOrc=false",
            &read,
        ];
        assert!(lake.spark(&hives).await == expected, "{format}, by Hive's reader");
        assert!(lake.agree(&read).await == expected, "{format}");
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn sized_strings_are_padded_and_checked() {
    let lake = Lake::shared().await;
    lake.run(&[
        "CREATE TABLE t (c char(3), list array<varchar(2)>) USING parquet",
        "INSERT INTO t SELECT '北', make_array('ab  ')",
    ])
    .await;
    lake.refuses("INSERT INTO t SELECT 'a', make_array('abc')", "too long for varchar(2)").await;
    let stored = ["SET spark.sql.readSideCharPadding=false", "SELECT * FROM t WHERE c = '北'"];
    assert_eq!(lake.spark(&stored).await, ["北  |[ab]"]);
}

#[tokio::test]
async fn what_cannot_be_written_is_refused_up_front() {
    let lake = Lake::embedded().await;
    for (format, words) in [
        ("STORED AS orc", "decimal(5,2) cannot be written to ORC"),
        ("STORED AS avro", "stored as avro"),
        ("USING csv", "stored as csv"),
        ("STORED AS textfile TBLPROPERTIES ('skip.header.line.count' = '1')", "header"),
        ("STORED AS parquet TBLPROPERTIES ('parquet.compression' = 'lzo')", "compression `lzo`"),
        ("STORED AS rcfile", "not supported"),
    ] {
        lake.refuses(&format!("CREATE TABLE t {format} AS SELECT {DECIMALS}"), words).await;
    }
    lake.refuses("CREATE TABLE t (at timestamp_ntz) STORED AS parquet", "no timestamp_ntz").await;
    assert_eq!(lake.rows("SHOW TABLES").await, [""; 0]);
}
