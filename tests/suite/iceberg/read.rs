//! Reading what Spark wrote.

use lakeway_tests::Lake;

use super::{metadata_file, scan_count};

pub(super) const COLUMNS: &str = "id int, b boolean, l bigint, f float, d double, m decimal(9,2), \
    w decimal(38,10), dt date, ts timestamp, ntz timestamp_ntz, s string, bin binary, \
    a array<struct<x:int,y:string>>, mp map<int,array<string>>, st struct<p:int,q:struct<r:double>>";

/// In SQL that means the same to both engines.
pub(super) const ROWS: [&str; 3] = [
    "SELECT 1, true, 9223372036854775807, CAST(1.5 AS float), CAST('NaN' AS double), -1234567.89, \
     CAST('1234567890123456789012345678.0123456789' AS decimal(38,10)), DATE '1500-03-01', \
     CAST('1969-12-31 23:59:59.999999' AS timestamp), NULL, '北京 a/b', NULL, NULL, NULL, \
     named_struct('p', 1, 'q', named_struct('r', CAST(2.5 AS double)))",
    "SELECT 2, false, -5, CAST(-0.25 AS float), CAST(2.5 AS double), 0.01, -1, DATE '2024-02-29', \
     CAST('2024-02-29 12:00:00' AS timestamp), NULL, '', NULL, NULL, NULL, NULL",
    "SELECT 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL",
];

