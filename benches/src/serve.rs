//! A session that answers the requests of `compare/workers/protocol.py`.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use lakeway::LakeSql;
use lakeway::datafusion::arrow::array::RecordBatch;
use lakeway::datafusion::arrow::util::display::array_value_to_string;
use lakeway::datafusion::prelude::{ParquetReadOptions, SessionContext};
use lakeway::policy::Policy;
use lakeway_benches::tpch;
use object_store::aws::AmazonS3Builder;
use serde::Deserialize;
use serde_json::json;
use url::Url;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Request {
    /// A statement for Lakeway.
    Sql(String),
    /// A statement for DataFusion alone.
    Plain(String),
    /// Makes a folder of Parquet files a table of DataFusion's own.
    Parquet { name: String, path: String },
    /// Makes TPC-H's rows at this scale the tables `datafusion.public.*`.
    Tpch(f64),
    /// Puts the session under these rules, as the user `analyst`.
    Policy(Box<Policy>),
}

pub(crate) async fn run() -> Result<()> {
    let ctx = SessionContext::new();
    for line in std::io::stdin().lines() {
        let request = serde_json::from_str(&line?)?;
        let start = Instant::now();
        let outcome = answer(&ctx, request).await;
        let seconds = start.elapsed().as_secs_f64();
        match outcome {
            Ok(batches) => println!("{}", json!({ "seconds": seconds, "rows": rows(&batches)? })),
            Err(error) => println!("{}", json!({ "error": error.to_string() })),
        }
    }
    Ok(())
}

async fn answer(ctx: &SessionContext, request: Request) -> Result<Vec<RecordBatch>> {
    match request {
        Request::Sql(sql) => return Ok(ctx.lake_sql(&sql).await?.collect().await?),
        Request::Plain(sql) => return Ok(ctx.sql(&sql).await?.collect().await?),
        Request::Policy(policy) => policy.install(ctx, "analyst")?,
        Request::Tpch(scale) => tpch::register(ctx, scale)?,
        Request::Parquet { name, path } => {
            if path.starts_with("s3:") {
                let store = AmazonS3Builder::from_env().with_url(&path).build()?;
                ctx.register_object_store(&Url::parse(&path)?, Arc::new(store));
            }
            ctx.deregister_table(&name)?;
            ctx.register_parquet(name, format!("{path}/"), ParquetReadOptions::default()).await?;
        }
    }
    Ok(Vec::new())
}

fn rows(batches: &[RecordBatch]) -> Result<Vec<Vec<String>>> {
    let mut rows = Vec::new();
    for batch in batches {
        for row in 0..batch.num_rows() {
            let cells = batch.columns().iter().map(|column| array_value_to_string(column, row));
            rows.push(cells.collect::<Result<_, _>>()?);
        }
    }
    Ok(rows)
}
