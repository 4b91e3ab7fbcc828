//! A dynamic filter on one column of integers, asked about each value as seldom as possible.
//!
//! A join's filter looks each row up in a hash table. But a large table's keys repeat: in runs, or
//! within a narrow range.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, Int64Array, RecordBatch,
};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{cast, max, min};
use datafusion::arrow::datatypes::{DataType, Int64Type, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr_common::physical_expr::snapshot_generation;
use itertools::Itertools;

type Expr = Arc<dyn PhysicalExpr>;

/// The widest range whose answers are kept, a bit for each value.
const MAX_SPAN: u64 = 1 << 26;
const CHUNK: usize = 8192;

#[derive(Debug)]
pub(super) struct Memo {
    /// Its place in a batch.
    column: usize,
    /// On a batch of that column alone.
    filter: Expr,
    /// The filter's version that the fields below are of.
    generation: u64,
    rows_asked: u64,
    /// The keys of the batch before.
    previous: Range<i64>,
    answers: Option<Answers>,
}

#[derive(Debug)]
struct Answers {
    first: i64,
    passes: BooleanBuffer,
}

impl Memo {
    /// `None` if `filter` is on several columns.
    pub(super) fn new(filter: &Expr) -> Option<Self> {
        let column = collect_columns(filter).into_iter().exactly_one().ok()?;
        let alone = Arc::clone(filter).transform_up(|expr| match expr.is::<Column>() {
            true => Ok(Transformed::yes(Arc::new(Column::new(column.name(), 0)) as Expr)),
            false => Ok(Transformed::no(expr)),
        });
        let filter = alone.ok()?.data;
        let column = column.index();
        Some(Self { column, filter, generation: 0, rows_asked: 0, previous: 0..0, answers: None })
    }

    /// Which rows may pass; `None` where it would be no faster than the filter.
    pub(super) fn test(&mut self, batch: &RecordBatch) -> Option<BooleanArray> {
        let column = batch.column(self.column);
        if !matches!(column.data_type(), DataType::Int32 | DataType::Int64) {
            return None;
        }
        let generation = snapshot_generation(&self.filter);
        if std::mem::replace(&mut self.generation, generation) != generation {
            (self.rows_asked, self.answers) = (0, None);
        }
        let keys = cast(column, &DataType::Int64).ok()?;
        let keys = keys.as_primitive::<Int64Type>();
        let (least, greatest) = (min(keys)?, max(keys)?);
        self.rows_asked += keys.len() as u64;
        let previous = std::mem::replace(&mut self.previous, least..greatest);
        if keys.null_count() > 0 {
            return None;
        }
        let schema = Arc::new(batch.schema_ref().project(&[self.column]).ok()?);
        let runs = keys.values().windows(2).filter(|pair| pair[0] != pair[1]).count() + 1;
        let is_known = self.answers.as_ref().is_some_and(|known| known.covers(least, greatest));
        if !is_known && runs * 2 <= keys.len() {
            return self.by_runs(keys.values(), &schema);
        }
        if !is_known {
            // Keys that move on, as in a sorted table, would not be asked about again.
            previous.contains(&least.midpoint(greatest)).then_some(())?;
            self.answers = Some(self.learn(least, greatest, &schema)?);
        }
        let (Answers { first, passes }, keys) = (self.answers.as_ref()?, keys.values());
        let passes = |row: usize| passes.value(keys[row].abs_diff(*first) as usize);
        Some(BooleanBuffer::collect_bool(keys.len(), passes).into())
    }

    /// Asks about a range a little wider than the batch's, once the rows so far have cost as much.
    fn learn(&mut self, least: i64, greatest: i64, schema: &Arc<Schema>) -> Option<Answers> {
        let span = greatest.abs_diff(least);
        if span > MAX_SPAN.min(self.rows_asked) {
            return None;
        }
        self.rows_asked = 0;
        let margin = (span / 16).cast_signed();
        let (first, last) = (least.checked_sub(margin)?, greatest.checked_add(margin)?);
        let mut passes = BooleanBufferBuilder::new(span as usize);
        for start in (first..=last).step_by(CHUNK) {
            let end = last.min(start.saturating_add(CHUNK as i64 - 1));
            passes.append_buffer(&self.ask((start..=end).collect(), schema)?);
        }
        Some(Answers { first, passes: passes.finish() })
    }

    fn by_runs(&self, keys: &[i64], schema: &Arc<Schema>) -> Option<BooleanArray> {
        let (mut distinct, mut count) = (vec![keys[0]; keys.len()], 0);
        // Free of branches, since runs end at random.
        let mut place = |row: usize| {
            count += usize::from(keys[row] != keys[row.saturating_sub(1)]);
            distinct[count] = keys[row];
            count as u32
        };
        let places: Vec<u32> = (0..keys.len()).map(&mut place).collect();
        distinct.truncate(count + 1);
        let passes = self.ask(distinct, schema)?;
        Some(
            BooleanBuffer::collect_bool(keys.len(), |row| passes.value(places[row] as usize))
                .into(),
        )
    }

    fn ask(&self, keys: Vec<i64>, schema: &Arc<Schema>) -> Option<BooleanBuffer> {
        let keys: ArrayRef = cast(&Int64Array::from(keys), schema.field(0).data_type()).ok()?;
        let batch = RecordBatch::try_new(Arc::clone(schema), vec![keys]).ok()?;
        let answers = self.filter.evaluate(&batch).ok()?.into_array(batch.num_rows()).ok()?;
        let answers = answers.as_boolean_opt()?;
        Some(
            answers
                .nulls()
                .map_or(answers.values().clone(), |valid| answers.values() & valid.inner()),
        )
    }
}

impl Answers {
    fn covers(&self, least: i64, greatest: i64) -> bool {
        least >= self.first && greatest.abs_diff(self.first) < self.passes.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::Int32Array;
    use datafusion::common::DFSchema;
    use datafusion::prelude::{SessionContext, col, lit};

    use super::*;

    #[test]
    fn it_answers_as_the_filter_does() {
        let scattered = |start: i32| (0..500).map(|n| start + n * 37 % 100).collect::<Vec<_>>();
        let in_runs = (0..500).map(|n| n / 3 * 1_000_003).collect();
        let batches =
            [scattered(0), scattered(2), in_runs, scattered(-70), scattered(i32::MAX - 99)];
        let batches = batches.map(|keys| {
            let keys: ArrayRef = Arc::new(Int32Array::from(keys));
            RecordBatch::try_from_iter_with_nullable([("a", keys.clone(), true), ("k", keys, true)])
                .unwrap()
        });
        let schema = DFSchema::try_from(batches[0].schema()).unwrap();
        let filter = (col("k") % lit(7)).eq(lit(3));
        let filter = SessionContext::new().create_physical_expr(filter, &schema).unwrap();
        let mut memo = Memo::new(&filter).unwrap();
        for batch in &batches {
            let expected = filter.evaluate(batch).unwrap().into_array(500).unwrap();
            // A range is learnt when it comes again.
            let answer = memo.test(batch).or_else(|| memo.test(batch));
            assert_eq!(&answer.unwrap(), expected.as_boolean());
        }
    }
}
