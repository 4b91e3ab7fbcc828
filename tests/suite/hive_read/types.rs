//! Every type, in every format that Spark and Hive write.

use lakeway_tests::Lake;

use super::Comparisons;

const PLAIN: &str = "id, flag, tiny, small, big, single, wide, text, day, at, money, huge";
const ALL: &str = "*";

const SOURCE: &str = "CREATE TEMPORARY VIEW source AS SELECT id, flag, CAST(tiny AS tinyint) tiny,
    CAST(small AS smallint) small, big, CAST(single AS float) single, CAST(wide AS double) wide,
    text, CAST(day AS date) day, CAST(at AS timestamp) at, CAST(money AS decimal(7,2)) money,
    CAST(huge AS decimal(38,6)) huge, CAST(text AS binary) bytes, list, lookup, pair,
    array(named_struct('m', map(id, list), 'at', CAST(at AS timestamp))) deep
  FROM VALUES
    (1, true, -128, 32767, -9223372036854775808, '1.5', '-2.25', '北京, \"quoted\" \\\\', '2024-02-29',
     '2024-02-29 01:02:03.004', '-12345.67', '12345678901234567890123456789012.345678',
     array(1, NULL, 3), map('a', 1.5D, 'b', NULL), named_struct('n', 1, 's', 'x')),
    (2, false, 127, -32768, 9223372036854775807, 'NaN', '-Infinity', 'longer than twelve bytes',
     '1969-12-31', '1969-12-30 23:59:59.5', '0.01', '-0.000001',
     array(), map(), named_struct('n', NULL, 's', NULL)),
    (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
    (4, true, 0, 0, 0, '0', '0', 'old', '1000-01-01', '1500-06-01 12:00:00', '0', '0',
     array(4), map('c', 0D), named_struct('n', 4, 's', 'y')),
    (5, true, 1, 1, 1, '1', '1', 'late', '9999-12-31', '9999-12-31 23:59:59.999', '1', '1',
     array(5), map('d', 1D), named_struct('n', 5, 's', 'z'))
  AS v(id, flag, tiny, small, big, single, wide, text, day, at, money, huge, list, lookup, pair)";

const HIVES_PARQUET: &str = "SET spark.sql.hive.convertMetastoreParquet=false";
const HIVES_ORC: &str = "SET spark.sql.hive.convertMetastoreOrc=false";

/// Each case is a format, its columns, and the writer's settings.
async fn check(cases: &[(&str, &str, &[&str])]) {
    let (lake, mut comparisons) = (Lake::shared().await, Comparisons::default());
    for (number, (format, columns, settings)) in cases.iter().enumerate() {
        let create = format!(
            "CREATE TABLE t{number} {format} AS SELECT /*+ COALESCE(1) */ {columns} FROM source"
        );
        let (setup, query) =
            ([settings, &[SOURCE, &create][..]].concat(), format!("SELECT * FROM t{number}"));
        comparisons.check(&lake, &format!("{format} {settings:?}"), &setup, &query).await;
    }
    comparisons.finish();
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn parquet() {
    let legacy = [
        "SET spark.sql.parquet.writeLegacyFormat=true",
        "SET spark.sql.parquet.datetimeRebaseModeInWrite=LEGACY",
        "SET spark.sql.parquet.int96RebaseModeInWrite=LEGACY",
    ];
    let millis = [legacy[1], "SET spark.sql.parquet.outputTimestampType=TIMESTAMP_MILLIS"];
    check(&[
        ("USING parquet", "*, CAST(at AS timestamp_ntz) AS wall", &[]),
        ("USING parquet", ALL, &legacy),
        ("STORED AS parquet", ALL, &millis),
        // Hive's writer refuses an empty array.
        (
            "STORED AS parquet",
            &format!("{PLAIN}, bytes, pair, array(id) a, map(id, text) m"),
            &[HIVES_PARQUET],
        ),
    ])
    .await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn orc_and_avro() {
    check(&[
        ("USING orc", "*, CAST(at AS timestamp_ntz) AS wall", &[]),
        ("USING orc OPTIONS ('orc.write.format' = '0.11')", ALL, &[]),
        ("STORED AS orc", ALL, &[HIVES_ORC]),
        // Spark fails to write small integers to Avro, whose maps have string keys.
        ("STORED AS avro", "* EXCEPT (tiny, small, deep)", &[]),
    ])
    .await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn text() {
    let delimited = "ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\\\' COLLECTION ITEMS \
                     TERMINATED BY ';' MAP KEYS TERMINATED BY '=' NULL DEFINED AS 'nil'";
    check(&[
        ("STORED AS textfile", ALL, &[]),
        (delimited, ALL, &[]),
        (
            "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'",
            "string(id) i, text",
            &[],
        ),
        ("USING csv", PLAIN, &[]),
        (
            "USING csv OPTIONS (header true, sep ';', nullValue 'nil', compression 'gzip')",
            PLAIN,
            &[],
        ),
        ("USING json", "* EXCEPT (deep)", &[]),
        ("USING text", "text", &[]),
    ])
    .await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_char_is_its_text_without_padding() {
    let lake = Lake::shared().await;
    for (table, format) in
        [("p", "USING parquet"), ("o", "STORED AS orc"), ("t", "STORED AS textfile")]
    {
        lake.spark(&[
            &format!("CREATE TABLE {table} (c char(4), v varchar(3), n array<char(2)>, k char(3)) {format} PARTITIONED BY (k)"),
            &format!("INSERT INTO {table} VALUES ('北a', 'x ', array('y'), 'z')"),
        ])
        .await;
        assert_eq!(lake.rows(&format!("SELECT * FROM {table}")).await, ["北a|x |[y]|z"]);
        let found = format!("SELECT v FROM {table} WHERE c = '北a' AND k = 'z'");
        assert_eq!(lake.agree(&found).await, ["x "]);
    }
}

#[tokio::test]
async fn times_without_a_zone_are_in_the_sessions() {
    let lake = Lake::embedded().await;
    for (table, format, in_utc) in [
        ("p", "parquet", "2024-01-01 20:00:00"),
        ("o", "orc", "2024-01-02 04:00:00"),
        ("t", "textfile", "2024-01-02 04:00:00"),
    ] {
        lake.run(&[
            "SET TIME ZONE 'Asia/Shanghai'",
            &format!("CREATE TABLE {table} (at timestamp) STORED AS {format} PARTITIONED BY (k timestamp)"),
            &format!("INSERT INTO {table} VALUES ('2024-01-02 04:00:00', '2024-01-02 05:00:00')"),
            &format!("INSERT OVERWRITE {table} PARTITION (k = '2024-01-02 05:00:00') SELECT at FROM {table}"),
        ])
        .await;
        let query = format!("SELECT * FROM {table} WHERE k = '2024-01-02 05:00:00'");
        assert_eq!(lake.rows(&query).await, ["2024-01-02 04:00:00|2024-01-02 05:00:00"]);
        lake.run(&["SET TIME ZONE 'UTC'"]).await;
        assert_eq!(lake.rows(&query).await, [format!("{in_utc}|2024-01-02 05:00:00")]);
    }
}

#[tokio::test]
async fn a_serde_table_takes_a_querys_local_times_as_instants() {
    let lake = Lake::embedded().await;
    lake.run(&[
        "CREATE TABLE own USING parquet AS SELECT make_array(TIMESTAMP '2024-01-02 04:00:00') AS times",
        "SET TIME ZONE 'Asia/Shanghai'",
        "CREATE TABLE serde STORED AS parquet AS SELECT times, times[1] AS at FROM own",
        "SET TIME ZONE 'UTC'",
    ])
    .await;
    assert_eq!(lake.rows("SELECT * FROM own").await, ["[2024-01-02 04:00:00]"]);
    assert_eq!(
        lake.rows("SELECT * FROM serde").await,
        ["[2024-01-01 20:00:00]|2024-01-01 20:00:00"]
    );
}
