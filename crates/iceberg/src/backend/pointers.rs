//! The catalogs that keep only a pointer to each metadata file, which Lakeway reads and writes.

use std::sync::Arc;

use async_trait::async_trait;
use iceberg::TableUpdate;
use lakeway_core::{Result, ResultExt, TableName};
use lakeway_storage::{Storage, Uncommitted};

use super::{Backend, Directory, Kind};
use crate::definition::Definition;
use crate::state::TableState;
use crate::view::{NextView, ViewState};

#[async_trait]
pub(crate) trait Pointers: Directory {
    fn storage(&self) -> &Arc<Storage>;

    async fn metadata_file(&self, kind: Kind, name: &TableName) -> Result<String>;

    /// Where a new table or view goes by default, if its name is free.
    async fn free_location(&self, name: &TableName) -> Result<String>;

    /// Points `name` at `next`, if it still points at `base`. Its errors are as those of
    /// [`Backend::commit`].
    async fn swap(&self, name: &TableName, base: &TableState, next: &TableState) -> Result<()>;

    async fn make_room_for_views(&self) -> Result<()> {
        Ok(())
    }

    /// Like [`swap`](Self::swap).
    async fn swap_view(
        &self,
        name: &TableName,
        base: Option<&ViewState>,
        next: &ViewState,
    ) -> Result<()>;
}

#[async_trait]
impl<T: Pointers> Backend for T {
    async fn load(&self, name: &TableName) -> Result<TableState> {
        let file = self.metadata_file(Kind::Table, name).await?;
        TableState::read(self.storage(), &file).await.context(|| format!("table `{name}`"))
    }

    async fn stage(&self, name: &TableName, definition: Definition) -> Result<TableState> {
        definition.stage(&self.free_location(name).await?, self.storage())
    }

    async fn commit(
        &self,
        name: &TableName,
        base: &TableState,
        updates: Vec<TableUpdate>,
    ) -> Result<TableState> {
        let written = Uncommitted::new(Arc::clone(&base.storage));
        let next = base.write_next(updates, &written).await?;
        written.settle(self.swap(name, base, &next)).await?;
        Ok(next)
    }

    async fn register(&self, name: &TableName, metadata_file: &str) -> Result<TableState> {
        self.free_location(name).await?;
        let state = TableState::read(self.storage(), metadata_file).await?;
        self.swap(name, &TableState { metadata_file: None, ..state.clone() }, &state).await?;
        Ok(state)
    }

    async fn load_view(&self, name: &TableName) -> Result<ViewState> {
        ViewState::read(self.storage(), name, self.metadata_file(Kind::View, name).await?).await
    }

    async fn stage_view(&self, name: &TableName) -> Result<String> {
        self.make_room_for_views().await.context(|| format!("view `{name}`"))?;
        self.free_location(name).await
    }

    async fn commit_view(
        &self,
        name: &TableName,
        base: Option<&ViewState>,
        next: NextView,
    ) -> Result<()> {
        let written = Uncommitted::new(Arc::clone(self.storage()));
        let next = ViewState::write(self.storage(), base, next.metadata, &written).await?;
        written.settle(self.swap_view(name, base, &next)).await
    }
}
