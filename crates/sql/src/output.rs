//! The frames that statements answer with.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray, UInt64Array};
use datafusion::arrow::datatypes::UInt64Type;
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::prelude::{DataFrame, SessionContext};
use lakeway_core::is_secret_key;

use crate::CATALOG_PREFIX;

use crate::intercept::Run;

/// No columns and no rows.
pub(crate) fn nothing(ctx: &SessionContext) -> Result<DataFrame> {
    Ok(DataFrame::new(ctx.state(), LogicalPlanBuilder::empty(false).build()?))
}

/// How many rows were written.
pub(crate) fn count(run: &Run, rows: u64) -> Result<DataFrame> {
    run.note_written(rows);
    columns(run.ctx, [("count", Arc::new(UInt64Array::from(vec![rows])) as ArrayRef)])
}

/// Runs the frame of a write now, and gives a frame of its result.
pub(crate) async fn written(run: &Run<'_>, write: DataFrame) -> Result<DataFrame> {
    let batches = write.collect().await?;
    let counts = batches.iter().filter_map(|batch| batch.column_by_name("count"));
    for counts in counts.filter_map(|counts| counts.as_primitive_opt::<UInt64Type>()) {
        run.note_written(counts.iter().flatten().sum());
    }
    run.ctx.read_batches(batches)
}

pub(crate) fn columns<const N: usize>(
    ctx: &SessionContext,
    columns: [(&str, ArrayRef); N],
) -> Result<DataFrame> {
    ctx.read_batch(RecordBatch::try_from_iter(columns)?)
}

pub(crate) fn strings<'a>(values: impl IntoIterator<Item = &'a str>) -> ArrayRef {
    Arc::new(values.into_iter().map(Some).collect::<StringArray>())
}

/// Two columns of text.
pub(crate) fn pairs<'a>(
    ctx: &SessionContext,
    [left, right]: [&str; 2],
    rows: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<DataFrame> {
    let (lefts, rights): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    columns(ctx, [(left, strings(lefts)), (right, strings(rights))])
}

/// Settings or properties, without their secrets.
pub(crate) fn key_values<'a>(
    ctx: &SessionContext,
    rows: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<DataFrame> {
    pairs(ctx, ["key", "value"], rows.into_iter().map(|(key, value)| (key, shown(key, value))))
}

/// `value`, unless it is a secret or a URL that carries one.
pub(crate) fn shown<'a>(key: &str, value: &'a str) -> &'a str {
    let url_has_secret = value.split_once("://").is_some_and(|(_, rest)| {
        rest.split_once('@').is_some_and(|(user, _)| user.contains(':'))
            || rest.split_once(['?', ';']).is_some_and(|(_, options)| is_secret_key(options))
    });
    // Any HTTP header of a catalog can carry a login.
    let is_header = key.starts_with(CATALOG_PREFIX) && key.contains(".header.");
    if is_secret_key(key) || is_header || url_has_secret { "*********(redacted)" } else { value }
}
