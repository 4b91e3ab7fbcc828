//! Makes a Hive table, moves it into Iceberg, and joins the two. It needs no server:
//!
//! ```text
//! cargo run --example quickstart
//! ```

use std::io::{self, Write};

use lakeway::datafusion::arrow::util::pretty::pretty_format_batches;
use lakeway::datafusion::prelude::SessionContext;
use lakeway::hybrid::HybridCatalog;
use lakeway::{LakeSql, Properties};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    run(&mut io::stdout()).await
}

pub(crate) async fn run(out: &mut impl Write) -> anyhow::Result<()> {
    // With no metastore address, the catalog keeps its own metastore in the warehouse.
    let warehouse = tempfile::tempdir()?;
    let properties = Properties::from([("warehouse", warehouse.path().to_string_lossy())]);
    let ctx = SessionContext::new();
    ctx.register_catalog("lake", HybridCatalog::open(&properties)?.into_provider("lake"));

    for statement in [
        "CREATE SCHEMA lake.web",
        "CREATE TABLE lake.web.visits (id BIGINT, page STRING)
         PARTITIONED BY (day STRING) STORED AS PARQUET",
        "INSERT INTO lake.web.visits VALUES
         (1, '/home', '2026-01-01'), (2, '/cart', '2026-01-01'), (3, '/home', '2026-01-02')",
        "CREATE TABLE lake.web.visits_lake USING iceberg PARTITIONED BY (day)
         AS SELECT * FROM lake.web.visits",
        "INSERT INTO lake.web.visits_lake VALUES (4, '/home', '2026-01-03')",
    ] {
        ctx.lake_sql(statement).await?.collect().await?;
    }

    // Queries need nothing but DataFusion.
    let join = "SELECT i.page, count(h.id) AS in_hive, count(*) AS in_iceberg
                FROM lake.web.visits_lake i LEFT JOIN lake.web.visits h ON h.id = i.id
                GROUP BY i.page ORDER BY i.page";
    let rows = ctx.sql(join).await?.collect().await?;
    writeln!(out, "{}", pretty_format_batches(&rows)?)?;
    Ok(())
}
