//! What partition values say of the columns that they were computed from.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int64Array, make_comparator};
use arrow::compute::{SortOptions, sort};
use datafusion::common::{Column, ScalarValue};
use datafusion::physical_optimizer::pruning::PruningStatistics;
use iceberg::spec::{FieldSummary, ManifestFile, Schema, Transform};
use lakeway_core::Result;

use crate::manifest::OpenManifest;
use crate::state::TableState;
use crate::transform::BoundTransform;
use crate::values::decode;

/// The fields of one partition spec that tell something about a top-level column.
#[derive(Debug)]
pub(super) struct PartitionColumns(Vec<PartitionColumn>);

#[derive(Debug)]
struct PartitionColumn {
    /// Among the spec's fields.
    position: usize,
    source: String,
    transform: BoundTransform,
}

impl PartitionColumns {
    pub(super) fn new(state: &TableState, spec_id: i32, schema: &Schema) -> Result<Self> {
        let mut columns = Vec::new();
        for (position, field) in state.spec(spec_id)?.fields().iter().enumerate() {
            if !matches!(field.transform, Transform::Void | Transform::Unknown)
                && let Some(source) = schema.as_struct().field_by_id(field.source_id)
            {
                let transform = BoundTransform::new(field.transform, &source.field_type)?;
                columns.push(PartitionColumn { position, source: source.name.clone(), transform });
            }
        }
        Ok(Self(columns))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The range of partition values in each of some manifests or files. Unknown values are NULL.
pub(super) struct PartitionRanges<'a> {
    ranges: Vec<Range<'a>>,
    row_counts: Int64Array,
}

struct Range<'a> {
    column: &'a PartitionColumn,
    low: ArrayRef,
    high: ArrayRef,
    /// Every transform keeps NULL as NULL, and nothing else.
    null_counts: Int64Array,
}

impl<'a> PartitionRanges<'a> {
    pub(super) fn of_manifests(
        columns: &'a PartitionColumns,
        manifests: &[&ManifestFile],
    ) -> Result<Self> {
        let range = |column: &'a PartitionColumn| {
            let is_float = column.transform.result_type.is_floating();
            let summaries: Vec<Option<&FieldSummary>> = (manifests.iter())
                .map(|manifest| manifest.partitions.as_ref()?.get(column.position))
                .map(|summary| summary.filter(|s| !is_float || s.contains_nan == Some(false)))
                .collect();
            let lows = summaries.iter().map(|&s| Some(s?.lower_bound.as_ref()?.as_slice()));
            let highs = summaries.iter().map(|&s| Some(s?.upper_bound.as_ref()?.as_slice()));
            Ok(Range {
                column,
                low: decode(lows, &column.transform.result)?,
                high: decode(highs, &column.transform.result)?,
                null_counts: summaries.iter().map(|&s| (!s?.contains_null).then_some(0)).collect(),
            })
        };
        let ranges = columns.0.iter().map(range).collect::<Result<_>>()?;
        Ok(Self { ranges, row_counts: Int64Array::new_null(manifests.len()) })
    }

    pub(super) fn of_files(columns: &'a PartitionColumns, manifest: &OpenManifest) -> Self {
        // Each file counts as one row, so that an empty one, or one of unknown length, is no different.
        let row_counts = Int64Array::from_value(1, manifest.columns.len());
        let range = |column: &'a PartitionColumn| {
            let values = Arc::clone(&manifest.partition[column.position]);
            let null_counts = (0..values.len()).map(|row| i64::from(values.is_null(row))).collect();
            Range { column, low: Arc::clone(&values), high: values, null_counts }
        };
        Self { ranges: columns.0.iter().map(range).collect(), row_counts }
    }

    fn of(&self, column: &Column) -> impl Iterator<Item = &Range<'a>> {
        self.ranges.iter().filter(move |range| range.column.source == column.name)
    }
}

impl Range<'_> {
    /// For each container, whether the partitions of all `values` lie outside its range.
    fn excludes(&self, values: ArrayRef) -> Option<Vec<bool>> {
        let partitions = sort(&self.column.transform.apply(&values).ok()?, None).ok()?;
        let with_low = make_comparator(&partitions, &self.low, SortOptions::default()).ok()?;
        let with_high = make_comparator(&partitions, &self.high, SortOptions::default()).ok()?;
        let candidates: Vec<usize> = (0..partitions.len()).collect();
        let excludes = |row: usize| {
            let first = candidates.partition_point(|&value| with_low(value, row).is_lt());
            let is_known = self.low.is_valid(row) && self.high.is_valid(row);
            is_known && (first == candidates.len() || with_high(first, row).is_gt())
        };
        Some((0..self.low.len()).map(excludes).collect())
    }
}

impl PruningStatistics for PartitionRanges<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.of(column).find_map(|range| range.column.transform.least_source(&range.low))
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.of(column).find_map(|range| range.column.transform.greatest_source(&range.high))
    }

    fn num_containers(&self) -> usize {
        self.row_counts.len()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.of(column).next()?.null_counts.clone()))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(self.row_counts.clone()))
    }

    /// Answers `=` and `IN` where a range of the source cannot: for buckets and string prefixes.
    fn contained(&self, column: &Column, values: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        let range = self.of(column).find(|range| {
            matches!(
                range.column.transform.transform,
                Transform::Bucket(_) | Transform::Truncate(_)
            )
        })?;
        let excluded = range.excludes(ScalarValue::iter_to_array(values.iter().cloned()).ok()?)?;
        Some(excluded.into_iter().map(|excluded| excluded.then_some(false)).collect())
    }
}
