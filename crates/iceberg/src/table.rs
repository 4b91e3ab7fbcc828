//! An Iceberg table as DataFusion's `TableProvider`.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType, lit};
use datafusion::physical_plan::ExecutionPlan;
use iceberg::spec::{MAIN_BRANCH, Snapshot};
use lakeway_core::{
    AsOf, EditKind, Error, Overwrite, PartitionValues, Properties, Result, ResultExt, RowEdit,
    Table, io,
};
use lakeway_storage::{Location, Storage};

use crate::commit::{Committer, Target};
use crate::edit::Edit;
use crate::error::corrupt;
use crate::inspect::MetadataTable;
use crate::scan::TableScan;
use crate::state::TableState;
use crate::values::default_value;

/// A table as of one metadata file, which needs no catalog and cannot be written to. `properties`
/// are those of its storage.
pub async fn open_metadata_file(location: &str, properties: &Properties) -> Result<Arc<dyn Table>> {
    properties.check_keys(lakeway_storage::PROPERTY_KEYS)?;
    let location = Location::parse_or_relative(location)?.to_string();
    let state = TableState::read(&Storage::new(properties)?, &location).await?;
    Ok(Arc::new(IcebergTable::new(state.metadata.location().to_owned(), state, None)?))
}

/// A table as it was when it was loaded.
#[derive(Debug)]
pub(crate) struct IcebergTable {
    rows: TableScan,
    /// What an `INSERT` puts in the columns that it does not name.
    defaults: HashMap<String, Expr>,
    /// `None` for a tag, an earlier snapshot, or a table with no catalog.
    target: Option<Target>,
}

impl IcebergTable {
    pub(crate) fn new(
        name: String,
        state: TableState,
        committer: Option<Committer>,
    ) -> Result<Self> {
        Self::of_branch(&name, state, committer, MAIN_BRANCH).context(|| format!("table `{name}`"))
    }

    fn of_branch(
        name: &str,
        state: TableState,
        committer: Option<Committer>,
        branch: &str,
    ) -> Result<Self> {
        let mut defaults = HashMap::new();
        for field in state.metadata.current_schema().as_struct().fields() {
            let default = default_value(field, field.write_default.as_ref())?;
            defaults.extend(default.map(|value| (field.name.clone(), lit(value))));
        }
        let target = committer.map(|committer| Target {
            committer,
            state: state.clone(),
            branch: branch.into(),
        });
        Ok(Self { rows: TableScan::of_branch(name.to_owned(), state, branch)?, defaults, target })
    }

    /// As in Spark, a branch has the table's columns, and any other snapshot those of its time.
    fn at_ref(&self, name: &str) -> Result<Arc<dyn Table>> {
        let state = &self.rows.state;
        match state.refs.get(name) {
            Some(tag) if !tag.is_branch() => self.at_snapshot(tag.snapshot_id),
            None if name != MAIN_BRANCH => {
                Err(Error::invalid(format!("it has no branch or tag `{name}`")))
            }
            _ => {
                let committer = self.target.as_ref().map(|target| target.committer.clone());
                Ok(Arc::new(Self::of_branch(&self.rows.name, state.clone(), committer, name)?))
            }
        }
    }

    fn at_snapshot(&self, id: i64) -> Result<Arc<dyn Table>> {
        let state = &self.rows.state;
        let snapshot =
            state.snapshot(id).ok_or_else(|| Error::invalid(format!("it has no snapshot {id}")))?;
        let schema = Snapshot::schema(snapshot, &state.metadata).map_err(corrupt)?;
        let rows = TableScan::new(self.rows.name.clone(), state.clone(), Some(id), schema)?;
        Ok(Arc::new(Self { rows, defaults: HashMap::new(), target: None }))
    }

    fn at_time(&self, millis: i64) -> Result<Arc<dyn Table>> {
        let mut log = self.rows.state.metadata.history().iter();
        let entry = log.rfind(|entry| entry.timestamp_ms <= millis).ok_or_else(|| {
            let time = chrono::DateTime::from_timestamp_millis(millis).unwrap_or_default();
            Error::invalid(format!("it has no snapshot from {time} or before"))
        })?;
        self.at_snapshot(entry.snapshot_id)
    }

    fn target(&self) -> Result<&Target> {
        let read_only =
            || Error::unsupported("only a branch of a table in a catalog can be written to");
        self.target.as_ref().ok_or_else(read_only)
    }

    fn context(&self) -> String {
        format!("table `{}`", self.rows.name)
    }
}

#[async_trait]
impl TableProvider for IcebergTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.rows.arrow_schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn get_column_default(&self, column: &str) -> Option<&Expr> {
        self.defaults.get(column)
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let plan = async {
            let selection = self.rows.select(&self.rows.pruner(session, filters)?).await?;
            let mut scan = self
                .rows
                .scan_of(selection.files.iter().map(|file| (file, None)), &selection.deletes)?;
            self.rows.describe(&mut scan, &selection, projection)?;
            let all = || (0..self.rows.arrow_schema.fields().len()).collect();
            scan.plan(session, Some(&projection.map_or_else(all, <[_]>::to_vec)), limit)
        };
        Ok(plan.await.context(|| self.context())?)
    }

    async fn insert_into(
        &self,
        _session: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let write = self.target().and_then(|target| match operation {
            InsertOp::Append => target.append(),
            InsertOp::Overwrite => target.overwrite(&Overwrite::default()),
            InsertOp::Replace => {
                Err(Error::unsupported("REPLACE INTO is not supported; use MERGE"))
            }
        });
        Ok(write.context(|| self.context())?.into_plan(input))
    }
}

#[async_trait]
impl Table for IcebergTable {
    async fn as_of(&self, when: &AsOf) -> Result<Arc<dyn Table>> {
        let state = &self.rows.state;
        let table = match when {
            AsOf::Timestamp(millis) => self.at_time(*millis),
            AsOf::Version(version) => match version.parse() {
                Ok(id) if state.snapshot(id).is_some() || !state.refs.contains_key(version) => {
                    self.at_snapshot(id)
                }
                _ => self.at_ref(version),
            },
        };
        table.context(|| self.context())
    }

    async fn part(&self, name: &str) -> Result<Arc<dyn Table>> {
        let number = |prefix| name.strip_prefix(prefix)?.parse().ok();
        let table = if let Some(name) = name.strip_prefix("branch_").or(name.strip_prefix("tag_")) {
            self.at_ref(name)
        } else if let Some(id) = number("snapshot_id_") {
            self.at_snapshot(id)
        } else if let Some(millis) = number("at_timestamp_") {
            self.at_time(millis)
        } else {
            MetadataTable::new(&self.rows, name).map(|table| Arc::new(table) as _)
        };
        table.context(|| self.context())
    }

    async fn overwrite(
        &self,
        rows: Arc<dyn ExecutionPlan>,
        scope: Overwrite,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let write = self.target().and_then(|target| target.overwrite(&scope));
        Ok(write.context(|| self.context())?.into_plan(rows))
    }

    async fn truncate(&self, partition: &PartitionValues) -> Result<()> {
        let (target, partition) =
            (self.target().context(|| self.context())?.clone(), partition.clone());
        io::run_to_end(async move { target.truncate(&partition).await })
            .await
            .context(|| self.context())
    }

    fn edit(&self, kind: EditKind) -> Result<Arc<dyn RowEdit>> {
        let edit =
            self.target().and_then(|target| Edit::new(target.clone(), self.rows.clone(), kind));
        Ok(Arc::new(edit.context(|| self.context())?))
    }
}
