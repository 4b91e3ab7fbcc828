//! A scheduler, two executors and a session that uses them: `cargo run --example cluster`.
//!
//! Here all share one process. On real machines, run `lakeway scheduler` and `lakeway executor`.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use lakeway::ballista::{Cluster, Executor, Scheduler};
use lakeway::datafusion::arrow::util::pretty::pretty_format_batches;
use lakeway::datafusion::prelude::SessionContext;
use lakeway::hybrid::HybridCatalog;
use lakeway::{LakeSql, Properties};

const STATEMENTS: [&str; 4] = [
    "CREATE TABLE lake.default.clicks USING iceberg PARTITIONED BY (day)
     AS SELECT value % 100 AS user_id, value % 4 AS day FROM range(100000)",
    "CREATE TABLE lake.default.daily USING iceberg
     AS SELECT day, count(DISTINCT user_id) AS users FROM lake.default.clicks GROUP BY day",
    "EXPLAIN SELECT * FROM lake.default.daily ORDER BY day",
    "SELECT * FROM lake.default.daily ORDER BY day",
];

#[tokio::main]
async fn main() -> Result<()> {
    run(&mut std::io::stdout()).await
}

pub(crate) async fn run(out: &mut impl Write) -> Result<()> {
    let scheduler = Scheduler::bind("127.0.0.1:0".parse()?).await?;
    let url = scheduler.url();
    let (first, second) = (Executor::new(&url)?, Executor::new(&url)?);
    tokio::select! {
        stopped = scheduler.serve() => Ok(stopped?),
        stopped = first.serve() => Ok(stopped?),
        stopped = second.serve() => Ok(stopped?),
        done = query(&url, out) => done,
    }
}

async fn query(url: &str, out: &mut impl Write) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let properties = Properties::from([("warehouse", folder.path().to_string_lossy())]);
    let ctx = SessionContext::new();
    ctx.register_catalog("lake", HybridCatalog::open(&properties)?.into_provider("lake"));

    while Cluster::connect(url).await.is_err() {
        // The executors are still starting.
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Cluster::connect(url).await?.install(&ctx);

    for sql in STATEMENTS {
        writeln!(out, "{}", pretty_format_batches(&ctx.lake_sql(sql).await?.collect().await?)?)?;
    }
    Ok(())
}
