//! What a manifest says of the values in each file.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array};
use arrow::compute::nullif;
use datafusion::common::{Column, ScalarValue};
use datafusion::physical_optimizer::pruning::PruningStatistics;
use iceberg::spec::{NestedField, Schema};

use crate::manifest::Manifest;

/// The column metrics of the files at `rows`. Unknown values are NULL.
pub(super) struct FileMetrics<'a> {
    pub(super) manifest: &'a Manifest,
    pub(super) schema: &'a Schema,
    pub(super) rows: &'a [usize],
}

impl FileMetrics<'_> {
    pub(super) fn lower(&self, field: &NestedField) -> Option<ArrayRef> {
        self.bounds("lower_bounds", field)
    }

    pub(super) fn upper(&self, field: &NestedField) -> Option<ArrayRef> {
        self.bounds("upper_bounds", field)
    }

    pub(super) fn nulls(&self, field: &NestedField) -> Int64Array {
        self.manifest.counts("null_value_counts", field.id, self.rows)
    }

    pub(super) fn rows(&self) -> Int64Array {
        self.rows.iter().map(|&row| self.manifest.row_counts.value(row)).collect()
    }

    fn bounds(&self, map: &str, field: &NestedField) -> Option<ArrayRef> {
        let primitive = field.field_type.as_primitive_type()?;
        let bounds = self.manifest.bounds(map, field.id, primitive, self.rows).ok()?;
        if !bounds.data_type().is_floating() {
            return Some(bounds);
        }
        // Bounds leave NaN out, so they hold only for a file that is known to have none.
        let nans = self.manifest.counts("nan_value_counts", field.id, self.rows);
        let may_have_nan: BooleanArray = nans.iter().map(|count| Some(count != Some(0))).collect();
        nullif(&bounds, &may_have_nan).ok()
    }

    fn field(&self, column: &Column) -> Option<&NestedField> {
        self.schema.as_struct().field_by_name(&column.name).map(Arc::as_ref)
    }
}

impl PruningStatistics for FileMetrics<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.lower(self.field(column)?)
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.upper(self.field(column)?)
    }

    fn num_containers(&self) -> usize {
        self.rows.len()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.nulls(self.field(column)?)))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(self.rows()))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
