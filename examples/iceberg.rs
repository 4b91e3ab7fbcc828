//! An Iceberg catalog on its own: changes rows, then reads the table as it was. It needs no server:
//!
//! ```text
//! cargo run --example iceberg
//! ```

use std::io::{self, Write};

use lakeway::datafusion::prelude::SessionContext;
use lakeway::iceberg::IcebergCatalog;
use lakeway::{LakeSql, Properties};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    run(&mut io::stdout()).await
}

pub(crate) async fn run(out: &mut impl Write) -> anyhow::Result<()> {
    let warehouse = tempfile::tempdir()?;
    let properties = Properties::from([("warehouse", warehouse.path().to_string_lossy())]);
    let ctx = SessionContext::new();
    ctx.register_catalog("lake", IcebergCatalog::open(&properties)?.into_provider("lake"));

    for statement in [
        "USE lake.default",
        "CREATE TABLE stock (item STRING, units INT) USING iceberg",
        "INSERT INTO stock VALUES ('bolt', 10), ('nut', 5)",
        "ALTER TABLE stock CREATE TAG counted",
        "MERGE INTO stock USING (VALUES ('nut', 2), ('washer', 7)) AS delivery (item, units)
         ON stock.item = delivery.item
         WHEN MATCHED THEN UPDATE SET units = stock.units + delivery.units
         WHEN NOT MATCHED THEN INSERT *",
    ] {
        ctx.lake_sql(statement).await?.collect().await?;
    }
    for table in ["stock", "stock VERSION AS OF 'counted'"] {
        let rows = ctx.lake_sql(&format!("SELECT * FROM {table} ORDER BY item")).await?;
        writeln!(out, "{table}\n{}", rows.to_string().await?)?;
    }
    Ok(())
}
