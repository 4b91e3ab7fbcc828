//! A filter keeps the same rows in the database as on a copy in memory.

use lakeway::LakeSql;

use super::{Fixture, SERVERS};

const ROWS: &str = r"
    (1, 'a', 'a', 'é', 1.50, 0.1, true, '2024-01-01', '2024-01-01 00:00:00.5', 9007199254740993),
    (2, 'A', 'A', 'e', -1.00, 1, false, '1999-12-31', '2024-01-01 05:30:00', 9007199254740992),
    (3, 'a ', 'b', 'E', 0, -0.0, NULL, NULL, NULL, -1),
    (4, 'é', '', '', NULL, NULL, true, '2024-01-02', '1980-01-01 00:00:00', NULL),
    (5, 'B', NULL, NULL, 2, 2, false, '2024-01-01', NULL, 0),
    (6, 'it''s\', 'a', 'z', 2, 2, false, '2024-01-01', NULL, 0),
    (7, NULL, 'a', 'z', 2, 2, false, '2024-01-01', NULL, 0)";

/// Each with whether the database must apply it.
const FILTERS: [(&str, bool); 27] = [
    ("s = 'a'", true),
    ("s <> 'a'", true),
    ("s > 'Z'", true),
    ("'a' >= s", true),
    ("s = 'e'", true),
    (r"s = 'it''s\'", true),
    ("s IN ('a', 'b', 'c', 'd', 'e')", true),
    ("s NOT IN ('a', 'b', 'c', 'd', 'e')", true),
    ("s NOT IN ('a', 'b', 'c', 'd', NULL)", false),
    ("s = chr(0)", false),
    ("s LIKE 'a%'", false),
    ("c = 'a'", false),
    ("narrow = '名' OR narrow > 'f'", true),
    ("narrow = 'e'", true),
    ("amount >= 1.5", false),
    ("amount BETWEEN 0 AND 2", true),
    ("f = 0.1", false),
    ("flag", true),
    ("NOT flag OR s IS NULL", true),
    ("NOT (id > 2 AND big < 0)", true),
    ("big = 9007199254740993", true),
    ("d = '2024-01-01'", true),
    ("d > '0001-01-01'", false),
    ("ts > '2024-01-01 00:00:00.4'", true),
    ("ts < '2024-01-01T05:30:00+05:00'", true),
    ("ts > '1900-01-01' AND ts < '2200-01-01'", true),
    ("id / 2 = 1", false),
];

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn filters_give_datafusions_answer() {
    let dialects = [("CHARACTER SET latin1", "timestamp(6) NULL"), ("", "timestamptz")];
    for (server, (charset, instant)) in SERVERS.into_iter().zip(dialects) {
        let setup = format!(
            "CREATE TABLE t (id int, s varchar(9), c char(3), narrow varchar(9) {charset}, amount decimal(5,2),
             f float4, flag boolean, d date, ts {instant}, big bigint); CREATE INDEX by_s ON t (s)"
        );
        let Fixture { lake, .. } = Fixture::new(server, "", &setup).await;
        lake.run(&[&format!("INSERT INTO t VALUES {ROWS}")]).await;
        let copy = lake.ctx.lake_sql("SELECT * FROM t").await.unwrap().cache().await.unwrap();
        lake.ctx.register_table("datafusion.public.kept", copy.into_view()).unwrap();
        for (filter, is_pushed) in FILTERS {
            let sql = format!("SELECT id FROM t WHERE {filter}");
            let expected =
                lake.rows(&format!("SELECT id FROM datafusion.public.kept WHERE {filter}")).await;
            assert_eq!(lake.rows(&sql).await, expected, "{server}: {filter}");
            assert_eq!(lake.rows(&format!("{sql} LIMIT 2")).await.len(), expected.len().min(2));
            let plan = lake.rows(&format!("EXPLAIN {sql}")).await.concat();
            assert!(!is_pushed || plan.contains(" WHERE "), "{server}: {filter}: {plan}");
        }
        let plan = lake
            .rows("EXPLAIN SELECT s FROM t WHERE id > 1 LIMIT 2")
            .await
            .concat()
            .replace(['`', '"'], "");
        assert!(
            plan.contains("sql=SELECT s FROM") && plan.contains("WHERE id > 1 LIMIT 2"),
            "{plan}"
        );
    }
}
