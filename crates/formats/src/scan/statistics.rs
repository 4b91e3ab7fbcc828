//! Estimates for the planner from the files' footers, for tables that keep none of their own.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};
use datafusion::functions_aggregate::min_max::{MaxAccumulator, MinAccumulator};
use datafusion::logical_expr::Accumulator;
use datafusion::parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use datafusion::physical_plan::metrics::Count;
use futures::{StreamExt, TryStreamExt, stream};
use lakeway_core::{Error, Result, ResultExt};
use lakeway_storage::Storage;

use super::ScanFile;
use super::footer::{self, Footer};
use crate::decode::{Source, orc};
use crate::{FieldMatch, FileFormat};

/// With more files, an even sample of this many stands for them all.
const MAX_FOOTERS: usize = 64;

/// A guess, for formats that do not count their rows.
const BYTES_PER_VALUE: u64 = 8;

/// Statistics of `files` as a table of `schema`, with bounds for the `projection`'s columns. The
/// row count is exact when every file's footer gave it; the rest are estimates.
pub async fn footer_statistics(
    storage: &Arc<Storage>,
    schema: &Schema,
    matches: &[FieldMatch],
    files: &[ScanFile],
    projection: Option<&[usize]>,
) -> Result<Statistics> {
    let sample: Vec<&ScanFile> =
        files.iter().step_by(files.len().div_ceil(MAX_FOOTERS).max(1)).collect();
    let loads: Vec<_> = (sample.iter())
        .map(|&file| async move { summarize(storage, file).await.context(|| &file.file.location) })
        .collect();
    let summaries: Vec<_> = stream::iter(loads).buffered(MAX_FOOTERS).try_collect().await?;

    let row_bytes = BYTES_PER_VALUE * schema.fields().len().max(1) as u64;
    let rows = (sample.iter().zip(&summaries))
        .map(|(file, (rows, _))| rows.unwrap_or(file.file.size.div_ceil(row_bytes)))
        .fold(0, u64::saturating_add);
    let is_counted = sample.len() == files.len() && summaries.iter().all(|(n, _)| n.is_some());
    let footers: Vec<_> = summaries.into_iter().filter_map(|(_, footer)| footer).collect();
    let is_complete = footers.len() == files.len();
    let mut statistics = Statistics::new_unknown(schema);
    statistics.num_rows = if is_counted {
        Precision::Exact(rows as usize)
    } else {
        let all_bytes: u64 = files.iter().map(|file| file.file.size).sum();
        let sample_bytes: u64 = sample.iter().map(|file| file.file.size).sum();
        Precision::Inexact((rows as f64 * all_bytes as f64 / sample_bytes as f64) as usize)
    };
    for (position, field) in schema.fields().iter().enumerate() {
        if is_complete && projection.is_none_or(|columns| columns.contains(&position)) {
            let mut bounds = Bounds::default();
            for (file, footer) in sample.iter().zip(&footers) {
                match file.constants.iter().find(|(at, _)| *at == position) {
                    Some((_, value)) => bounds.include(value.clone(), value.clone()),
                    // A column that cannot be summed up only leaves the planner without a hint.
                    None => drop(bounds.include_file(footer, &matches[position])),
                }
            }
            statistics.column_statistics[position] = bounds.finish(field.data_type());
        }
    }
    statistics.calculate_total_byte_size(schema);
    Ok(statistics)
}

/// A file's number of rows, and its footer if it is Parquet.
async fn summarize(
    storage: &Arc<Storage>,
    ScanFile { file, format, .. }: &ScanFile,
) -> Result<(Option<u64>, Option<Arc<Footer>>)> {
    Ok(match format {
        FileFormat::Parquet => {
            let footer = footer::load(storage, file).await?;
            (Some(footer.metadata.file_metadata().num_rows().unsigned_abs()), Some(footer))
        }
        FileFormat::Orc => {
            let source = Source::new(storage, file, Count::new());
            (Some(orc::Footer::load(storage, &source).await?.rows), None)
        }
        FileFormat::Avro | FileFormat::Text(_) => (None, None),
    })
}

#[derive(Default)]
struct Bounds {
    range: Option<(ScalarValue, ScalarValue)>,
    nulls: usize,
}

impl Bounds {
    fn include(&mut self, low: ScalarValue, high: ScalarValue) {
        if low.is_null() || high.is_null() {
            return;
        }
        self.range = Some(match self.range.take() {
            Some((min, max)) => {
                (if low < min { low } else { min }, if high > max { high } else { max })
            }
            None => (low, high),
        });
    }

    fn include_file(&mut self, footer: &Footer, matcher: &FieldMatch) -> Result<()> {
        let Some(index) = matcher.find(footer.schema.fields())? else { return Ok(()) };
        let field = footer.schema.field(index);
        let (descriptor, groups) =
            (footer.metadata.file_metadata().schema_descr(), footer.metadata.row_groups());
        let converter = StatisticsConverter::try_new(field.name(), &footer.schema, descriptor)
            .map_err(Error::corrupt)?;
        let mut low = MinAccumulator::try_new(field.data_type())?;
        let mut high = MaxAccumulator::try_new(field.data_type())?;
        low.update_batch(&[converter.row_group_mins(groups).map_err(Error::corrupt)?])?;
        high.update_batch(&[converter.row_group_maxes(groups).map_err(Error::corrupt)?])?;
        self.include(low.evaluate()?, high.evaluate()?);
        let nulls = converter.row_group_null_counts(groups).map_err(Error::corrupt)?;
        self.nulls += nulls.iter().flatten().sum::<u64>() as usize;
        Ok(())
    }

    fn finish(self, data_type: &datafusion::arrow::datatypes::DataType) -> ColumnStatistics {
        let mut statistics = ColumnStatistics::new_unknown();
        statistics.null_count = Precision::Inexact(self.nulls);
        if let Some((low, high)) = self.range
            && let (Ok(low), Ok(high)) = (low.cast_to(data_type), high.cast_to(data_type))
        {
            statistics.min_value = Precision::Inexact(low);
            statistics.max_value = Precision::Inexact(high);
        }
        statistics
    }
}
