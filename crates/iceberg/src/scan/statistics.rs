//! Statistics for DataFusion, from the manifests' metrics.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::compute::{cast, sum};
use arrow::datatypes::DataType;
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};
use datafusion::functions_aggregate::min_max::{MaxAccumulator, MinAccumulator};
use datafusion::logical_expr::Accumulator;
use iceberg::spec::NestedField;
use lakeway_core::Result;
use lakeway_formats::ScanFile;

use super::metrics::FileMetrics;
use super::{Selection, TableScan};

/// Files times columns, above which files get no statistics of their own: those take much memory,
/// and only save a dynamic filter the reading of a footer.
const MAX_FILE_STATISTICS: usize = 200_000;

/// The statistics of the whole scan. Also gives each of `files`, which are those of `selections` in
/// order, its own.
pub(super) fn describe(
    scan: &TableScan<'_>,
    selections: &[Selection],
    projection: Option<&Vec<usize>>,
    files: &mut [ScanFile],
) -> Result<Statistics> {
    let metrics: Vec<FileMetrics<'_>> = (selections.iter())
        .filter(|selection| !selection.rows.is_empty())
        .map(|s| FileMetrics { manifest: &s.manifest, schema: scan.schema, rows: &s.rows })
        .collect();
    let row_counts: Vec<i64> = metrics.iter().flat_map(|m| m.rows().values().to_vec()).collect();
    // Some tools that import files record -1 for a count that they do not know.
    let exact = |count: i64| usize::try_from(count).map_or(Precision::Absent, Precision::Exact);
    let unknown = Statistics::new_unknown(scan.arrow_schema);
    let mut whole = unknown.clone();
    whole.num_rows = row_counts.iter().fold(Precision::Exact(0), |sum, &n| sum.add(&exact(n)));
    let mut each = Vec::new();
    if files.len() * unknown.column_statistics.len() <= MAX_FILE_STATISTICS {
        each.extend(row_counts.iter().map(|&count| unknown.clone().with_num_rows(exact(count))));
    }

    for (position, field) in scan.schema.as_struct().fields().iter().enumerate() {
        if field.field_type.is_primitive() && projection.is_none_or(|p| p.contains(&position)) {
            let data_type = scan.arrow_schema.field(position).data_type();
            let slots = each.iter_mut().map(|file| &mut file.column_statistics[position]);
            whole.column_statistics[position] = describe_column(&metrics, field, data_type, slots)?;
        }
    }
    for (file, statistics) in files.iter_mut().zip(each) {
        file.statistics = Some(Arc::new(statistics));
    }
    whole.calculate_total_byte_size(scan.arrow_schema);
    Ok(whole)
}

/// A file's bounds are marked exact, since DataFusion prunes by no others. The table's are not,
/// since it would give them as `min` and `max`, and a writer may have rounded them outwards.
fn describe_column<'a>(
    metrics: &[FileMetrics<'_>],
    field: &NestedField,
    data_type: &DataType,
    mut files: impl Iterator<Item = &'a mut ColumnStatistics>,
) -> Result<ColumnStatistics> {
    let mut least = MinAccumulator::try_new(data_type)?;
    let mut greatest = MaxAccumulator::try_new(data_type)?;
    let mut null_count = Precision::Exact(0);
    for metrics in metrics {
        let typed = |bounds: Option<ArrayRef>| match bounds {
            Some(bounds) => cast(&bounds, data_type),
            None => Ok(arrow::array::new_null_array(data_type, metrics.rows.len())),
        };
        let (lower, upper) = (typed(metrics.lower(field))?, typed(metrics.upper(field))?);
        let nulls = metrics.nulls(field);
        least.update_batch(std::slice::from_ref(&lower))?;
        greatest.update_batch(std::slice::from_ref(&upper))?;
        let known_nulls = sum(&nulls).unwrap_or_default().unsigned_abs() as usize;
        null_count = null_count.add(&match nulls.null_count() {
            0 => Precision::Exact(known_nulls),
            _ => Precision::Inexact(known_nulls),
        });
        for (row, file) in (0..nulls.len()).zip(&mut files) {
            file.min_value = known(ScalarValue::try_from_array(&lower, row)?);
            file.max_value = known(ScalarValue::try_from_array(&upper, row)?);
            if nulls.is_valid(row) {
                file.null_count = Precision::Exact(nulls.value(row).unsigned_abs() as usize);
            }
        }
    }
    Ok(ColumnStatistics {
        null_count,
        min_value: known(least.evaluate()?).to_inexact(),
        max_value: known(greatest.evaluate()?).to_inexact(),
        ..ColumnStatistics::new_unknown()
    })
}

fn known(bound: ScalarValue) -> Precision<ScalarValue> {
    if bound.is_null() { Precision::Absent } else { Precision::Exact(bound) }
}
