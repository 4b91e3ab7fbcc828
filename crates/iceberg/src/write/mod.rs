//! Writing data files as the table's properties say, and describing them for a manifest.

mod metrics;
mod partitioner;
mod rewrite;
mod settings;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, ident, lit};
use futures::FutureExt;
use futures::future::BoxFuture;
use iceberg::spec::{SortOrder, Transform};
use lakeway_core::{Error, Overwrite, PartitionValues, Result};
use lakeway_formats::{Commit, Layout, Write, WrittenFile};

pub(crate) use self::metrics::MetricsModes;
pub use self::partitioner::SpecPartitioner;
pub(crate) use self::rewrite::{Rewrite, lineage_fields, streams_as_plan};
pub(crate) use self::settings::target_file_size;
use crate::commit::{NewSnapshot, Removal, Target};
use crate::manifest::{ContentFile, Partition};
use crate::scan::{Condition, TableScan, bare_session};
use crate::schema::{Ids, arrow_schema};
use crate::state::TableState;

/// How a write's files differ from those of an `INSERT`.
#[derive(Debug, Default)]
pub(crate) struct Shape {
    /// The rows end in the [`lineage_fields`].
    pub(crate) lineage: bool,
    pub(crate) order: Option<SortOrder>,
    pub(crate) file_size: Option<u64>,
}

/// A write of data files for `state`, which `finish` commits.
pub(crate) fn data_files<F>(
    name: String,
    state: &TableState,
    shape: Shape,
    finish: impl Fn(Vec<ContentFile>) -> F + Send + Sync + 'static,
) -> Result<Write>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let mut fields = arrow_schema(state.metadata.current_schema(), Ids::Keep)?.fields().to_vec();
    if shape.lineage {
        fields.extend(lineage_fields().map(Arc::new));
    }
    let own_order = state.metadata.default_sort_order();
    let layout = Layout {
        stored_columns: (0..fields.len()).collect(),
        schema: Arc::new(arrow::datatypes::Schema::new(fields)),
        partitioner: Arc::new(SpecPartitioner::new(
            state,
            shape.order.as_ref().unwrap_or(own_order),
        )?),
        encoding: settings::encoding(state)?,
        target_file_size: shape.file_size.map_or_else(|| target_file_size(state), Ok)?,
    };
    let commit = Finish {
        state: state.clone(),
        modes: MetricsModes::new(state)?,
        sort_order_id: shape.order.is_none().then_some(own_order.order_id),
        finish: Box::new(move |files| finish(files).boxed()),
    };
    Ok(Write { table: name, storage: Arc::clone(&state.storage), layout, commit: Arc::new(commit) })
}

impl Target {
    /// A write that adds its rows, and creates the table if it is only staged.
    pub(crate) fn append(&self) -> Result<Write> {
        self.write(&self.state, |added| NewSnapshot { added, ..NewSnapshot::default() })
    }

    /// A write whose rows take the place of those in `scope`.
    pub(crate) fn overwrite(&self, scope: &Overwrite) -> Result<Write> {
        let condition = self.partition_condition(&scope.partition)?;
        let (dynamic, is_partitioned) =
            (scope.dynamic, !self.state.metadata.default_partition_spec().is_unpartitioned());
        self.write(&self.state, move |added| {
            let partitions: HashSet<_> = added.iter().map(|file| file.partition.clone()).collect();
            let removal = if dynamic && (is_partitioned || added.is_empty()) {
                Removal::Partitions(partitions)
            } else {
                Removal::Rows(condition.clone())
            };
            NewSnapshot { added, removal, ..NewSnapshot::default() }
        })
    }

    pub(crate) async fn truncate(&self, partition: &PartitionValues) -> Result<()> {
        let removal = Removal::Rows(self.partition_condition(partition)?);
        self.commit(NewSnapshot { removal, ..NewSnapshot::default() }).await
    }

    /// A write of files for `state`, with the snapshot that `snapshot` makes of them.
    pub(crate) fn write(
        &self,
        state: &TableState,
        snapshot: impl Fn(Vec<ContentFile>) -> NewSnapshot + Send + Sync + 'static,
    ) -> Result<Write> {
        let target = self.clone();
        data_files(self.committer.name.to_string(), state, Shape::default(), move |files| {
            let (target, snapshot) = (target.clone(), snapshot(files));
            async move { target.commit(snapshot).await }
        })
    }

    fn partition_condition(&self, values: &PartitionValues) -> Result<Box<Condition>> {
        let table = TableScan::of_branch(String::new(), self.state.clone(), &self.branch)?;
        let spec = self.state.metadata.default_partition_spec();
        let equals = |(name, value): &(String, ScalarValue)| -> Result<Expr> {
            let is_key = |id| {
                spec.fields()
                    .iter()
                    .any(|f| f.source_id == id && f.transform == Transform::Identity)
            };
            let column = table.schema.field_by_name_case_insensitive(name).filter(|c| is_key(c.id));
            let column = column
                .ok_or_else(|| Error::invalid(format!("`{name}` is not a partition column")))?;
            let value =
                value.cast_to(table.arrow_schema.field_with_name(&column.name)?.data_type())?;
            Ok(if value.is_null() {
                ident(&column.name).is_null()
            } else {
                ident(&column.name).eq(lit(value))
            })
        };
        let filters = values.iter().map(equals).collect::<Result<Vec<_>>>()?;
        table.condition(bare_session(), &filters).map(Box::new)
    }
}

type FinishFn = dyn Fn(Vec<ContentFile>) -> BoxFuture<'static, Result<()>> + Send + Sync;

struct Finish {
    /// What the files were written for.
    state: TableState,
    modes: MetricsModes,
    sort_order_id: Option<i64>,
    finish: Box<FinishFn>,
}

impl fmt::Debug for Finish {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.state.fmt(f)
    }
}

#[async_trait]
impl Commit for Finish {
    async fn commit(&self, files: Vec<WrittenFile>) -> Result<()> {
        let spec_id = self.state.metadata.default_partition_spec_id();
        let describe = |file: WrittenFile| {
            let partition = Partition { spec_id, values: file.partition };
            let mut described =
                ContentFile::new(file.location.to_string(), partition, file.rows, file.size);
            described.sort_order_id = self.sort_order_id;
            if let Some(footer) = &file.footer {
                let leaves = footer.file_metadata().schema_descr().columns().iter();
                let ids = leaves.map(|leaf| Some(leaf.self_type().get_basic_info().id()));
                self.modes.measure(&self.state, footer, ids, &file.nan_counts, &mut described);
            }
            described
        };
        (self.finish)(files.into_iter().map(describe).collect()).await
    }
}
