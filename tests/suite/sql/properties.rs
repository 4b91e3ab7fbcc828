//! Whatever the text, the parsers answer or refuse, and never panic.

use lakeway::sql::split_script;
use lakeway::types::{MAX_DEPTH, parse_type, type_name};
use lakeway_tests::Lake;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

/// None names a path, so no mutation can reach outside the test's warehouse.
const STATEMENTS: [&str; 26] = [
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

const ODD: [&str; 22] = [
    "'",
    "\"",
    "`",
    "``",
    "''",
    "\\",
    r"'\u12'",
    "--",
    "/*",
    "$$",
    ";",
    "\n",
    "\0",
    "é",
    "名",
    "İ",
    "\u{feff}",
    "0",
    "-1",
    "99999999999999999999999",
    "1e999",
    ">>",
];

/// `text` with a few of its words dropped, doubled, swapped or replaced, or its end cut off.
fn mutate(random: &mut StdRng, text: &str, others: &[&str]) -> String {
    let mut words: Vec<&str> = text.split(' ').collect();
    for _ in 0..random.random_range(0..3) {
        let [at, other] = [(); 2].map(|()| random.random_range(0..words.len()));
        match random.random_range(0..6) {
            0 => words[at] = "",
            1 => words.insert(at, words[at]),
            2 => words.swap(at, other),
            3 => words[at] = ODD.choose(random).unwrap(),
            4 => words[at] = others.choose(random).unwrap(),
            _ => words.truncate(at + 1),
        }
    }
    words.join(" ")
}

#[tokio::test]
async fn a_mutated_statement_runs_or_is_refused() {
    let words: Vec<&str> = STATEMENTS.iter().flat_map(|sql| sql.split(' ')).collect();
    let rounds = std::env::var("LAKEWAY_TEST_ROUNDS").map_or(30, |count| count.parse().unwrap());
    for dialect in ["datafusion", "spark"] {
        let (lake, mut random) = (Lake::embedded().await, StdRng::seed_from_u64(7));
        lake.run(&[&format!("SET lakeway.dialect={dialect}")]).await;
        let mut accepted = 0;
        for sql in STATEMENTS.iter().cycle().take(rounds * STATEMENTS.len()) {
            let sql = mutate(&mut random, sql, &words);
            println!("{sql:?}");
            for statement in split_script(&sql) {
                assert!(!statement.text.is_empty() && sql.contains(statement.text));
            }
            match lake.try_rows(&sql).await {
                Ok(_) => accepted += 1,
                Err(error) => assert!(!error.to_string().contains("panic"), "{error}"),
            }
        }
        assert!(accepted > rounds, "too few got past the parser: {accepted}");
    }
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
    let mut random = StdRng::seed_from_u64(7);
    for _ in 0..5000 {
        let text = any_type(&mut random, 4);
        assert_eq!(type_name(&parse_type(&text).unwrap()).unwrap(), text);
        let spaced = text.replace('<', " < ").replace('>', " > ").replace(',', " , ");
        let mutated = mutate(&mut random, &spaced, &["(", ")", ":", "struct", "char"]);
        if let Ok(parsed) = parse_type(&mutated) {
            assert_eq!(parse_type(&type_name(&parsed).unwrap()).unwrap(), parsed, "{mutated}");
        }
    }
    let nested = |depth| format!("{}int{}", "array<".repeat(depth), ">".repeat(depth));
    assert!(parse_type(&nested(MAX_DEPTH)).is_ok() && parse_type(&nested(MAX_DEPTH + 1)).is_err());
}
