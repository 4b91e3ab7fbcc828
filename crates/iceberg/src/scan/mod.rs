//! Planning a scan: from a snapshot and filters to the files that can hold matching rows.

mod files;
mod metrics;
mod partitions;
mod prune;
mod statistics;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::logical_expr::Expr;
use iceberg::spec::{ManifestContentType, ManifestFile, SchemaRef as IcebergSchema, Snapshot};
use lakeway_core::Result;

pub(crate) use self::files::{add_column, bare_session, read_files};
pub(crate) use self::prune::{Condition, Pruner};
use crate::deletes::DeleteIndex;
use crate::manifest::{Detail, LiveFile, OpenManifest, concurrently, manifest_list};
use crate::schema::{Ids, arrow_schema};
use crate::state::TableState;

/// A table's rows as of one snapshot, under one schema.
#[derive(Debug, Clone)]
pub(crate) struct TableScan {
    pub(crate) name: String,
    pub(crate) state: TableState,
    pub(crate) snapshot_id: Option<i64>,
    pub(crate) schema: IcebergSchema,
    pub(crate) arrow_schema: SchemaRef,
}

/// What is left of a snapshot after pruning.
#[derive(Debug)]
pub(crate) struct Selection {
    /// Those of one manifest are together.
    pub(crate) files: Vec<LiveFile>,
    pub(crate) deletes: Arc<DeleteIndex>,
    counts: Vec<(&'static str, usize)>,
}

impl TableScan {
    /// The head of `branch`, under the current schema.
    pub(crate) fn of_branch(name: String, state: TableState, branch: &str) -> Result<Self> {
        let schema = Arc::clone(state.metadata.current_schema());
        let snapshot_id = state.head(branch).map(Snapshot::snapshot_id);
        Self::new(name, state, snapshot_id, schema)
    }

    pub(crate) fn new(
        name: String,
        state: TableState,
        snapshot_id: Option<i64>,
        schema: IcebergSchema,
    ) -> Result<Self> {
        let arrow_schema = Arc::new(arrow_schema(&schema, Ids::Omit)?);
        Ok(Self { name, state, snapshot_id, schema, arrow_schema })
    }

    pub(crate) fn snapshot(&self) -> Option<&Snapshot> {
        self.state.snapshot(self.snapshot_id?)
    }

    pub(crate) fn pruner(&self, session: &dyn Session, filters: &[Expr]) -> Result<Pruner> {
        Pruner::new(session, &self.schema, &self.arrow_schema, filters)
    }

    /// The conjunction of `filters`, which holds everywhere if there are none.
    pub(crate) fn condition(&self, session: &dyn Session, filters: &[Expr]) -> Result<Condition> {
        let failures = filters.iter().flat_map(prune::failures);
        Ok(Condition {
            may_hold: self.pruner(session, filters)?,
            may_fail: failures
                .map(|failure| self.pruner(session, &[failure]))
                .collect::<Result<_>>()?,
        })
    }

    pub(crate) async fn select(&self, pruner: &Pruner) -> Result<Selection> {
        let list = manifest_list(&self.state, self.snapshot()).await?;
        let kept = pruner.manifests(&self.state, &list)?;
        let reads = kept.iter().map(|listed| self.select_from(listed, pruner)).collect();
        let (files, deletes): (Vec<_>, Vec<_>) = (concurrently(reads).await?.into_iter().flatten())
            .partition(|file| file.manifest.listed.content == ManifestContentType::Data);

        let data = list.iter().filter(|listed| listed.content == ManifestContentType::Data);
        let listed_files: u32 =
            data.flat_map(|m| [m.added_files_count, m.existing_files_count]).flatten().sum();
        let counts = vec![
            ("manifests_read", kept.len()),
            ("manifests_skipped", list.len() - kept.len()),
            ("files_planned", files.len()),
            ("files_pruned", (listed_files as usize).saturating_sub(files.len())),
            ("delete_files_planned", deletes.len()),
        ];
        let deletes = Arc::new(DeleteIndex::new(&self.state, &self.schema, deletes)?);
        Ok(Selection { files, deletes, counts })
    }

    async fn select_from(&self, listed: &ManifestFile, pruner: &Pruner) -> Result<Vec<LiveFile>> {
        let manifest = OpenManifest::open(&self.state, listed, Detail::Scan).await?;
        Ok(pruner
            .files(&self.state, &manifest)?
            .into_iter()
            .map(|row| manifest.file(row))
            .collect())
    }
}
