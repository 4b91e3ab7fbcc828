//! A write whose files the executors make.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use futures::TryStreamExt;
use lakeway_core::{Error, Result};
use lakeway_formats::{RemoteWriter, Write, WrittenFile};
use lakeway_storage::Uncommitted;

use super::exec::ClusterExec;
use super::job;
use crate::plan::Plan;
use crate::recipe::{can_write, written_files};

#[derive(Debug)]
pub(super) struct ClusterWriter;

#[async_trait]
impl RemoteWriter for ClusterWriter {
    fn takes(&self, write: &Write, input: &dyn ExecutionPlan) -> bool {
        input.is::<ClusterExec>() && can_write(write)
    }

    /// A task's files are its result, and Ballista keeps the result of one attempt. So those of an
    /// attempt that failed, or whose executor was lost, are never committed.
    async fn write_all(
        &self,
        write: &Write,
        uncommitted: &Uncommitted,
        input: Plan,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<WrittenFile>> {
        let exec = input.downcast_ref().ok_or_else(|| Error::failed("the rows are local"))?;
        let mut lists = job::run(exec, context, Some(write)).await?;
        let mut files = Vec::new();
        while let Some(batch) = lists.try_next().await? {
            for file in written_files(&batch)? {
                uncommitted.add(file.location.clone());
                files.push(file);
            }
        }
        files.iter().try_for_each(check_is_shared).map(|()| files)
    }
}

/// An executor would take a local path for one on its own disk.
fn check_is_shared(file: &WrittenFile) -> Result<()> {
    match file.location.local_path() {
        Some(path) if !path.exists() => Err(Error::invalid(format!(
            "an executor wrote {} to a disk that this machine does not share",
            file.location
        ))),
        _ => Ok(()),
    }
}
