//! Rows that a file holds and its table no longer does.

use std::any::Any;
use std::fmt::Debug;

use async_trait::async_trait;
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::parquet::arrow::RowNumber;
use lakeway_core::{POSITION_COLUMN, Result};

/// The column that gives each row's place in its file, from 0.
pub fn position_field() -> FieldRef {
    Field::new(POSITION_COLUMN, DataType::Int64, false).with_extension_type(RowNumber).into()
}

/// What is deleted from one file, not yet read.
#[async_trait]
pub trait Deletes: Any + Debug + Send + Sync {
    /// The columns of the scan, by position, whose values decide it.
    fn columns(&self) -> Vec<usize>;

    /// Reads it, when the file is opened.
    async fn load(&self) -> Result<Box<dyn DeletedRows>>;
}

/// What is deleted from one file.
pub trait DeletedRows: Send + Sync {
    /// Which rows remain, given their positions, in rising order, and their [`Deletes::columns`].
    fn survivors(&self, positions: &[i64], columns: &[ArrayRef]) -> Result<BooleanBuffer>;
}
