//! What partition values say of the columns that they were computed from.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int64Array, make_comparator};
use arrow::compute::{SortOptions, sort};
use datafusion::common::{Column, ScalarValue};
use datafusion::physical_optimizer::pruning::PruningStatistics;
use iceberg::spec::{FieldSummary, ManifestFile, Schema, Transform};
use lakeway_core::{Error, Result};

use crate::manifest::Manifest;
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
    /// The source column's position in the schema, and its name.
    source: (usize, String),
    transform: BoundTransform,
}

impl PartitionColumns {
    pub(super) fn new(state: &TableState, spec_id: i32, schema: &Schema) -> Result<Self> {
        let spec = state.metadata.partition_spec_by_id(spec_id);
        let spec = spec.ok_or_else(|| Error::corrupt(format!("no partition spec {spec_id}")))?;
        let mut columns = Vec::new();
        for (position, field) in spec.fields().iter().enumerate() {
            let mut sources = schema.as_struct().fields().iter().enumerate();
            if !matches!(field.transform, Transform::Void | Transform::Unknown)
                && let Some((index, source)) = sources.find(|(_, f)| f.id == field.source_id)
            {
                let transform = BoundTransform::new(field.transform, &source.field_type)?;
                columns.push(PartitionColumn {
                    position,
                    source: (index, source.name.clone()),
                    transform,
                });
            }
        }
        Ok(Self(columns))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The columns whose value is the partition's own, with each file's value. A file that came from
    /// Hive does not hold them.
    pub(super) fn identities(&self, manifest: &Manifest) -> Result<Vec<(usize, ArrayRef)>> {
        let identities = self.0.iter().filter(|c| c.transform.transform == Transform::Identity);
        identities.map(|column| Ok((column.source.0, column.values(manifest)?))).collect()
    }
}

impl PartitionColumn {
    fn values(&self, manifest: &Manifest) -> Result<ArrayRef> {
        manifest.partition_values(self.position, &self.transform.result_type)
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

    pub(super) fn of_files(columns: &'a PartitionColumns, manifest: &Manifest) -> Result<Self> {
        let range = |column: &'a PartitionColumn| {
            let values = column.values(manifest)?;
            let counts = manifest.row_counts.values().iter().enumerate();
            let null_counts =
                counts.map(|(row, &n)| if values.is_null(row) { n } else { 0 }).collect();
            Ok(Range { column, low: Arc::clone(&values), high: values, null_counts })
        };
        let ranges = columns.0.iter().map(range).collect::<Result<_>>()?;
        Ok(Self { ranges, row_counts: manifest.row_counts.clone() })
    }

    fn of(&self, column: &Column) -> impl Iterator<Item = &Range<'a>> {
        self.ranges.iter().filter(move |range| range.column.source.1 == column.name)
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
