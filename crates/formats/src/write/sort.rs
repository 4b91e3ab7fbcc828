//! A write's sort, which spills to disk early, since a session's memory is unlimited by default.

use std::fmt;
use std::sync::Arc;

use datafusion::common::{Result, resources_err};
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;

use super::plan_of_streams;

/// What one task's sort may reserve. It reserves twice the size of its rows.
const MAX_SORT_BYTES: usize = 256 << 20;

/// The rows of all `inputs`, which are sorted in parallel. There must be at least one.
pub(super) fn sorted(
    inputs: Vec<SendableRecordBatchStream>,
    order: &LexOrdering,
    context: &Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let rows = plan_of_streams(inputs[0].schema(), inputs)?;
    let runs = SortExec::new(order.clone(), rows).with_preserve_partitioning(true);
    SortPreservingMergeExec::new(order.clone(), Arc::new(runs)).execute(0, spilling_early(context)?)
}

/// `context`, with a limit on each consumer of memory that can spill.
fn spilling_early(context: &Arc<TaskContext>) -> Result<Arc<TaskContext>> {
    let runtime = context.runtime_env();
    if !runtime.disk_manager.tmp_files_enabled() {
        return Ok(Arc::clone(context));
    }
    let pool = Arc::new(Capped(Arc::clone(context.memory_pool())));
    let runtime = RuntimeEnvBuilder::from_runtime_env(&runtime).with_memory_pool(pool);
    let capped = TaskContext::default().with_session_config(context.session_config().clone());
    Ok(Arc::new(capped.with_runtime(runtime.build_arc()?)))
}

#[derive(Debug)]
struct Capped(Arc<dyn MemoryPool>);

impl fmt::Display for Capped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl MemoryPool for Capped {
    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        // One batch always fits, however wide its rows.
        let held = reservation.size();
        if reservation.consumer().can_spill() && held > MAX_SORT_BYTES.max(additional) {
            return resources_err!("a write's sort holds {held} bytes");
        }
        self.0.try_grow(reservation, additional)
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.0.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.0.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.0.grow(reservation, additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.0.shrink(reservation, shrink);
    }

    fn reserved(&self) -> usize {
        self.0.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.0.memory_limit()
    }
}
