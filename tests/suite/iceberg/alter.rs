//! `ALTER TABLE`, against Spark making the same changes.

use lakeway_tests::Lake;

use super::value;

const CREATE: &str = "(id int NOT NULL, f float, m decimal(5,1), ts timestamp, s struct<a:int,b:string>, \
    l array<struct<x:int>>, mp map<string,struct<v:int>>) USING iceberg PARTITIONED BY (bucket(2, id))";

const CHANGES: [&str; 17] = [
    "ADD COLUMNS (c string COMMENT 'new' AFTER id, s.z int FIRST, l.element.y string, mp.value.w array<int>)",
    "RENAME COLUMN s.a TO aa",
    "RENAME COLUMN f TO g",
    "ALTER COLUMN g TYPE double",
    "ALTER COLUMN id TYPE bigint",
    "ALTER COLUMN m TYPE decimal(12,1)",
    "ALTER COLUMN l.element.x TYPE bigint",
    "ALTER COLUMN id DROP NOT NULL",
    "ALTER COLUMN m COMMENT 'money'",
    "ALTER COLUMN ts FIRST",
    "DROP COLUMN s.b",
    "ADD PARTITION FIELD days(ts)",
    "ADD PARTITION FIELD truncate(3, c) AS prefix",
    "REPLACE PARTITION FIELD ts_day WITH hours(ts)",
    "DROP PARTITION FIELD bucket(2, id)",
    "WRITE ORDERED BY m DESC NULLS FIRST, bucket(4, id)",
    "SET TBLPROPERTIES ('team' = 'web')",
];

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn changes_give_the_table_that_spark_would() {
    let lake = Lake::shared().await;
    for version in [1, 2] {
        let [ours, theirs] = ["ours", "theirs"].map(|side| format!("{side}{version}"));
        for t in [&ours, &theirs] {
            lake.spark(&[
                &format!("CREATE TABLE {t} {CREATE} TBLPROPERTIES ('format-version'='{version}')"),
                &format!("INSERT INTO {t} SELECT 1, 1.5, 2.5, TIMESTAMP '2024-01-01', named_struct('a', 1, 'b', 'b'), array(named_struct('x', 1)), map('k', named_struct('v', 1))"),
            ])
            .await;
        }
        for change in CHANGES {
            lake.run(&[&format!("ALTER TABLE {ours} {change}")]).await;
            lake.spark(&[&format!("ALTER TABLE {theirs} {change}")]).await;
        }
        for t in [&ours, &theirs] {
            lake.run(&[
                &format!("INSERT INTO {t} (id, c, ts) VALUES (2, 'abcd', '2024-01-02')"),
                &format!("DELETE FROM {t} WHERE id = 7"),
            ])
            .await;
        }
        for query in [
            "DESCRIBE TABLE {}",
            "SELECT * FROM {}",
            "SHOW TBLPROPERTIES {} ('sort-order')",
            "SHOW TBLPROPERTIES {} ('team')",
        ] {
            assert_eq!(
                lake.spark(&[&query.replace("{}", &ours)]).await,
                lake.spark(&[&query.replace("{}", &theirs)]).await,
                "{query}"
            );
        }
        lake.agree(&format!("SELECT * FROM {ours}")).await;
        lake.run(&[
            &format!("UPDATE {ours} SET c = 'x'"),
            &format!("ALTER TABLE {ours} RENAME TO renamed{version}"),
        ])
        .await;
        assert_eq!(
            lake.agree(&format!("SELECT id, c FROM renamed{version}")).await,
            ["1|x", "2|x"]
        );
    }
}

#[tokio::test]
async fn unsafe_changes_are_refused_whole() {
    let lake = Lake::embedded().await;
    lake.run(&[&format!("CREATE TABLE t {CREATE}"), "ALTER TABLE t WRITE ORDERED BY m"]).await;
    let before = value(&lake, "SHOW CREATE TABLE t").await;
    for (change, words) in [
        ("ADD COLUMNS (ok int, ID string)", "already is one called `id`"),
        ("ADD COLUMN n int NOT NULL", "cannot be NOT NULL"),
        ("ADD COLUMN nope.x int", "no column or field `nope`"),
        ("ALTER COLUMN f TYPE int", "cannot become int"),
        ("ALTER COLUMN m TYPE decimal(9,2)", "cannot become"),
        ("ALTER COLUMN f SET NOT NULL", "may hold NULL"),
        ("DROP COLUMN id", "partitioned by it"),
        ("DROP COLUMN m", "write order"),
        ("DROP COLUMN l.element", "cannot be changed"),
        ("RENAME COLUMN f TO m", "already is one"),
        ("ADD PARTITION FIELD bucket(2, id)", "already partitioned"),
        ("ADD PARTITION FIELD days(f)", "days(f)"),
        ("DROP PARTITION FIELD ts", "not partitioned by"),
        ("SET TBLPROPERTIES ('format-version'='1')", "downgrade"),
        ("CREATE TAG x", "no snapshot"),
    ] {
        lake.refuses(&format!("ALTER TABLE t {change}"), words).await;
    }
    assert_eq!(value(&lake, "SHOW CREATE TABLE t").await, before);
}
