//! Opens an Iceberg table by its metadata file and queries it, twice, in a fresh process.

use std::time::Instant;

use anyhow::Result;
use lakeway::Properties;
use lakeway::datafusion::prelude::SessionContext;
use lakeway::iceberg::open_metadata_file;
use serde_json::json;

use crate::rows::sorted_rows;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The table's metadata file
    metadata: String,
    /// A query on the table `t`
    sql: String,
}

/// Prints the time and the rows of each attempt, as a line of JSON.
pub(crate) async fn run(options: &Options) -> Result<()> {
    let ctx = SessionContext::new();
    for _ in ["first", "repeated"] {
        let start = Instant::now();
        ctx.register_table("t", open_metadata_file(&options.metadata, &Properties::new()).await?)?;
        let batches = ctx.sql(&options.sql).await?.collect().await?;
        let seconds = start.elapsed().as_secs_f64();
        println!("{}", json!({ "seconds": seconds, "rows": sorted_rows(&batches)? }));
        ctx.deregister_table("t")?;
    }
    Ok(())
}
