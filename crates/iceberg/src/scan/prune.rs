//! Deciding from manifests which files cannot match a filter, and which match it in every row.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::DFSchema;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, binary_expr, lit};
use datafusion::physical_expr::conjunction_opt;
use datafusion::physical_optimizer::pruning::{
    PruningPredicate, PruningPredicateBuilder, PruningStatistics,
};
use iceberg::spec::{ManifestContentType, ManifestFile, SchemaRef as IcebergSchema};
use lakeway_core::Result;

use super::metrics::FileMetrics;
use super::partitions::{PartitionColumns, PartitionRanges};
use crate::manifest::{OpenManifest, has_live_files};
use crate::state::TableState;

/// A longer `IN` list is too slow to test against every file's bounds.
const MAX_IN_LIST: usize = 200;

/// Finds the files that may hold a row that passes some filters.
#[derive(Debug, Clone)]
pub(crate) struct Pruner {
    predicate: Option<Arc<PruningPredicate>>,
    schema: IcebergSchema,
}

impl Pruner {
    pub(super) fn new(
        session: &dyn Session,
        schema: &IcebergSchema,
        arrow: &SchemaRef,
        filters: &[Expr],
    ) -> Result<Self> {
        let logical = DFSchema::try_from(Arc::clone(arrow))?;
        // A filter that cannot be planned on its own, as with a subquery, only prunes nothing.
        let plan = |filter: &Expr| {
            session.create_physical_expr(unnormalize_col(filter.clone()), &logical).ok()
        };
        let builder = PruningPredicateBuilder::new()
            .with_file_schema(Arc::clone(arrow))
            .with_max_in_list_size(MAX_IN_LIST);
        let predicate =
            conjunction_opt(filters.iter().filter_map(plan)).and_then(|all| builder.build(all));
        Ok(Self { predicate, schema: Arc::clone(schema) })
    }

    /// Those of `manifests` that have live files, in partitions that can match.
    pub(crate) fn manifests<'a>(
        &self,
        state: &TableState,
        manifests: &'a [ManifestFile],
    ) -> Result<Vec<&'a ManifestFile>> {
        let mut by_spec: HashMap<i32, Vec<usize>> = HashMap::new();
        for (at, listed) in
            manifests.iter().enumerate().filter(|(_, listed)| has_live_files(listed))
        {
            by_spec.entry(listed.partition_spec_id).or_default().push(at);
        }
        let mut kept = Vec::new();
        for (spec_id, places) in by_spec {
            let partitioning = PartitionColumns::new(state, spec_id, &self.schema)?;
            let listed: Vec<_> = places.iter().map(|&at| &manifests[at]).collect();
            kept.extend(
                self.keep(places, || PartitionRanges::of_manifests(&partitioning, &listed))?,
            );
        }
        kept.sort_unstable();
        Ok(kept.into_iter().map(|at| &manifests[at]).collect())
    }

    /// The rows of the files that can match, in order. A delete file is judged by its partition.
    pub(crate) fn files(&self, state: &TableState, manifest: &OpenManifest) -> Result<Vec<usize>> {
        let partitioning =
            PartitionColumns::new(state, manifest.listed.partition_spec_id, &self.schema)?;
        let mut rows = (0..manifest.columns.len()).collect();
        if !partitioning.is_empty() {
            rows = self.keep(rows, || Ok(PartitionRanges::of_files(&partitioning, manifest)))?;
        }
        if manifest.listed.content == ManifestContentType::Deletes {
            return Ok(rows);
        }
        let metrics =
            FileMetrics { manifest: &manifest.columns, schema: &self.schema, rows: &rows };
        self.keep(rows.clone(), || Ok(metrics))
    }

    /// Those of `items` that can match, by their `statistics`.
    fn keep<T, S: PruningStatistics>(
        &self,
        items: Vec<T>,
        statistics: impl FnOnce() -> Result<S>,
    ) -> Result<Vec<T>> {
        let Some(predicate) = self.predicate.as_ref().filter(|_| !items.is_empty()) else {
            return Ok(items);
        };
        // A bound can fail where no row does, as in a cast that overflows.
        let Ok(can_match) = predicate.prune(&statistics()?) else { return Ok(items) };
        Ok(items
            .into_iter()
            .zip(can_match)
            .filter_map(|(item, keep)| keep.then_some(item))
            .collect())
    }
}

/// Tells the files in which every row meets a condition from those in which only some may.
#[derive(Debug, Clone)]
pub(crate) struct Condition {
    pub(crate) may_hold: Pruner,
    /// One for each way in which it can fail, since each may be ruled out by other statistics.
    pub(super) may_fail: Vec<Pruner>,
}

impl Condition {
    /// The rows of the files that meet it wholly, and of those that may meet it in part.
    pub(crate) fn split(
        &self,
        state: &TableState,
        manifest: &OpenManifest,
    ) -> Result<(Vec<usize>, Vec<usize>)> {
        let mut in_doubt = vec![false; manifest.columns.len()];
        for pruner in &self.may_fail {
            pruner.files(state, manifest)?.into_iter().for_each(|row| in_doubt[row] = true);
        }
        Ok(self.may_hold.files(state, manifest)?.into_iter().partition(|&row| !in_doubt[row]))
    }
}

/// Conditions of which one holds in every row where `condition` is false or NULL.
pub(super) fn failures(condition: &Expr) -> Vec<Expr> {
    let is_column = |expr: &Expr| matches!(expr, Expr::Column(_));
    let is_value = |expr: &Expr| matches!(expr, Expr::Literal(value, _) if !value.is_null());
    let any = |expr: &Expr| failures(expr).into_iter().reduce(Expr::or).unwrap_or(lit(false));
    match condition {
        Expr::Alias(alias) => failures(&alias.expr),
        Expr::IsNull(column) => vec![column.clone().is_not_null()],
        Expr::IsNotNull(column) => vec![column.clone().is_null()],
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match (op, op.negate()) {
            (Operator::And, _) => [failures(left), failures(right)].concat(),
            (Operator::Or, _) => vec![any(left).and(any(right))],
            (
                Operator::Eq
                | Operator::NotEq
                | Operator::Lt
                | Operator::LtEq
                | Operator::Gt
                | Operator::GtEq,
                Some(opposite),
            ) if is_column(left) && is_value(right) => {
                vec![binary_expr(*left.clone(), opposite, *right.clone()), left.clone().is_null()]
            }
            _ => vec![lit(true)],
        },
        Expr::InList(list) if is_column(&list.expr) && list.list.iter().all(is_value) => {
            vec![
                list.expr.clone().in_list(list.list.clone(), !list.negated),
                list.expr.clone().is_null(),
            ]
        }
        _ => vec![lit(true)],
    }
}
