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

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod blocks;
mod cache;
mod calendar;
mod clock;
mod convert;
mod decode;
mod format;
mod scan;
mod sized;
mod write;

pub use cache::FileCache;
pub use clock::Clock;
pub use convert::{FieldMatch, field_id, map_leaf_types, map_leaves, with_view_types};
pub use decode::avro::AvroSchema;
pub use format::{Delimiters, FileFormat, Quoting, Syntax, TextFormat};
pub use scan::{
    DeletedRows, Deletes, LakeSource, Scan, ScanFile, file_group, footer_statistics,
    parquet_footer, position_field,
};
pub use sized::TextSize;
pub use write::{
    Commit, Delegate, Encoding, Layout, OrcCompression, ParquetSettings, Partitioner, RemoteWriter,
    Write, WriteExec, WrittenFile, plan_of_streams,
};
