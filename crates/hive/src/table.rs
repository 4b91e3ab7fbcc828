//! A Hive table as DataFusion's `TableProvider`.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use backon::Retryable;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result as DataFusionResult;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use lakeway_core::{Error, Overwrite, PartitionValues, Result, ResultExt, SourceFile, Table};
use lakeway_formats::{FileFormat, ScanFile};
use lakeway_metastore::{Partition, StorageDescriptor};
use lakeway_storage::Location;

use crate::catalog::Backend;
use crate::definition::Definition;
use crate::selection::{Selection, registered};
use crate::{scan, write};

/// The definition is the one that was loaded; partitions and files are listed by each scan.
#[derive(Debug, Clone)]
pub(crate) struct HiveTable {
    pub(crate) backend: Backend,
    pub(crate) definition: Arc<Definition>,
}

impl HiveTable {
    pub(crate) fn label(&self) -> String {
        format!("table `{}`", self.definition.name)
    }

    /// The data files of the partitions that `filters`, which call no function, leave.
    pub(crate) async fn files(&self, filters: &[Expr]) -> Result<Vec<ScanFile>> {
        let session = SessionStateBuilder::new().build();
        Ok(write::committed_files(self, || scan::files::select(self, &session, filters))
            .await?
            .files)
    }

    /// Those of the named partitions that exist, by name.
    pub(crate) async fn partitions(
        &self,
        names: impl IntoIterator<Item = String>,
    ) -> Result<HashMap<String, Partition>> {
        let mut names: Vec<String> = names.into_iter().filter(|name| !name.is_empty()).collect();
        names.sort_unstable();
        let found = self.backend.metastore.get_partitions(&self.definition.name, &names).await?;
        let named = found.into_iter().map(|p| (self.definition.partition_name(&p.values), p));
        // The metastore's database may compare names without case.
        Ok(named.filter(|(name, _)| names.binary_search(name).is_ok()).collect())
    }

    /// Where the partition of this name goes by default; the table's own folder for no name.
    pub(crate) fn usual_folder(&self, partition: &str) -> Result<Location> {
        let root = &self.definition.location;
        if partition.is_empty() { Ok(root.clone()) } else { root.join(partition) }
    }

    /// Spark names folders in the case of their columns, and Hive in lower case.
    pub(crate) fn is_usual_folder(&self, partition: &str, folder: &Location) -> bool {
        let parts = |path: &str| -> Option<Vec<(String, String)>> {
            let pairs = path.split('/').map(|part| part.split_once('='));
            pairs.map(|pair| pair.map(|(key, value)| (key.to_lowercase(), value.into()))).collect()
        };
        let found = folder.relative_to(&self.definition.location).and_then(|path| parts(&path));
        found.is_some() && found == parts(partition)
    }

    pub(crate) fn new_partition(&self, values: Vec<String>, folder: &Location) -> Partition {
        let mut storage = self.definition.record.storage.clone();
        storage.serde.parameters.remove("path");
        let storage = StorageDescriptor { location: Some(folder.to_string()), ..storage };
        Partition { values, storage, ..Partition::default() }
    }

    /// Adding is harmless to repeat. It fails as a whole when its reply is lost, and when another
    /// engine adds one of the partitions at the same moment.
    pub(crate) async fn add_partitions(&self, partitions: Vec<Partition>) -> Result<()> {
        if partitions.is_empty() {
            return Ok(());
        }
        let add =
            || self.backend.metastore.add_partitions(&self.definition.name, partitions.clone());
        add.retry(write::RETRIES).when(write::may_pass).await
    }

    fn source_file(&self, file: ScanFile) -> Result<SourceFile> {
        let format = match file.format {
            FileFormat::Parquet => Some("parquet"),
            FileFormat::Orc => Some("orc"),
            other => (other == FileFormat::Avro).then_some("avro"),
        };
        let location = file.file.location.to_string();
        let format = format.ok_or_else(|| {
            Error::unsupported(format!("{location} is not a Parquet, ORC or Avro file"))
        })?;
        let columns = &self.definition.columns;
        let keys = file.constants.into_iter().filter(|(at, _)| *at >= columns.stored_count);
        let partition = keys.map(|(at, value)| (columns.all[at].spec.name.clone(), value));
        Ok(SourceFile { location, size: file.file.size, format, partition: partition.collect() })
    }
}

#[async_trait]
impl TableProvider for HiveTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.definition.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        let keys = &self.definition.key_schema;
        Ok(filters.iter().map(|filter| scan::pushdown(keys, filter)).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        Ok(scan::plan(self, session, projection, filters, limit).await.context(|| self.label())?)
    }

    async fn insert_into(
        &self,
        _session: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let write = match operation {
            InsertOp::Append => write::insert(self.clone(), None),
            InsertOp::Overwrite => write::insert(self.clone(), Some(&Overwrite::default())),
            InsertOp::Replace => {
                Err(Error::unsupported("REPLACE INTO needs a key, and it has none"))
            }
        };
        Ok(write.context(|| self.label())?.into_plan(input))
    }
}

#[async_trait]
impl Table for HiveTable {
    async fn overwrite(
        &self,
        rows: Arc<dyn ExecutionPlan>,
        scope: Overwrite,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(write::insert(self.clone(), Some(&scope)).context(|| self.label())?.into_plan(rows))
    }

    async fn truncate(&self, partition: &PartitionValues) -> Result<()> {
        write::truncate(self, partition).await.context(|| self.label())
    }

    /// With the columns in their own case, as Spark shows them.
    async fn partition_names(&self, partition: &PartitionValues) -> Result<Vec<String>> {
        let selection = Selection::new(&self.definition, partition).context(|| self.label())?;
        let all = registered(self).await.context(|| self.label())?;
        let shown = |name: String| {
            let parts = name.split('/').zip(self.definition.columns.keys()).map(|(part, key)| {
                match part.split_once('=') {
                    Some((name, value)) if name == key.spec.name.to_lowercase() => {
                        format!("{}={value}", key.spec.name)
                    }
                    _ => part.to_owned(),
                }
            });
            parts.collect::<Vec<_>>().join("/")
        };
        Ok(all
            .into_iter()
            .filter(|p| selection.matches(&p.values))
            .map(|p| shown(p.name))
            .collect())
    }

    async fn data_files(&self) -> Result<Vec<SourceFile>> {
        let files = self.files(&[]).await.context(|| self.label())?.into_iter();
        files.map(|file| self.source_file(file).context(|| self.label())).collect()
    }
}
