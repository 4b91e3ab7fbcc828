//! `DELETE`, `UPDATE` and `MERGE`.
//!
//! The statement's query runs once. Its new rows stream into data files, and the rows that it removes
//! are noted as positions. Merge-on-read writes those positions down; copy-on-write reads their files
//! again, and writes the other rows after the new ones.

mod apply;
mod removed;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use iceberg::spec::FormatVersion;
use lakeway_core::{EditKind, Error, FILE_COLUMN, Result, ResultExt, RowEdit};
use lakeway_formats::{FieldMatch, position_field};
use parking_lot::Mutex;

use crate::commit::Target;
use crate::manifest::LiveFile;
use crate::scan::{Pruner, TableScan, add_column};

#[derive(Debug, Clone)]
pub(crate) struct Edit {
    target: Target,
    table: TableScan,
    schema: SchemaRef,
    kind: EditKind,
    copies_on_write: bool,
    is_serializable: bool,
    read: Arc<Mutex<Read>>,
}

/// What the statement's scans of the table were planned on.
#[derive(Debug, Default)]
struct Read {
    /// A row's file is its index here.
    files: Vec<LiveFile>,
    indexes: HashMap<(String, usize), usize>,
    filters: Vec<Pruner>,
    /// The indexes of the files that lose every row, as their metadata shows. They are not scanned.
    dropped: HashSet<usize>,
}

impl Read {
    fn index(&mut self, file: &LiveFile) -> usize {
        let key = (file.manifest.listed.manifest_path.clone(), file.row);
        *self.indexes.entry(key).or_insert_with(|| {
            self.files.push(file.clone());
            self.files.len() - 1
        })
    }
}

fn file_field() -> Field {
    Field::new(FILE_COLUMN, DataType::UInt32, false)
}

impl Edit {
    pub(crate) fn new(target: Target, table: TableScan, kind: EditKind) -> Result<Self> {
        let is_default = |setting: &str, [default, other]: [&str; 2]| {
            let key = format!("write.{}.{setting}", kind.name());
            match target.state.text(&key).map(str::to_ascii_lowercase).as_deref() {
                Some(value) if value == other => Ok(false),
                Some(value) if value != default => Err(Error::invalid(format!(
                    "property `{key}` is `{value}`; use {default} or {other}"
                ))),
                _ => Ok(true),
            }
        };
        let copies_on_write = is_default("mode", ["copy-on-write", "merge-on-read"])?;
        let is_serializable = is_default("isolation-level", ["serializable", "snapshot"])?;
        if !copies_on_write && target.state.metadata.format_version() == FormatVersion::V1 {
            return Err(Error::invalid("merge-on-read needs `format-version` 2 or 3"));
        }
        let fields =
            [&table.arrow_schema.fields()[..], &[Arc::new(file_field()), position_field()]]
                .concat();
        let schema = Arc::new(Schema::new(fields));
        Ok(Self {
            target,
            table,
            schema,
            kind,
            copies_on_write,
            is_serializable,
            read: Arc::default(),
        })
    }

    async fn plan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let pruner = self.table.pruner(session, filters)?;
        let mut selection = self.table.select(&pruner).await?;
        let mut read = self.read.lock();
        read.filters.push(pruner);
        selection.files.retain(|file| {
            let index = read.index(file);
            !read.dropped.contains(&index)
        });
        let mut scan = self
            .table
            .scan_of(selection.files.iter().map(|file| (file, None)), &selection.deletes)?;
        let file_column = add_column(&mut scan, file_field(), FieldMatch::default());
        for (scanned, file) in scan.files.iter_mut().zip(&selection.files) {
            scanned.constants.push((file_column, (read.index(file) as u32).into()));
        }
        self.table.describe(&mut scan, &selection, projection)?;

        let own = self.table.arrow_schema.fields().len();
        let place = |column: usize| if column < own { column } else { file_column + column - own };
        let wanted = projection.map_or_else(|| (0..own + 2).collect(), <[_]>::to_vec);
        scan.plan(session, Some(&wanted.into_iter().map(place).collect::<Vec<_>>()), None)
    }

    fn context(&self) -> String {
        format!("table `{}`", self.table.name)
    }
}

#[async_trait]
impl TableProvider for Edit {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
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
        _limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        Ok(self.plan(session, projection, filters).await.context(|| self.context())?)
    }
}

#[async_trait]
impl RowEdit for Edit {
    async fn apply(&self, session: &SessionState, changes: LogicalPlan) -> Result<u64> {
        apply::run(self, session, &changes).await
    }
}
