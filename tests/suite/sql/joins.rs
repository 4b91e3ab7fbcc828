//! Joins in another order than they were written in.

use lakeway_tests::{Lake, cells, lines};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const ROWS: [usize; 4] = [900, 200, 30, 6];

async fn tables() -> Lake {
    let lake = Lake::embedded().await;
    for (at, rows) in ROWS.iter().enumerate() {
        let format = ["USING iceberg", "STORED AS PARQUET"][at % 2];
        let columns =
            "value AS id, nullif(value * 7 % 200, 7) AS a, value * 11 % 30 AS b, value % 5 AS c";
        lake.run(&[&format!("CREATE TABLE t{at} {format} AS SELECT {columns} FROM range({rows})")])
            .await;
    }
    lake
}

/// The rows of `sql`, which neither the order of its joins, nor dynamic filters, nor `ctx.sql` change.
async fn agreed(lake: &Lake, sql: &str) -> Vec<String> {
    let mut answers = Vec::new();
    for (orders, filters) in [(false, false), (false, true), (true, true)] {
        lake.run(&[
            &format!("SET datafusion.optimizer.join_reordering = {orders}"),
            &format!("SET datafusion.optimizer.enable_dynamic_filter_pushdown = {filters}"),
        ])
        .await;
        answers.push(lake.rows(sql).await);
    }
    answers.push(lines(cells(&lake.ctx.sql(sql).await.unwrap().collect().await.unwrap())));
    assert!(answers.iter().all(|rows| *rows == answers[0]), "{sql}: {answers:?}");
    answers.remove(0)
}

#[tokio::test]
async fn a_filter_reaches_no_other_column_of_its_name() {
    let lake = tables().await;
    let join =
        "SELECT count(*), sum(x.id) FROM t2 x JOIN t0 y ON x.id = y.a JOIN t3 z ON z.c = y.id";
    assert_eq!(agreed(&lake, join).await, ["5|63"]);
    for sql in [
        "SELECT y.id, x.id AS other FROM t2 x JOIN t0 y ON x.id = y.a ORDER BY y.id DESC LIMIT 3",
        "SELECT x.id FROM t3 z JOIN (SELECT * FROM t1 x WHERE EXISTS (SELECT 1 FROM t0 y WHERE y.c = x.id AND y.id > x.a + 50)) x ON z.b = x.id",
        "SELECT x.id FROM t3 z JOIN (SELECT * FROM t0 x WHERE EXISTS (SELECT 1 FROM t1 y WHERE y.c = x.id AND y.id > x.a + 50)) x ON z.id = x.id",
    ] {
        assert!(!agreed(&lake, sql).await.is_empty(), "{sql}");
    }
}

#[tokio::test]
async fn small_tables_meet_before_the_large_one() {
    let sql = "EXPLAIN SELECT t0.id FROM t0 JOIN t1 ON t0.a = t1.id JOIN t2 ON t1.b = t2.id WHERE t2.c = 1";
    let plan = tables().await.rows(sql).await.concat();
    let physical = plan.split_once("physical_plan").unwrap().1;
    let joins: Vec<_> = physical.lines().filter(|line| line.contains("HashJoinExec")).collect();
    assert!(joins[0].contains("a@") && joins[1].contains("b@"), "{physical}");
}

#[tokio::test]
async fn any_order_gives_the_same_rows() {
    let (lake, mut random, mut found) = (tables().await, StdRng::seed_from_u64(7), 0);
    for round in 0..80 {
        let count = random.random_range(2..=5);
        let mut column = |below: usize| {
            format!(
                "x{}.{}",
                random.random_range(0..below),
                ["id", "a", "b", "c"][random.random_range(0..4)]
            )
        };
        let mut from = format!("t{} x0", round % 4);
        for at in 1..count {
            let kind = if (round + at) % 7 == 0 { "LEFT" } else { "INNER" };
            from += &format!(
                " {kind} JOIN t{} x{at} ON x{at}.id = {}",
                (round / at + at) % 4,
                column(at)
            );
            match (round + at) % 5 {
                0 => from += &format!(" AND x{at}.c = {}", column(at)),
                1 | 2 => from += &format!(" AND x{at}.a + {} >= {}", column(at), column(at)),
                _ => {}
            }
        }
        let sql = format!(
            "SELECT {} AS p, {} AS q FROM {from} WHERE {} < 20",
            column(count),
            column(count),
            column(count)
        );
        let limit = "datafusion.optimizer.hash_join_single_partition_threshold_rows";
        lake.run(&[&format!("SET {limit} = {}", [0, 1000][round % 2])]).await;
        found += usize::from(!agreed(&lake, &sql).await.is_empty());
    }
    assert!(found > 40, "{found}");
}
