//! A line on standard error while a long statement runs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressFinish};
use lakeway::datafusion::common::runtime::SpawnedTask;
use lakeway::datafusion::config::ConfigOptions;
use lakeway::datafusion::error::Result;
use lakeway::datafusion::physical_optimizer::PhysicalOptimizerRule;
use lakeway::datafusion::physical_plan::ExecutionPlan;
use parking_lot::Mutex;

const QUIET_FOR: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(200);

/// Remembers the latest physical plan. A write runs inside `lake_sql`, so an optimizer rule is the
/// only place from which to see its plan.
#[derive(Debug, Default)]
pub(crate) struct PlanWatcher(Mutex<Option<Arc<dyn ExecutionPlan>>>);

impl PhysicalOptimizerRule for PlanWatcher {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        *self.0.lock() = Some(Arc::clone(&plan));
        Ok(plan)
    }

    fn name(&self) -> &str {
        "progress"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Shows the time taken and the rows read, until it is dropped.
pub(crate) struct Progress {
    bar: ProgressBar,
    watcher: Arc<PlanWatcher>,
    _ticker: SpawnedTask<()>,
}

impl Progress {
    pub(crate) fn start(watcher: &Arc<PlanWatcher>) -> Self {
        let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        let ticker = SpawnedTask::spawn(tick(bar.clone(), Arc::clone(watcher)));
        Self { bar, watcher: Arc::clone(watcher), _ticker: ticker }
    }

    /// Takes the line away for good, before results are printed in its place.
    pub(crate) fn clear(&self) {
        if !self.bar.is_finished() {
            self.bar.finish_and_clear();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
        self.watcher.0.lock().take();
    }
}

async fn tick(bar: ProgressBar, watcher: Arc<PlanWatcher>) {
    let started = Instant::now();
    tokio::time::sleep(QUIET_FOR).await;
    while !bar.is_finished() {
        let rows = watcher.0.lock().as_deref().map_or(0, rows_read);
        bar.set_message(format!(
            "{} s, {} rows read",
            started.elapsed().as_secs(),
            HumanCount(rows)
        ));
        bar.tick();
        tokio::time::sleep(REFRESH).await;
    }
}

fn rows_read(plan: &dyn ExecutionPlan) -> u64 {
    match plan.children().as_slice() {
        [] => plan.metrics().and_then(|metrics| metrics.output_rows()).unwrap_or(0) as u64,
        children => children.iter().map(|child| rows_read(child.as_ref())).sum(),
    }
}
