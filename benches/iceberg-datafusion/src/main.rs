//! A session on `iceberg-datafusion` that answers the requests of `compare/workers/protocol.py`.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::prelude::SessionContext;
use iceberg::TableIdent;
use iceberg::io::{FileIO, FileIOBuilder};
use iceberg::table::StaticTable;
use iceberg_datafusion::IcebergStaticTableProvider;
use iceberg_storage_opendal::OpenDalStorageFactory;
use serde::Deserialize;
use serde_json::json;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Request {
    Sql(String),
    Iceberg { name: String, path: String },
}

#[tokio::main]
async fn main() -> Result<()> {
    let ctx = SessionContext::new();
    for line in std::io::stdin().lines() {
        let start = Instant::now();
        let outcome = answer(&ctx, serde_json::from_str(&line?)?).await;
        let seconds = start.elapsed().as_secs_f64();
        let reply = match outcome.and_then(|batches| text(&batches)) {
            Ok(rows) => json!({ "seconds": seconds, "rows": rows }),
            Err(error) => json!({ "error": error.to_string() }),
        };
        println!("{reply}");
    }
    Ok(())
}

async fn answer(ctx: &SessionContext, request: Request) -> Result<Vec<RecordBatch>> {
    match request {
        Request::Sql(sql) => Ok(ctx.sql(&sql).await?.collect().await?),
        Request::Iceberg { name, path } => {
            let ident = TableIdent::from_strs(["bench", &name])?;
            let table = StaticTable::from_metadata_file(&path, ident, storage(&path)?).await?;
            let table = IcebergStaticTableProvider::try_new_from_table(table.into_table()).await?;
            ctx.deregister_table(&name)?;
            ctx.register_table(name, Arc::new(table))?;
            Ok(Vec::new())
        }
    }
}

fn storage(path: &str) -> Result<FileIO> {
    if !path.starts_with("s3:") {
        return Ok(FileIOBuilder::new(Arc::new(OpenDalStorageFactory::Fs)).build());
    }
    let factory = OpenDalStorageFactory::S3 { customized_credential_load: None };
    let mut builder = FileIOBuilder::new(Arc::new(factory))
        .with_prop("s3.path-style-access", true)
        .with_prop("s3.disable-ec2-metadata", true);
    for (key, variable) in [
        ("s3.endpoint", "AWS_ENDPOINT_URL"),
        ("s3.region", "AWS_REGION"),
        ("s3.access-key-id", "AWS_ACCESS_KEY_ID"),
        ("s3.secret-access-key", "AWS_SECRET_ACCESS_KEY"),
    ] {
        builder = builder.with_prop(key, std::env::var(variable)?);
    }
    Ok(builder.build())
}

fn text(batches: &[RecordBatch]) -> Result<Vec<Vec<String>>> {
    let rows = batches.iter().flat_map(|batch| {
        (0..batch.num_rows()).map(move |row| {
            batch.columns().iter().map(|column| Ok(array_value_to_string(column, row)?)).collect()
        })
    });
    rows.collect()
}