const SPARK_ROW: &str = "SELECT 4, true, 0, 0, 0, 0, 0, DATE '1970-01-01', TIMESTAMP '0001-01-01 00:00:00', \
    TIMESTAMP_NTZ '9999-12-31 23:59:59.5', 'z', CAST('bytes' AS binary), \
    array(named_struct('x', 1, 'y', 'a'), NULL), map(7, array('u', NULL)), named_struct('p', NULL, 'q', NULL)";

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn every_type_in_every_format_and_version() {
    let lake = Lake::shared().await;
    for (format, version) in [("parquet", 1), ("parquet", 3), ("orc", 2), ("avro", 2)] {
        let table = format!("{format}{version}");
        let properties = format!("'format-version'='{version}', 'write.format.default'='{format}'");
        let rows = [&ROWS[..], &[SPARK_ROW]]
            .concat()
            .into_iter()
            .map(|row| format!("INSERT INTO {table} {row}"));
        let create =
            format!("CREATE TABLE {table} ({COLUMNS}) USING iceberg TBLPROPERTIES ({properties})");
        let statements: Vec<_> = std::iter::once(create).chain(rows).collect();
        lake.spark(&statements.iter().map(String::as_str).collect::<Vec<_>>()).await;
        assert_eq!(lake.agree(&format!("SELECT * FROM {table}")).await.len(), 4);
        // Spark skips the file, whose bounds leave NaN out.
        assert_eq!(lake.rows(&format!("SELECT id FROM {table} WHERE d > 100")).await, ["1"]);
        lake.agree(&format!("SELECT count(*), count(s), max(s), min(m), max(d) FROM {table}"))
            .await;
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn schema_changes_at_any_depth() {
    let lake = Lake::shared().await;
    for format in ["parquet", "orc", "avro"] {
        let alter = |change| format!("ALTER TABLE {format} {change}");
        lake.spark(&[
            &format!(
                "CREATE TABLE {format} (id int, gone string, f float, m decimal(4,1), s struct<a:int,b:string>, \
                 l array<struct<x:int,y:int>>, mp map<string,struct<v:int>>) USING iceberg \
                 PARTITIONED BY (id) TBLPROPERTIES ('write.format.default'='{format}')"
            ),
            &format!(
                "INSERT INTO {format} SELECT 1, 'old', 1.5, 2.5, named_struct('a', 1, 'b', 'b'), \
                 array(named_struct('x', 1, 'y', 2)), map('k', named_struct('v', 3))"
            ),
            &alter("DROP COLUMNS (gone, s.b, l.element.x)"),
            &alter("ADD COLUMNS (gone string, s.b string, l.element.x int, mp.value.w string)"),
            &alter("RENAME COLUMN s.a TO renamed"),
            &alter("ALTER COLUMN id TYPE bigint"),
            &alter("ALTER COLUMN f TYPE double"),
            &alter("ALTER COLUMN m TYPE decimal(20,1)"),
            &alter("ALTER COLUMN l.element.y TYPE bigint"),
            &alter("ALTER COLUMN s.b FIRST"),
        ])
        .await;
        let old = "1|1.5|2.5|{null, 1}|[{2, null}]|{k -> {3, null}}|NULL";
        assert_eq!(lake.agree(&format!("SELECT * FROM {format}")).await, [old]);
        for (filter, count) in [
            ("gone IS NULL", 1),
            ("gone = 'old'", 0),
            ("id = 1 AND f = 1.5 AND m > 2", 1),
            ("s.b IS NULL", 1),
        ] {
            assert_eq!(
                lake.rows(&format!("SELECT id FROM {format} WHERE {filter}")).await.len(),
                count,
                "{format}: {filter}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn pruning_by_every_transform_keeps_every_matching_row() {
    let lake = Lake::shared().await;
    let times = [
        "1969-12-31 23:59:59.5",
        "1970-01-01 00:00:00",
        "2023-12-31 23:59:59.999999",
        "2024-01-01 00:00:00",
    ];
    let insert = |round: usize| {
        let rows = times.iter().enumerate().map(|(at, time)| {
            let id = (round * 10 + at) as i32 - 15;
            format!(
                "({id}, TIMESTAMP '{time}', '{}', {id}.05)",
                ["apple", "apricot", "北京市", "b"][at]
            )
        });
        format!(
            "INSERT INTO t VALUES {}, (NULL, NULL, NULL, NULL)",
            rows.collect::<Vec<_>>().join(", ")
        )
    };
    let create = "CREATE TABLE t (id int, ts timestamp, `名 s` string, m decimal(9,2)) USING iceberg \
                  TBLPROPERTIES ('write.metadata.metrics.default'='none')";
    lake.spark(&[create]).await;
    let fields = [
        "years(ts)",
        "months(ts)",
        "days(ts)",
        "hours(ts)",
        "bucket(4, id)",
        "truncate(10, id)",
        "truncate(2, `名 s`)",
        "`名 s`",
        "truncate(50, m)",
    ];
    for (round, field) in fields.iter().enumerate() {
        let change = |verb| format!("ALTER TABLE t {verb} PARTITION FIELD {field}");
        lake.spark(&[&change("ADD"), &insert(round), &change("DROP")]).await;
    }
    let mut filters: Vec<String> = [
        "id = -15",
        "id IN (26, 37, 38)",
        "id > 35",
        "id IS NULL",
        "id <> 26",
        "`名 s` = 'apricot'",
        "`名 s` > 'ap'",
        "`名 s` LIKE '北%'",
        "m < 66",
        "ts IS NOT NULL",
    ]
    .map(String::from)
    .into();
    for time in times {
        filters.extend(["=", "<", ">", ">="].map(|operator| format!("ts {operator} '{time}'")));
    }
    let counts = filters
        .iter()
        .enumerate()
        .map(|(at, filter)| format!("SELECT {at}, count(*), sum(id) FROM t WHERE {filter}"));
    lake.agree(&counts.collect::<Vec<_>>().join(" UNION ALL ")).await;
    let all = scan_count(&lake, "SELECT * FROM t", "files_planned").await;
    for filter in ["id = 26", "ts >= '2024-01-01'", "`名 s` = 'b'"] {
        assert!(
            scan_count(&lake, &format!("SELECT * FROM t WHERE {filter}"), "files_planned").await
                < all,
            "{filter}"
        );
    }
    lake.spark(&["ALTER TABLE t DROP COLUMN m"]).await;
    assert_eq!(lake.rows("SELECT count(id) FROM t WHERE id > -100").await, ["36"]);
}

#[tokio::test]
async fn a_count_comes_from_metadata_when_that_is_exact() {
    let lake = Lake::embedded().await;
    for (version, reads_files) in [(2, true), (3, false)] {
        let create = format!(
            "CREATE TABLE t{version} {} AS SELECT value AS id FROM range(10)",
            super::mode(version, "merge-on-read")
        );
        let count = format!("SELECT count(*) FROM t{version}");
        let reads = async || {
            lake.rows(&format!("EXPLAIN {count}")).await.concat().contains("DataSourceExec")
        };
        lake.run(&[&create]).await;
        assert!(!reads().await);
        lake.run(&[&format!("DELETE FROM t{version} WHERE id % 3 = 0")]).await;
        assert_eq!((lake.rows(&count).await, reads().await), (vec!["6".into()], reads_files));
    }
}

/// Spark cannot write these, so the metadata file is edited.
#[tokio::test]
async fn defaults_are_applied_and_unknown_features_are_named() {
    let lake = Lake::embedded().await;
    lake.run(&[
        "CREATE TABLE t TBLPROPERTIES ('format-version'='3') AS SELECT 1 AS id",
        "ALTER TABLE t ADD COLUMN c string",
    ])
    .await;
    let json =
        std::fs::read_to_string(metadata_file(&lake, "t").await.strip_prefix("file:").unwrap())
            .unwrap();
    let register = async |name: &str, field: &str| {
        let file = lake.folder.path().join(format!("{name}.metadata.json"));
        std::fs::write(&file, json.replace(r#""type":"string""#, field)).unwrap();
        let call = format!("CALL system.register_table('{name}', '{}')", file.display());
        lake.try_rows(&call).await.map(drop)
    };
    register("d", r#""type":"string","initial-default":"old","write-default":"new""#)
        .await
        .unwrap();
    lake.run(&["INSERT INTO d (id) VALUES (2)", "INSERT INTO d VALUES (3, NULL)"]).await;
    assert_eq!(lake.rows("SELECT * FROM d").await, ["1|old", "2|new", "3|NULL"]);
    assert_eq!(lake.rows("SELECT id FROM d WHERE c = 'old'").await, ["1"]);
    for name in ["geometry", "variant"] {
        let error = match register(name, &format!(r#""type":"{name}""#)).await {
            Ok(()) => lake.try_rows(&format!("SELECT * FROM {name}")).await.unwrap_err(),
            Err(error) => error,
        };
        assert!(error.to_string().contains(&format!("`{name}` is not supported")), "{error}");
    }
}

#[tokio::test]
async fn a_damaged_file_is_named() {
    let lake = Lake::embedded().await;
    for (table, part) in [("a", "-m0.avro"), ("b", "snap-"), ("c", ".parquet")] {
        lake.run(&[&format!("CREATE TABLE {table} AS SELECT value AS id FROM range(1000)")]).await;
        let files = super::files_in(&super::folder_of(&lake, table));
        let file = files.iter().find(|file| file.to_str().unwrap().contains(part)).unwrap();
        let bytes = std::fs::read(file).unwrap();
        std::fs::write(file, &bytes[..bytes.len() - 20]).unwrap();
        lake.refuses(
            &format!("SELECT sum(id) FROM {table}"),
            file.file_name().unwrap().to_str().unwrap(),
        )
        .await;
    }
}
