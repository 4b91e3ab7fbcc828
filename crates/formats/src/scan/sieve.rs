//! Dropping rows that a dynamic filter rules out, while that pays.
//!
//! A join or a top-k publishes a filter that the plan does not rely on. It costs about as much as the
//! join that it spares, so it is applied only while it drops most rows, and tried again now and then.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_expr::expressions::{Column, DynamicFilterTracking};
use datafusion::physical_expr::projection::{ProjectionExpr, ProjectionExprs};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, conjunction, split_conjunction};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::metrics::Count;
use parking_lot::Mutex;

use super::memo::Memo;

type Expr = Arc<dyn PhysicalExpr>;

/// A test that lets a larger share of rows through rests.
const MAX_PASSING: f64 = 0.4;
/// How many batches a test rests for at first. It doubles each time, up to the second.
const RESTS: (u32, u32) = (2, 64);
/// How much the latest batch counts in a test's share.
const LATEST_WEIGHT: f64 = 0.25;

/// The tests of one partition of a scan.
#[derive(Debug)]
pub(super) struct Sieve {
    /// The scan's projection, then the columns that only the tests need.
    pub(super) projection: ProjectionExprs,
    output: SchemaRef,
    tests: Mutex<Tests>,
    dropped: Count,
}

#[derive(Debug)]
struct Tests {
    /// The plan applies this one again, so it only serves to spare the others rows.
    fixed: Option<Test>,
    dynamic: Vec<Test>,
}

#[derive(Debug)]
struct Test {
    filter: Expr,
    memo: Option<Memo>,
    /// The share of recent rows that passed.
    passing: Option<f64>,
    resting: u32,
    next_rest: u32,
}

impl Sieve {
    /// `None` if no part of `filter` is dynamic.
    pub(super) fn new(
        filter: &Expr,
        projection: &ProjectionExprs,
        table: &Schema,
        dropped: Count,
    ) -> Result<Option<Self>> {
        let is_flat = |column: Column| !table.field(column.index()).data_type().is_nested();
        let parts = split_conjunction(filter).into_iter().filter(|part| {
            // A nested column would have to be read whole.
            !is_volatile(part) && collect_columns(part).into_iter().all(is_flat)
        });
        let (dynamic, fixed): (Vec<_>, Vec<_>) = (parts.cloned())
            .partition(|part| DynamicFilterTracking::classify(part).contains_dynamic_filter());
        if dynamic.is_empty() {
            return Ok(None);
        }
        let mut columns: Vec<_> = projection.iter().cloned().collect();
        let mut test = |filter| Ok(Test::new(bind(filter, &mut columns)?));
        let tests = Tests {
            fixed: (!fixed.is_empty()).then(|| test(conjunction(fixed))).transpose()?,
            dynamic: dynamic.into_iter().map(test).collect::<Result<_>>()?,
        };
        Ok(Some(Self {
            projection: ProjectionExprs::new(columns),
            output: Arc::new(projection.project_schema(table)?),
            tests: Mutex::new(tests),
            dropped,
        }))
    }

    /// From a batch of [`projection`](Self::projection) to one of the scan's own.
    pub(super) fn sift(&self, mut batch: RecordBatch) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        let Tests { fixed, dynamic } = &mut *self.tests.lock();
        dynamic.sort_by(|a, b| a.passing.unwrap_or(0.0).total_cmp(&b.passing.unwrap_or(0.0)));
        let due: Vec<_> = dynamic.iter_mut().filter_map(Test::if_due).collect();
        let first = fixed.as_mut().filter(|_| !due.is_empty()).and_then(Test::if_due);
        for test in first.into_iter().chain(due) {
            batch = test.apply(batch)?;
        }
        self.dropped.add(rows - batch.num_rows());
        let own: Vec<_> = (0..self.output.fields().len()).collect();
        Ok(batch.project(&own)?)
    }
}

/// `filter` on `columns`, which gain those that it lacks.
fn bind(filter: Expr, columns: &mut Vec<ProjectionExpr>) -> Result<Expr> {
    let bound = filter.transform_up(|expr| {
        let Some(column) = expr.downcast_ref::<Column>() else { return Ok(Transformed::no(expr)) };
        let place = columns.iter().position(|given| *given.expr == *expr).unwrap_or_else(|| {
            columns.push(ProjectionExpr::new(Arc::clone(&expr), column.name()));
            columns.len() - 1
        });
        Ok(Transformed::yes(Arc::new(Column::new(&columns[place].alias, place)) as Expr))
    });
    bound.data()
}

impl Test {
    fn new(filter: Expr) -> Self {
        Self { memo: Memo::new(&filter), filter, passing: None, resting: 0, next_rest: RESTS.0 }
    }

    fn if_due(&mut self) -> Option<&mut Self> {
        let was_resting = self.resting > 0;
        self.resting = self.resting.saturating_sub(1);
        (!was_resting).then_some(self)
    }

    fn apply(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        if rows == 0 {
            return Ok(batch);
        }
        // It may fail on a row that the plan would have dropped before reaching it.
        let ask =
            || self.filter.evaluate(&batch).ok()?.into_array(rows).ok()?.as_boolean_opt().cloned();
        let kept = self.memo.as_mut().and_then(|memo| memo.test(&batch)).or_else(ask);
        let kept = kept.as_ref();
        let latest = kept.map_or(1.0, |kept| kept.true_count() as f64 / rows as f64);
        let passing = self.passing.map_or(latest, |old| old + (latest - old) * LATEST_WEIGHT);
        if passing > MAX_PASSING {
            (self.passing, self.resting) = (None, self.next_rest);
            self.next_rest = RESTS.1.min(2 * self.next_rest);
        } else {
            (self.passing, self.next_rest) = (Some(passing), RESTS.0);
        }
        match kept {
            Some(kept) if latest < 1.0 => Ok(filter_record_batch(&batch, kept)?),
            _ => Ok(batch),
        }
    }
}
