//! Reading and writing a table's data files, for every table format.
//!
//! A provider decides which files make up a table. [`Scan`] turns them into a DataFusion plan that
//! brings its own storage and fits each file to the table's columns. [`Write`] turns a plan's rows
//! into partitioned files, and hands them to the provider's [`Commit`].
//!
//! ```
//! use datafusion::arrow::datatypes::{DataType, Field, Schema};
//!
//! let declared = Schema::new(vec![Field::new("page", DataType::Utf8, true)]);
//! let scanned = lakeway_formats::with_view_types(&declared);
//! assert_eq!(scanned.field(0).data_type(), &DataType::Utf8View);
//! ```

mod cache;
mod convert;
mod format;
mod scan;
mod write;

pub use cache::FileCache;
pub use convert::{FieldMatch, field_id, with_view_types};
pub use format::FileFormat;
pub use scan::{
    DeletedRows, Deletes, LakeSource, Scan, ScanFile, footer_statistics, parquet_footer,
    position_field,
};
pub use write::{Commit, Encoding, Layout, Partitioner, Write, WrittenFile, parse_compression};
