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
use lakeway_formats::Scan;

use super::metrics::FileMetrics;
use super::{Selection, TableScan};
use crate::manifest::LiveFile;

/// Files times columns, above which files get no statistics of their own: those take much memory,
/// and only save a dynamic filter the reading of a footer.
const MAX_FILE_STATISTICS: usize = 200_000;

impl TableScan {
    /// Gives `scan`, which is of `selection`'s files, its statistics, and each file its own.
    pub(crate) fn describe(
        &self,
        scan: &mut Scan,
        selection: &Selection,
        projection: Option<&[usize]>,
    ) -> Result<()> {
        let files = &selection.files;
        let runs = files.chunk_by(|a, b| Arc::ptr_eq(&a.manifest, &b.manifest));
        let runs: Vec<(_, Vec<_>)> =
            runs.map(|run| (run[0].columns(), run.iter().map(|f| f.row).collect())).collect();
        let metrics: Vec<_> = runs
            .iter()
            .map(|(manifest, rows)| FileMetrics { manifest, schema: &self.schema, rows })
            .collect();
        let stored_rows = |file: &LiveFile| {
            usize::try_from(file.rows()).map_or(Precision::Absent, Precision::Exact)
        };
        let unknown = Statistics::new_unknown(&scan.schema);
        let mut each = Vec::new();
        if files.len() * unknown.column_statistics.len() <= MAX_FILE_STATISTICS {
            each.extend(files.iter().map(|file| unknown.clone().with_num_rows(stored_rows(file))));
        }

        let mut whole = unknown;
        for (position, field) in self.schema.as_struct().fields().iter().enumerate() {
            if field.field_type.is_primitive() && projection.is_none_or(|p| p.contains(&position)) {
                let data_type = self.arrow_schema.field(position).data_type();
                let slots = each.iter_mut().map(|file| &mut file.column_statistics[position]);
                whole.column_statistics[position] =
                    describe_column(&metrics, field, data_type, slots)?;
            }
        }
        if scan.files.iter().any(|file| file.deletes.is_some()) {
            whole = whole.to_inexact();
        }
        whole.num_rows = Precision::Exact(0);
        for file in files {
            let left =
                selection.deletes.exact_rows(file)?.map(|rows| Precision::Exact(rows as usize));
            whole.num_rows =
                whole.num_rows.add(&left.unwrap_or_else(|| stored_rows(file).to_inexact()));
        }
        for (file, statistics) in scan.files.iter_mut().zip(each) {
            file.statistics = Some(Arc::new(statistics));
        }
        whole.calculate_total_byte_size(&scan.schema);
        scan.statistics = whole;
        scan.counts.clone_from(&selection.counts);
        Ok(())
    }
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
