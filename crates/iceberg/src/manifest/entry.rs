//! All that a manifest says of one file.

use datafusion::common::ScalarValue;
use iceberg::spec::{DataContentType, DataFileFormat, ManifestStatus};

/// A partition of one spec.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Partition {
    pub(crate) spec_id: i32,
    pub(crate) values: Vec<ScalarValue>,
}

/// By field id. Bounds stay in their stored bytes, whatever the field's type has become since.
#[derive(Debug, Clone, Default)]
pub(crate) struct Metrics {
    pub(crate) column_sizes: Vec<(i32, i64)>,
    pub(crate) value_counts: Vec<(i32, i64)>,
    pub(crate) null_value_counts: Vec<(i32, i64)>,
    pub(crate) nan_value_counts: Vec<(i32, i64)>,
    pub(crate) lower_bounds: Vec<(i32, Vec<u8>)>,
    pub(crate) upper_bounds: Vec<(i32, Vec<u8>)>,
}

/// A data file, a delete file or a deletion vector.
#[derive(Debug, Clone)]
pub(crate) struct ContentFile {
    pub(crate) content: DataContentType,
    pub(crate) path: String,
    pub(crate) format: DataFileFormat,
    pub(crate) partition: Partition,
    pub(crate) rows: i64,
    pub(crate) size: i64,
    pub(crate) metrics: Metrics,
    pub(crate) split_offsets: Vec<i64>,
    pub(crate) equality_ids: Vec<i64>,
    pub(crate) sort_order_id: Option<i64>,
    pub(crate) first_row_id: Option<i64>,
    pub(crate) referenced_data_file: Option<String>,
    pub(crate) content_offset: Option<i64>,
    pub(crate) content_size: Option<i64>,
}

impl ContentFile {
    /// A Parquet data file with no metrics.
    pub(crate) fn new(path: String, partition: Partition, rows: u64, size: u64) -> Self {
        Self {
            content: DataContentType::Data,
            path,
            format: DataFileFormat::Parquet,
            partition,
            rows: rows.cast_signed(),
            size: size.cast_signed(),
            metrics: Metrics::default(),
            split_offsets: Vec::new(),
            equality_ids: Vec::new(),
            sort_order_id: None,
            first_row_id: None,
            referenced_data_file: None,
            content_offset: None,
            content_size: None,
        }
    }

    pub(crate) fn is_data(&self) -> bool {
        self.content == DataContentType::Data
    }
}

/// A row of a manifest. A new file inherits the sequence numbers that it leaves unset.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub(crate) status: ManifestStatus,
    pub(crate) snapshot_id: i64,
    pub(crate) sequence: Option<i64>,
    pub(crate) file_sequence: Option<i64>,
    pub(crate) file: ContentFile,
}
