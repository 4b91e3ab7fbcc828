//! A statement runs within the stated limits, and is refused beyond them, on a thread of 2 MiB.

use lakeway_tests::Lake;

/// What comes first, the part that repeats, what follows, and what closes each repeat.
type Shape = [&'static str; 4];

/// With a length within the limit.
const CHAINS: [(Shape, usize); 8] = [
    (["SELECT n", " + n", " FROM t", ""], 200),
    (["SELECT count(*) FROM t WHERE n = 0", " OR n % 7 > {n}", "", ""], 200),
    (["SELECT n", "::bigint", " FROM t", ""], 200),
    (["SELECT n FROM t", " UNION ALL SELECT {n}", "", ""], 200),
    (["SELECT count(*) FROM t", " JOIN t t{n} ON true", "", ""], 100),
    (["SELECT count(*) FROM t", ", t t{n}", "", ""], 100),
    (
        [
            "WITH c0 AS (SELECT 1 AS n)",
            ", c{n} AS (SELECT n FROM c{previous})",
            " SELECT * FROM c{last}",
            "",
        ],
        100,
    ),
    (["DELETE FROM t WHERE n = 0", " OR n % 7 > {n}", "", ""], 200),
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
    for shape in CHAINS.map(|(shape, _)| shape).into_iter().chain(NESTS) {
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
async fn a_chain_within_the_limit_runs() {
    let lake = Lake::embedded().await;
    lake.run(&["CREATE TABLE t AS SELECT 1 AS n"]).await;
    for (shape, length) in CHAINS {
        assert!(!lake.rows(&chain(shape, length)).await.is_empty());
    }
}
