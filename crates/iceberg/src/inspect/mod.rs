//! The metadata tables, with Spark's columns.

mod files;
mod history;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::json::ReaderBuilder;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use lakeway_core::types::parse_type;
use lakeway_core::{Error, Result, ResultExt, Table};
use serde_json::Value;

use crate::scan::TableScan;

#[derive(Debug, Clone, Copy)]
enum Kind {
    Snapshots,
    History,
    Refs,
    MetadataLog,
    Manifests,
    Files { data: bool, deletes: bool },
    Partitions,
}

const KINDS: [(&str, Kind, &str); 9] = [
    ("snapshots", Kind::Snapshots, history::SNAPSHOTS),
    ("history", Kind::History, history::HISTORY),
    ("refs", Kind::Refs, history::REFS),
    ("metadata_log_entries", Kind::MetadataLog, history::METADATA_LOG),
    ("manifests", Kind::Manifests, files::MANIFESTS),
    ("files", Kind::Files { data: true, deletes: true }, files::FILES),
    ("data_files", Kind::Files { data: true, deletes: false }, files::FILES),
    ("delete_files", Kind::Files { data: false, deletes: true }, files::FILES),
    ("partitions", Kind::Partitions, files::PARTITIONS),
];

/// The column whose type depends on the table. An unpartitioned table has none.
const PARTITION: &str = "partition";

#[derive(Debug)]
pub(crate) struct MetadataTable {
    table: TableScan,
    kind: Kind,
    /// Every column that [`KINDS`] gives it, with `partition` as a placeholder.
    declared: SchemaRef,
    schema: SchemaRef,
}

impl MetadataTable {
    pub(crate) fn new(table: &TableScan, name: &str) -> Result<Self> {
        let (_, kind, columns) =
            KINDS.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name)).ok_or_else(|| {
                let known = KINDS.map(|(name, ..)| name).join(", ");
                Error::not_found(format!("it has no metadata table `{name}`; it has {known}"))
            })?;
        let DataType::Struct(declared) = parse_type(&format!("struct<{columns}>"))? else {
            return Err(Error::failed("a metadata table has no columns"));
        };
        let partition = files::partition_fields(&table.state)?;
        let has_partitions = !partition.is_empty();
        let shown = declared.iter().filter_map(|field| match field.name().as_str() {
            PARTITION | "spec_id" if !has_partitions && matches!(kind, Kind::Partitions) => None,
            PARTITION => has_partitions.then(|| {
                let fields = partition.iter().map(|(_, field)| field.clone()).collect();
                Arc::new(Field::new(PARTITION, DataType::Struct(fields), true))
            }),
            _ => Some(Arc::clone(field)),
        });
        let schema = Arc::new(Schema::new(shown.collect::<Vec<_>>()));
        Ok(Self {
            table: table.clone(),
            kind: *kind,
            declared: Arc::new(Schema::new(declared)),
            schema,
        })
    }

    async fn batch(&self) -> Result<RecordBatch> {
        let state = &self.table.state;
        let (rows, partitions) = match self.kind {
            Kind::Snapshots => (history::snapshots(state), None),
            Kind::History => (history::history(state), None),
            Kind::Refs => (history::refs(state), None),
            Kind::MetadataLog => (history::metadata_log(state), None),
            Kind::Manifests => (files::manifests(&self.table).await?, None),
            Kind::Files { data, deletes } => files::files(&self.table, data, deletes).await?,
            Kind::Partitions => files::partitions(&self.table).await?,
        };
        let declared = self.decode(rows)?;
        let column = |field: &Arc<Field>| match field.name().as_str() {
            PARTITION => partitions.clone(),
            name => declared.column_by_name(name).cloned(),
        };
        let columns: Vec<ArrayRef> = self.schema.fields().iter().filter_map(column).collect();
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), columns)?)
    }

    /// Each row is an array, in the order of the declared columns. Structs in it are arrays too.
    fn decode(&self, rows: Vec<Value>) -> Result<RecordBatch> {
        let reader = ReaderBuilder::new(Arc::clone(&self.declared))
            .with_struct_mode(arrow::json::StructMode::ListOnly)
            .with_batch_size(rows.len().max(1));
        let mut decoder = reader.build_decoder()?;
        decoder.serialize(&rows)?;
        Ok(decoder.flush()?.unwrap_or_else(|| RecordBatch::new_empty(Arc::clone(&self.declared))))
    }
}

impl Table for MetadataTable {}

#[async_trait]
impl TableProvider for MetadataTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        _session: &dyn Session,
        projection: Option<&[usize]>,
        _filters: &[Expr],
        _limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let batch = self.batch().await.context(|| format!("table `{}`", self.table.name))?;
        Ok(MemorySourceConfig::try_new_exec(
            &[vec![batch]],
            self.schema(),
            projection.map(<[_]>::to_vec),
        )?)
    }
}

/// A time in milliseconds as the value of a `timestamp` column.
fn instant(millis: i64) -> Value {
    millis.saturating_mul(1000).into()
}
