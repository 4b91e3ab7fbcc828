//! Rows that are already on their way, as the input of a plan.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{EmptyRecordBatchStream, ExecutionPlan};
use parking_lot::Mutex;

/// A plan with a partition for each stream. It has rows only the first time that it runs.
pub fn plan_of_streams(
    schema: SchemaRef,
    streams: Vec<SendableRecordBatchStream>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let once = |rows| Arc::new(Once(Arc::clone(&schema), Mutex::new(Some(rows)))) as _;
    let partitions = streams.into_iter().map(once).collect();
    Ok(Arc::new(StreamingTableExec::try_new(schema, partitions, None, [], false, None)?))
}

struct Once(SchemaRef, Mutex<Option<SendableRecordBatchStream>>);

impl fmt::Debug for Once {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Once")
    }
}

impl PartitionStream for Once {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let spent = || Box::pin(EmptyRecordBatchStream::new(Arc::clone(&self.0))) as _;
        self.1.lock().take().unwrap_or_else(spent)
    }
}
