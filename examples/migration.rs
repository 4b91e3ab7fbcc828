//! Tries Iceberg on a Hive table's files, then moves the table. No data is copied:
//!
//! ```text
//! cargo run --example migration
//! ```

use std::io::{self, Write};

use lakeway::datafusion::prelude::SessionContext;
use lakeway::hybrid::HybridCatalog;
use lakeway::{LakeSql, Properties};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    run(&mut io::stdout()).await
}

pub(crate) async fn run(out: &mut impl Write) -> anyhow::Result<()> {
    let warehouse = tempfile::tempdir()?;
    let properties = Properties::from([("warehouse", warehouse.path().to_string_lossy())]);
    let ctx = SessionContext::new();
    ctx.register_catalog("lake", HybridCatalog::open(&properties)?.into_provider("lake"));

    for statement in [
        "USE lake.default",
        "CREATE TABLE visits (id BIGINT) PARTITIONED BY (day STRING) STORED AS PARQUET",
        "INSERT INTO visits VALUES (1, '2026-01-01'), (2, '2026-01-01'), (3, '2026-01-02')",
        // Changes to a snapshot leave the Hive table alone.
        "CALL system.snapshot('visits', 'trial')",
        "DELETE FROM trial WHERE id > 1",
        // The Hive table stays, as `visits_backup_`.
        "CALL system.migrate('visits')",
        "DELETE FROM visits WHERE id = 2",
    ] {
        ctx.lake_sql(statement).await?.collect().await?;
    }
    for table in ["trial", "visits", "visits_backup_"] {
        writeln!(out, "{table}: {} rows", ctx.table(table).await?.count().await?)?;
    }
    Ok(())
}
