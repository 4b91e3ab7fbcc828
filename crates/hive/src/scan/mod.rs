//! Planning a scan: prune partitions, list their files, and size them up from their footers.

pub(crate) mod files;
mod prune;

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::ExecutionPlan;
use lakeway_core::Result;
use lakeway_formats::{FieldMatch, Scan, footer_statistics};

pub(crate) use self::prune::pushdown;
use crate::table::HiveTable;

pub(crate) async fn plan(
    table: &HiveTable,
    session: &dyn Session,
    projection: Option<&Vec<usize>>,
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
    let matches: Vec<_> = schema.fields().iter().map(|field| FieldMatch::by_name(field)).collect();
    let files =
        crate::write::committed_files(table, || files::select(table, session, filters)).await?;
    // The figures in the metastore go stale whenever a file is added by hand, so they are not used.
    let statistics = footer_statistics(&storage, &schema, &matches, &files, projection).await?;
    let table = definition.name.to_string();
    Scan { table, storage, schema, matches, files, statistics, counts: Vec::new() }
        .plan(session, projection, limit)
}
