//! A loaded table: what it can do beyond DataFusion's scan and `INSERT INTO`.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;

use crate::{Error, Result, View};

/// The column of a [`RowEdit`] that names each row's file.
pub const FILE_COLUMN: &str = "__lakeway_file";

/// The column of a [`RowEdit`] that gives each row's place in its file.
pub const POSITION_COLUMN: &str = "__lakeway_position";

/// A table as it was when it was loaded. Each method refuses unless the format has the feature.
#[async_trait]
pub trait Table: TableProvider {
    /// The query, if this is a view.
    fn view(&self) -> Option<&View> {
        None
    }

    /// The table in an earlier state, to read.
    async fn as_of(&self, _when: &AsOf) -> Result<Arc<dyn Table>> {
        Err(Error::unsupported("it keeps no earlier versions"))
    }

    /// What `table.name` stands for: a metadata table such as `snapshots`, or `branch_x`.
    /// `NotFound` if there is no such part.
    async fn part(&self, name: &str) -> Result<Arc<dyn Table>> {
        Err(Error::not_found(format!("it has no part called `{name}`")))
    }

    /// The plan of an `INSERT OVERWRITE`, which writes when it is run and gives the number of rows.
    /// `rows` has every column of the table, in order.
    async fn overwrite(
        &self,
        _rows: Arc<dyn ExecutionPlan>,
        _scope: Overwrite,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Err(Error::unsupported("its rows cannot be replaced"))
    }

    /// Removes every row, or those of the partitions that have these values.
    async fn truncate(&self, _partition: &PartitionValues) -> Result<()> {
        Err(Error::unsupported("it cannot be truncated"))
    }

    /// Starts a `DELETE`, `UPDATE` or `MERGE`.
    fn edit(&self, kind: EditKind) -> Result<Arc<dyn RowEdit>> {
        Err(Error::unsupported(format!("{} needs an Iceberg table", kind.name().to_uppercase())))
    }

    /// The names of the partitions that have these values, as `SHOW PARTITIONS` gives them.
    async fn partition_names(&self, _partition: &PartitionValues) -> Result<Vec<String>> {
        Err(Error::unsupported("it has no list of partitions"))
    }

    /// The files that hold all of its rows and no others, for another table to adopt.
    async fn data_files(&self) -> Result<Vec<SourceFile>> {
        Err(Error::unsupported("its files cannot be added to another table"))
    }
}

/// `PARTITION (column = value, ...)`. Names are as typed. A value may be text or NULL, and is cast to
/// its column's type by the table.
pub type PartitionValues = Vec<(String, ScalarValue)>;

/// A state in a table's history.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AsOf {
    /// A snapshot's id, a branch or a tag.
    Version(String),
    /// Milliseconds since 1970.
    Timestamp(i64),
}

/// Which rows an `INSERT OVERWRITE` replaces.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Overwrite {
    /// Only those of the partitions that have these values, as every new row does.
    pub partition: PartitionValues,
    /// `spark.sql.sources.partitionOverwriteMode=dynamic`: only those of partitions that get rows.
    pub dynamic: bool,
}

/// A statement that changes single rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EditKind {
    /// `DELETE FROM`.
    Delete,
    /// `UPDATE`.
    Update,
    /// `MERGE INTO`.
    Merge,
}

impl EditKind {
    /// Its keyword, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Delete => "delete",
            Self::Update => "update",
            Self::Merge => "merge",
        }
    }
}

/// The target of one `DELETE`, `UPDATE` or `MERGE`. As a provider it has the table's columns, then
/// [`FILE_COLUMN`] and [`POSITION_COLUMN`], which together identify a row.
#[async_trait]
pub trait RowEdit: TableProvider {
    /// Makes `changes`, a query that scans this provider, in one commit. Returns how many it had.
    ///
    /// Its first two columns are the identity of a row to remove, or NULL. A query that only removes
    /// has no others. Otherwise a boolean follows, and then a value for each of the table's columns:
    /// a row to add if the boolean is true. Removing one row twice is an error, unless the query only
    /// removes.
    async fn apply(&self, session: &SessionState, changes: LogicalPlan) -> Result<u64>;
}

/// A data file of a table that is kept in plain folders.
#[derive(Debug, Clone, PartialEq)]
pub struct SourceFile {
    /// Where it is.
    pub location: String,
    /// Its length in bytes.
    pub size: u64,
    /// `parquet`, `orc` or `avro`.
    pub format: &'static str,
    /// Its value of each partition column, in that column's type.
    pub partition: PartitionValues,
}
