//! Planning a scan: prune partitions, list their files, and size them up from their footers.

pub(crate) mod files;
mod named;
mod prune;

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::ExecutionPlan;
use lakeway_core::Result;
use lakeway_formats::{FileFormat, Scan, footer_statistics};

use self::files::Selected;
pub(crate) use self::prune::pushdown;
use crate::table::HiveTable;

pub(crate) async fn plan(
    table: &HiveTable,
    session: &dyn Session,
    projection: Option<&[usize]>,
    filters: &[Expr],
    limit: Option<usize>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let definition = &table.definition;
    for (position, column) in definition.columns.all.iter().enumerate() {
        if projection.is_none_or(|wanted| wanted.contains(&position)) {
            column.check_usable()?;
        }
    }
    let (schema, storage) = (Arc::clone(&definition.schema), Arc::clone(&table.backend.storage));
    let Selected { files, partitions_read, partitions_skipped } =
        crate::write::committed_files(table, || files::select(table, session, filters)).await?;
    let matches =
        definition.matches(files.iter().any(|file| matches!(file.format, FileFormat::Text(_))));
    // The figures in the metastore go stale whenever a file is added by hand, so they are not used.
    let statistics = footer_statistics(&storage, &schema, &matches, &files, projection).await?;
    let counts = vec![
        ("partitions_read", partitions_read),
        ("partitions_skipped", partitions_skipped),
        ("files_planned", files.len()),
    ];
    let table = definition.name.to_string();
    Scan { table, storage, schema, matches, files, statistics, counts }
        .plan(session, projection, limit)
}
