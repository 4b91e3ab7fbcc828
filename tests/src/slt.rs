//! The SQL files in `tests/slt`.

use async_trait::async_trait;
use lakeway::datafusion::arrow::array::RecordBatch;
use lakeway::datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use lakeway::datafusion::prelude::SessionContext;
use lakeway::{Error, LakeSql, Result};
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};
use tempfile::TempDir;

const FILES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/slt");

/// The name of each file.
pub fn files() -> Vec<String> {
    let name = |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().replace(".slt", "");
    std::fs::read_dir(FILES).unwrap().flatten().map(name).collect()
}

/// A session whose current catalog is an embedded hybrid one.
pub async fn session() -> (SessionContext, TempDir) {
    let (ctx, folder) = (SessionContext::new(), TempDir::new().unwrap());
    let warehouse = folder.path().join("warehouse").display().to_string();
    for set in ["=hybrid".to_owned(), format!(".warehouse={warehouse}")] {
        ctx.lake_sql(&format!("SET spark.sql.catalog.spark_catalog{set}")).await.unwrap();
    }
    (ctx, folder)
}

/// Each value of each row, as the files have them.
pub fn cells(batches: &[RecordBatch]) -> Vec<Vec<String>> {
    let options = FormatOptions::new().with_null("NULL");
    let row = |batch: &RecordBatch, row| {
        let text =
            |column| ArrayFormatter::try_new(column, &options).unwrap().value(row).to_string();
        let cells = batch.columns().iter().map(|column| text(column.as_ref()));
        cells.map(|cell| if cell.is_empty() { "(empty)".into() } else { cell }).collect()
    };
    batches.iter().flat_map(|batch| (0..batch.num_rows()).map(|at| row(batch, at))).collect()
}

/// The rows of `sql` in order, as the files have them.
pub async fn rows(ctx: &SessionContext, sql: &str) -> Result<Vec<Vec<String>>> {
    Ok(cells(&ctx.lake_sql(sql).await?.collect().await?))
}

struct Database(SessionContext);

#[async_trait]
impl AsyncDB for Database {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>> {
        Ok(DBOutput::Rows { types: Vec::new(), rows: rows(&self.0, sql).await? })
    }

    async fn shutdown(&mut self) {}
}

/// Runs a file, in which `{folder}` stands for `folder`.
pub async fn run_file(ctx: &SessionContext, folder: &TempDir, name: &str) {
    let path = format!("{FILES}/{name}.slt");
    let script = std::fs::read_to_string(&path).unwrap();
    let script = script.replace("{folder}", folder.path().to_str().unwrap());
    let mut runner = Runner::new(|| std::future::ready(Ok(Database(ctx.clone()))));
    if let Err(error) = runner.run_script_with_name_async(&script, format!("{name}.slt")).await {
        panic!("{}", error.display(false));
    }
}
