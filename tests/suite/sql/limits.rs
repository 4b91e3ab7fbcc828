//! A statement runs within the stated limits, and is refused beyond them, on a thread of 2 MiB.

use lakeway::LakeSql;
use lakeway_tests::{Lake, cells};

/// What comes first, the part that repeats, what follows, and what closes each repeat.
type Shape = [&'static str; 4];

/// With the most links that the limit allows, and the rows that this gives.
const CHAINS: [(Shape, usize, &str); 9] = [
    (["SELECT n", " + n", " FROM t", ""], 1018, "1019"),
    (["SELECT count(*) FROM t WHERE n = 0", " OR n > {n}", "", ""], 1010, "0"),
    (["SELECT n", "::bigint", " FROM t", ""], 509, "1"),
    (["SELECT sum(n) FROM (SELECT n FROM t", " UNION ALL SELECT 1", ")", ""], 1010, "1011"),
    (["SELECT n FROM t", " EXCEPT SELECT -{n}", "", ""], 126, "1"),
    (["SELECT count(*) FROM t", " JOIN t t{n} ON true", "", ""], 126, "1"),
    (["SELECT count(*) FROM t", ", t t{n}", "", ""], 126, "1"),
    (
        [
            "WITH c0 AS (SELECT 1 AS n)",
            ", c{n} AS (SELECT n FROM c{previous})",
            " SELECT * FROM c{last}",
            "",
        ],
        126,
        "1",
    ),
    (["UPDATE t SET n = n", " + n", "", ""], 1016, "1"),
];

const NESTS: [Shape; 5] = [
    ["SELECT ", "(", "1", ")"],
    ["SELECT ", "NOT ", "true", ""],
    ["SELECT * FROM ", "(SELECT * FROM ", "t", ")"],
    ["SELECT CAST(NULL AS ", "ARRAY<", "int{closed})", " >"],
    ["", "EXPLAIN ", "SELECT 1", ""],
];

fn chain([start, link, end, closer]: Shape, length: usize) -> String {
    let link =
        |n: usize| link.replace("{n}", &n.to_string()).replace("{previous}", &(n - 1).to_string());
    let end = if end.contains("{closed}") { end.to_owned() } else { format!("{end}{{closed}}") };
    let end =
        end.replace("{last}", &length.to_string()).replace("{closed}", &closer.repeat(length));
    format!("{start}{}{end}", (1..=length).map(link).collect::<String>())
}

#[tokio::test]
async fn an_endless_chain_is_refused_and_a_long_list_is_not() {
    let lake = Lake::embedded().await;
    lake.run(&["CREATE TABLE t AS SELECT 1 AS n"]).await;
    for shape in CHAINS.map(|(shape, ..)| shape).into_iter().chain(NESTS) {
        lake.refuses(&chain(shape, 20_000), "chains more than").await;
    }
    lake.refuses(&format!("SELECT '{}'", "x".repeat(16 << 20)), "at most 16 MiB").await;
    for (list, row) in [
        (["SELECT count(*) FROM t WHERE n IN (0", ", -{n}", ")", ""], "0"),
        (["SELECT CASE", " WHEN n = {n} THEN -{n}", " END FROM t", ""], "-1"),
        (["INSERT INTO t VALUES (0)", ", (-{n})", "", ""], "2001"),
    ] {
        assert_eq!(lake.rows(&chain(list, 2000)).await, [row]);
    }
}

#[tokio::test]
async fn a_chain_runs_up_to_the_limit() {
    let lake = Lake::embedded().await;
    lake.run(&["CREATE TABLE t AS SELECT 1 AS n"]).await;
    for (shape, length, row) in CHAINS {
        assert_eq!(lake.rows(&chain(shape, length)).await, [row], "{shape:?}");
        lake.refuses(&chain(shape, length + 12), "chains more than").await;
    }
    assert_eq!(lake.rows("SELECT n FROM t").await, ["1017"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_short_statement_reads_a_view_with_a_long_chain() {
    let (lake, sum) = (Lake::embedded().await, ["n"; 900].join(" + "));
    lake.run(&["CREATE TABLE t AS SELECT 1 AS n", "CREATE TABLE copy (s bigint)"]).await;
    for (kind, name) in [("VIEW", "stored"), ("TEMPORARY VIEW", "temporary")] {
        lake.run(&[
            &format!("CREATE {kind} {name} AS SELECT {sum} AS s FROM t"),
            &format!("INSERT INTO copy SELECT s FROM {name}"),
        ])
        .await;
        assert_eq!(lake.rows(&format!("SELECT s FROM {name}")).await, ["900"]);
    }
    assert_eq!(lake.rows("SELECT sum(s) FROM copy").await, ["1800"]);
}

/// The first length is the longest that a debug build leaves on the caller's threads. Spark's dialect
/// plans a long sum too slowly to be tried at the limit.
#[tokio::test(flavor = "multi_thread")]
async fn a_long_chain_keeps_its_columns_order_and_errors_in_both_dialects() {
    let lake = Lake::embedded().await;
    lake.run(&["CREATE TABLE t AS SELECT value AS n FROM range(3)"]).await;
    for (dialect, length) in [("spark", 96), ("spark", 170), ("datafusion", 300)] {
        lake.run(&[&format!("SET lakeway.dialect={dialect}")]).await;
        let rest = " AS s FROM t JOIN t u ON t.n = u.n ORDER BY 1 DESC";
        let sql = chain(["SELECT t.n, u.n, t.n", " + t.n", rest, ""], 60);
        let frame = lake.ctx.lake_sql(&sql).await.unwrap();
        assert!(frame.schema().fields().iter().map(|field| field.name()).eq(["n", "n", "s"]));
        let rows = [2, 1, 0].map(|n| [n, n, n * 61].map(|n| n.to_string()));
        assert_eq!(cells(&frame.collect().await.unwrap()), rows);

        let sum = chain(["SELECT n", " + n", " FROM t", ""], length);
        assert_eq!(lake.rows(&sum).await.len(), 3);
        lake.refuses(&sum.replace("SELECT n", "SELECT 1 % n"), "zero").await;
    }
}
