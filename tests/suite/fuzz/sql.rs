//! Statements and type strings.

use lakeway::sql::split_script_in;
use lakeway::types::{MAX_DEPTH, parse_type, type_name};
use lakeway_tests::Lake;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::Fuzzer;

/// None names a path, so no mutation can reach outside the test's warehouse.
const STATEMENTS: [&str; 30] = [
    "CREATE TABLE IF NOT EXISTS t ( id int NOT NULL COMMENT 'a' , s struct < a : decimal ( 9 , 2 ) > ) USING iceberg PARTITIONED BY ( bucket ( 4 , id ) ) LIFECYCLE 3",
    r"CREATE TABLE IF NOT EXISTS h ( id int ) PARTITIONED BY ( p string ) ROW FORMAT DELIMITED FIELDS TERMINATED BY '\001' TBLPROPERTIES ( 'k' = 1 )",
    "CREATE OR REPLACE VIEW v ( a COMMENT 'c' ) AS SELECT id FROM t",
    "CREATE OR REPLACE TEMP VIEW w ( a ) AS SELECT id FROM t",
    "INSERT INTO t ( id ) VALUES ( 1 ) , ( - 2 )",
    "WITH q AS ( SELECT 1 AS id ) INSERT OVERWRITE TABLE h PARTITION ( p = 'a' ) BY NAME SELECT * FROM q",
    "DELETE FROM t AS x WHERE x . id IN ( SELECT 1 )",
    "UPDATE t SET s . a = 1.5 , id = id + 1 WHERE id > 0",
    "MERGE INTO t USING h ON t . id = h . id WHEN MATCHED AND true THEN DELETE WHEN NOT MATCHED THEN INSERT ( id ) VALUES ( 1 )",
    "SELECT * FROM t FOR VERSION AS OF 'main' , t . snapshots",
    "SELECT id , sum ( id ) OVER ( PARTITION BY s . a ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW ) FROM t ORDER BY 1 LIMIT 2",
    "SELECT p , count ( DISTINCT id ) FROM h LEFT JOIN t USING ( id ) GROUP BY ROLLUP ( p ) HAVING max ( id ) > 0",
    "SELECT CASE WHEN 'a' LIKE 'a%' THEN CAST ( '1.5' AS decimal ( 3 , 1 ) ) ELSE 1 / 2 END , substr ( 'ab' , 1 , 2 )",
    "SELECT transform ( array ( 1 ) , x -> x + 1L ) [ 0 ] , e FROM t LATERAL VIEW explode ( array ( id ) ) l AS e",
    "SELECT * FROM t TIMESTAMP AS OF now ( ) - INTERVAL '1' DAY",
    "ALTER TABLE t ADD COLUMNS ( s . b map < int , array < date > > AFTER a )",
    "ALTER TABLE t ALTER COLUMN id TYPE bigint",
    "ALTER TABLE t CREATE OR REPLACE BRANCH b RETAIN 1 DAYS WITH SNAPSHOT RETENTION 2 SNAPSHOTS",
    "ALTER TABLE t WRITE ORDERED BY truncate ( 2 , id ) DESC NULLS LAST",
    "ALTER TABLE h DROP IF EXISTS PARTITION ( p = NULL ) , PARTITION ( p = DATE '2024-01-01' )",
    "COMMENT ON COLUMN t . id IS 'x'",
    "CALL system . expire_snapshots ( 't' , older_than => TIMESTAMP '2020-01-01 00:00:00' , snapshot_ids => array ( ) )",
    "CALL system . rewrite_data_files ( table => 't' , sort_order => 'id DESC' , options => map ( 'a' , 'b' ) )",
    "ANALYZE TABLE h PARTITION ( p ) COMPUTE STATISTICS NOSCAN",
    "TRUNCATE TABLE h PARTITION ( p = 1 )",
    "SHOW TABLES IN default LIKE '*t|h*'",
    "SHOW CREATE TABLE t",
    "EXPLAIN VERBOSE DELETE FROM t",
    "DESCRIBE TABLE EXTENDED t . files",
    "SET spark.sql.sources.partitionOverwriteMode = 'dynamic'",
];

async fn statements_run_or_are_refused(dialect: &str) {
    let words: Vec<&str> = STATEMENTS.iter().flat_map(|sql| sql.split(' ')).collect();
    let lake = Lake::embedded().await;
    lake.run(&[&format!("SET lakeway.dialect={dialect}")]).await;
    let (mut fuzzer, mut seeds) = (Fuzzer::new(dialect, 800), STATEMENTS.iter().cycle());
    while fuzzer.goes_on() {
        let sql = fuzzer.words(seeds.next().unwrap(), &words);
        for statement in split_script_in(&lake.ctx, &sql) {
            assert!(!statement.text.is_empty() && sql.contains(statement.text));
        }
        fuzzer.note(lake.try_rows(&sql).await);
    }
    fuzzer.finish();
}

#[tokio::test]
async fn statements_in_datafusions_dialect() {
    statements_run_or_are_refused("datafusion").await;
}

#[tokio::test]
async fn statements_in_sparks_dialect() {
    statements_run_or_are_refused("spark").await;
}

/// A type in its canonical spelling.
fn any_type(random: &mut StdRng, depth: usize) -> String {
    let plain = ["int", "string", "decimal(38,0)", "timestamp", "timestamp_ntz", "binary"];
    let names = ["a", "名", "`a b`", "`a``:<`", "`,`"];
    let (shape, name) = (random.random_range(0..4), names.choose(random).unwrap());
    match if depth == 0 { 0 } else { shape } {
        0 => (*plain.choose(random).unwrap()).to_owned(),
        1 => format!("array<{}>", any_type(random, depth - 1)),
        2 => format!("map<{},{}>", any_type(random, 0), any_type(random, depth - 1)),
        _ => format!(
            "struct<{name}:{},z:{}>",
            any_type(random, depth - 1),
            any_type(random, depth - 1)
        ),
    }
}

#[test]
fn a_type_comes_back_as_it_was_and_a_mutated_one_settles() {
    let mut fuzzer = Fuzzer::new("types", 5000);
    while fuzzer.goes_on() {
        let text = any_type(&mut fuzzer.random, 4);
        assert_eq!(type_name(&parse_type(&text).unwrap()).unwrap(), text);
        let spaced = text.replace('<', " < ").replace('>', " > ").replace(',', " , ");
        let mutated = fuzzer.words(&spaced, &["(", ")", ":", "struct", "char"]);
        if let Some(parsed) = fuzzer.note(parse_type(&mutated)) {
            assert_eq!(parse_type(&type_name(&parsed).unwrap()).unwrap(), parsed);
        }
    }
    fuzzer.finish();
    let nested = |depth| format!("{}int{}", "array<".repeat(depth), ">".repeat(depth));
    assert!(parse_type(&nested(MAX_DEPTH)).is_ok() && parse_type(&nested(MAX_DEPTH + 1)).is_err());
}
