//! Creating, replacing and purging a table.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::execution::SessionState;
use lakeway_core::{Error, Procedure, Result, ResultExt, Rows, TableChange, TableSpec, io};

use crate::commit::Committer;
use crate::definition::Definition;
use crate::{purge, write};

impl Committer {
    pub(crate) async fn create(self, spec: TableSpec, rows: Option<Rows>) -> Result<u64> {
        let table = format!("table `{}`", self.name);
        let staged =
            self.backend.stage(&self.name, Definition::new(spec).context(|| &table)?).await?;
        let Some(Rows { plan, context }) = rows else {
            let create = async move { self.backend.commit(&self.name, &staged, vec![]).await };
            return io::run_to_end(create).await.map(|_| 0).context(|| table);
        };
        Arc::new(write::append(&self, &staged).context(|| table)?).run(plan, context).await
    }

    pub(crate) async fn replace(self, _: TableSpec, _: Option<Rows>) -> Result<u64> {
        Err(Error::unsupported("a table cannot be replaced"))
    }

    pub(crate) async fn alter(self, _: Vec<TableChange>) -> Result<()> {
        Err(Error::unsupported("a table cannot be altered"))
    }

    pub(crate) async fn call(self, _: Procedure, _: &SessionState) -> Result<RecordBatch> {
        Err(Error::unsupported("there are no procedures"))
    }

    pub(crate) async fn purge(self) -> Result<()> {
        let name = &self.name;
        let state = self.backend.load(name).await?;
        let files = purge::owned_files(&state).await.context(|| format!("table `{name}`"))?;
        self.backend.drop_table(name).await?;
        state.storage.delete(files).await.context(|| format!("table `{name}` is dropped, but"))
    }
}
