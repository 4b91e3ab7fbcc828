//! One stream as a series of streams, cut where a key has kept rising.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{cast, max, min};
use datafusion::arrow::datatypes::{DataType, Int64Type, SchemaRef};
use datafusion::common::cast::as_primitive_array;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{StreamExt, stream};
use parking_lot::Mutex;

/// A stretch ends once the key has risen through this many rows.
const STRETCH_ROWS: usize = 1 << 16;

/// Each execution gives the next stretch.
pub(super) struct Stretches {
    schema: SchemaRef,
    cutter: Arc<Mutex<Cutter>>,
}

struct Cutter {
    /// `None` after its end.
    input: Option<SendableRecordBatchStream>,
    /// The key's place in a batch, while cuts are wanted.
    key: Option<usize>,
    latest_key: i64,
    rising_rows: usize,
    rows: usize,
}

impl Stretches {
    pub(super) fn new(input: SendableRecordBatchStream, key: usize) -> Self {
        let schema = input.schema();
        let (input, key) = (Some(input), Some(key));
        let cutter = Cutter { input, key, latest_key: i64::MIN, rising_rows: 0, rows: 0 };
        Self { schema, cutter: Arc::new(Mutex::new(cutter)) }
    }

    pub(super) fn has_more(&self) -> bool {
        self.cutter.lock().input.is_some()
    }

    /// How many rows were given since this was last asked.
    pub(super) fn take_row_count(&self) -> usize {
        mem::take(&mut self.cutter.lock().rows)
    }

    /// Makes the next stretch the last.
    pub(super) fn stop_cutting(&self) {
        self.cutter.lock().key = None;
    }
}

impl fmt::Debug for Stretches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stretches").finish_non_exhaustive()
    }
}

impl PartitionStream for Stretches {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        self.cutter.lock().rising_rows = 0;
        let cutter = Arc::clone(&self.cutter);
        let batches = stream::poll_fn(move |task| cutter.lock().poll(task));
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}

impl Cutter {
    fn poll(&mut self, task: &mut Context<'_>) -> Poll<Option<Result<RecordBatch>>> {
        let Some(input) = self.input.as_mut().filter(|_| self.rising_rows < STRETCH_ROWS) else {
            return Poll::Ready(None);
        };
        let next = ready!(input.poll_next_unpin(task));
        match &next {
            Some(Ok(batch)) => self.watch(batch),
            _ => self.input = None,
        }
        Poll::Ready(next)
    }

    fn watch(&mut self, batch: &RecordBatch) {
        self.rows += batch.num_rows();
        let Some(keys) = self.key.and_then(|key| bounds(batch, key)) else { return };
        // Under a key that stands still, the groups of the other keys come again.
        let rises = *keys.start() >= self.latest_key && *keys.end() > self.latest_key;
        self.rising_rows = if rises { self.rising_rows + batch.num_rows() } else { 0 };
        self.latest_key = *keys.end();
    }
}

fn bounds(batch: &RecordBatch, column: usize) -> Option<RangeInclusive<i64>> {
    let keys = cast(batch.column(column), &DataType::Int64).ok()?;
    let keys = as_primitive_array::<Int64Type>(&keys).ok()?;
    Some(min(keys)?..=max(keys)?)
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{ArrayRef, Int32Array};

    use super::*;

    /// The rows in each stretch of 20 batches.
    async fn lengths(key: fn(i32) -> i32) -> Vec<usize> {
        let batch = |number: i32| {
            let keys = (number * 8192..).take(8192).map(key);
            let keys: ArrayRef = Arc::new(Int32Array::from_iter_values(keys));
            RecordBatch::try_from_iter([("key", keys)]).unwrap()
        };
        let batches: Vec<_> = (0..20).map(batch).map(Ok).collect();
        let input = RecordBatchStreamAdapter::new(batch(0).schema(), stream::iter(batches));
        let (stretches, mut lengths) = (Stretches::new(Box::pin(input), 0), Vec::new());
        while stretches.has_more() {
            stretches.execute(Arc::default()).count().await;
            lengths.push(stretches.take_row_count());
        }
        lengths
    }

    #[tokio::test]
    async fn only_a_rising_key_is_cut() {
        assert_eq!(lengths(|row| row / 3).await, [65536, 65536, 32768]);
        assert_eq!(lengths(|row| row * 31 % 5000).await, [163_840]);
        assert_eq!(lengths(|row| row / 50_000).await, [163_840]);
    }
}
