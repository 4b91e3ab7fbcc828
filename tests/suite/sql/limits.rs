//! A statement runs within the stated limits, and is refused beyond them, on a thread of 2 MiB.

use lakeway_tests::Lake;

/// What comes first, the part that repeats, what follows, and what closes each repeat.
const CHAINS: [[&str; 4]; 14] = [
    ["SELECT id", " + id", " FROM t", ""],
    ["SELECT count(*) FROM t WHERE id = 0", " OR id % 7 > {n}", "", ""],
    ["SELECT id", "::bigint", " FROM t", ""],
    ["SELECT id", " IS NULL", " FROM t", ""],
    ["SELECT id FROM t", " UNION ALL SELECT {n}", "", ""],
    ["SELECT count(*) FROM t", " JOIN t t{n} ON true", "", ""],
    ["SELECT count(*) FROM t", ", t t{n}", "", ""],
    [
        "WITH c0 AS (SELECT 1 AS id)",
        ", c{n} AS (SELECT id FROM c{previous})",
        " SELECT * FROM c{last}",
        "",
    ],
    ["DELETE FROM t WHERE id = 0", " OR id % 7 > {n}", "", ""],
    ["SELECT ", "(", "1", ")"],
    ["SELECT ", "NOT ", "true", ""],
    ["SELECT * FROM ", "(SELECT * FROM ", "t", ")"],
    ["SELECT CAST(NULL AS ", "ARRAY<", "int{closed})", " >"],
    ["", "EXPLAIN ", "SELECT 1", ""],
];

fn chain([start, link, end, closer]: [&str; 4], length: usize) -> String {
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
    lake.run(&["CREATE TABLE t AS SELECT 1 AS id"]).await;
    for shape in CHAINS {
        lake.refuses(&chain(shape, 20_000), "chains more than").await;
    }
    lake.refuses(&format!("SELECT '{}'", "x".repeat(16 << 20)), "at most 16 MiB").await;
    for (list, row) in [
        (["SELECT count(*) FROM t WHERE id IN (0", ", -{n}", ")", ""], "0"),
        (["SELECT CASE", " WHEN id = {n} THEN -{n}", " END FROM t", ""], "-1"),
        (["INSERT INTO t VALUES (0)", ", (-{n})", "", ""], "2001"),
    ] {
        assert_eq!(lake.rows(&chain(list, 2000)).await, [row]);
    }
}
