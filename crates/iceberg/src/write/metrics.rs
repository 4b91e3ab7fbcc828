//! A written file's column metrics, from its Parquet footer.

use std::collections::HashMap;

use datafusion::parquet::basic::{ConvertedType, LogicalType, SortOrder, TimeUnit, Type};
use datafusion::parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use datafusion::parquet::file::statistics::Statistics;
use datafusion::parquet::schema::types::ColumnDescriptor;
use iceberg::spec::{Datum, PrimitiveLiteral, PrimitiveType};
use lakeway_core::{Error, Result};

use crate::manifest::ContentFile;
use crate::state::TableState;

const DEFAULT_MODE: &str = "write.metadata.metrics.default";
const COLUMN_MODE: &str = "write.metadata.metrics.column.";
const MAX_INFERRED: &str = "write.metadata.metrics.max-inferred-column-defaults";

/// How much is recorded of a column.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Mode {
    None,
    Counts,
    /// Also bounds, of at most this many characters or bytes.
    Bounds(usize),
}

#[derive(Debug)]
pub(crate) struct MetricsModes {
    default: Mode,
    /// How many columns the default applies to; wide tables would have huge manifests.
    default_columns: usize,
    by_field: HashMap<i32, Mode>,
}

impl MetricsModes {
    pub(crate) fn new(state: &TableState) -> Result<Self> {
        let mut by_field = HashMap::new();
        for (key, value) in state.metadata.properties() {
            let column = key.strip_prefix(COLUMN_MODE);
            if let Some(id) =
                column.and_then(|c| state.metadata.current_schema().field_id_by_name(c))
            {
                by_field.insert(id, parse_mode(key, value)?);
            }
        }
        let (default, default_columns) = match state.text(DEFAULT_MODE) {
            Some(mode) => (parse_mode(DEFAULT_MODE, mode)?, usize::MAX),
            None => (Mode::Bounds(16), state.property(MAX_INFERRED)?.unwrap_or(100)),
        };
        Ok(Self { default, default_columns, by_field })
    }

    /// Gives `file` the metrics in its footer, whose columns are the fields with these `ids`.
    /// `nan_counts` is empty where they are not known.
    pub(crate) fn measure(
        &self,
        state: &TableState,
        footer: &ParquetMetaData,
        ids: impl Iterator<Item = Option<i32>>,
        nan_counts: &[u64],
        file: &mut ContentFile,
    ) {
        let (groups, metrics) = (footer.row_groups(), &mut file.metrics);
        let columns = footer.file_metadata().schema_descr().columns().iter();
        for (leaf, (column, id)) in columns.zip(ids).enumerate() {
            let default = if leaf < self.default_columns { self.default } else { Mode::None };
            let mode =
                id.map_or(Mode::None, |id| self.by_field.get(&id).copied().unwrap_or(default));
            let Some(id) = id.filter(|_| mode != Mode::None) else { continue };
            let chunks: Vec<_> = groups.iter().map(|group| group.column(leaf)).collect();
            metrics.column_sizes.push((id, chunks.iter().map(|c| c.compressed_size()).sum()));
            // Inside a list or a map, Parquet's counts are not those of the values.
            let field = state.metadata.current_schema().field_by_id(id);
            let primitive = field.and_then(|field| field.field_type.as_primitive_type());
            let Some(primitive) = primitive.filter(|_| column.max_rep_level() == 0) else {
                continue;
            };
            metrics.value_counts.push((id, file.rows));
            let nulls: Option<u64> = chunks.iter().map(|c| c.statistics()?.null_count_opt()).sum();
            metrics.null_value_counts.extend(nulls.map(|count| (id, count.cast_signed())));
            if matches!(primitive, PrimitiveType::Float | PrimitiveType::Double) {
                metrics
                    .nan_value_counts
                    .extend(nan_counts.get(leaf).map(|count| (id, count.cast_signed())));
            }
            if let Mode::Bounds(length) = mode
                && is_stored_plainly(column, primitive)
                && let Some((low, high)) = bounds(&chunks, primitive)
            {
                let stored = |bound: Datum| Some((id, bound.to_bytes().ok()?.into_vec()));
                metrics.lower_bounds.extend(stored(round_down(low, length)));
                metrics.upper_bounds.extend(round_up(high, length).and_then(stored));
            }
        }
        let starts = groups.iter().filter_map(|group| group.columns().first());
        file.split_offsets = starts.map(|chunk| chunk.byte_range().0.cast_signed()).collect();
    }
}

/// Whether a column's bounds are values of `primitive`. In another engine's file they may be in
/// another unit or scale.
fn is_stored_plainly(column: &ColumnDescriptor, primitive: &PrimitiveType) -> bool {
    use PrimitiveType::*;
    let unit = match column.logical_type_ref() {
        Some(LogicalType::Timestamp(timestamp)) => Some(timestamp.unit),
        _ => None,
    };
    let is_decimal = column.converted_type() == ConvertedType::DECIMAL;
    match (primitive, column.physical_type()) {
        (Decimal { scale, .. }, _) => is_decimal && column.type_scale() == scale.cast_signed(),
        (Timestamp | Timestamptz, _) => unit == Some(TimeUnit::MICROS),
        (TimestampNs | TimestamptzNs, _) => unit == Some(TimeUnit::NANOS),
        _ if is_decimal || column.sort_order() == SortOrder::UNDEFINED => false,
        (Int | Long, _) if column.sort_order() == SortOrder::UNSIGNED => false,
        (Boolean, Type::BOOLEAN)
        | (Int | Long | Date, Type::INT32)
        | (Long | Time, Type::INT64) => true,
        (Float | Double, Type::FLOAT) | (Double, Type::DOUBLE) => true,
        (String | Binary | Uuid | Fixed(_), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY) => true,
        _ => false,
    }
}

fn parse_mode(key: &str, value: &str) -> Result<Mode> {
    let mode = value.trim().to_ascii_lowercase();
    let length =
        mode.strip_prefix("truncate(").and_then(|rest| rest.strip_suffix(')')?.parse().ok());
    match (mode.as_str(), length) {
        ("none", _) => Ok(Mode::None),
        ("counts", _) => Ok(Mode::Counts),
        ("full", _) => Ok(Mode::Bounds(usize::MAX)),
        (_, Some(length @ 1..)) => Ok(Mode::Bounds(length)),
        _ => Err(Error::invalid(format!(
            "property `{key}` is `{value}`; use none, counts, truncate(n) or full"
        ))),
    }
}

/// The bounds of all `chunks`, if each one that has a value has them.
fn bounds(chunks: &[&ColumnChunkMetaData], primitive: &PrimitiveType) -> Option<(Datum, Datum)> {
    let mut range: Option<(Datum, Datum)> = None;
    for chunk in chunks {
        let statistics = chunk.statistics()?;
        if statistics.null_count_opt() == Some(chunk.num_values().unsigned_abs()) {
            continue;
        }
        // Parquet's bytes are Iceberg's, but for decimals stored as little-endian integers.
        let is_reversed = matches!(primitive, PrimitiveType::Decimal { .. })
            && matches!(statistics, Statistics::Int32(_) | Statistics::Int64(_));
        let datum = |bytes: Option<&[u8]>| {
            let mut bytes = bytes?.to_vec();
            if is_reversed {
                bytes.reverse();
            }
            Datum::try_from_bytes(&bytes, primitive.clone()).ok().filter(|datum| !datum.is_nan())
        };
        let (low, high) = (datum(statistics.min_bytes_opt())?, datum(statistics.max_bytes_opt())?);
        range = Some(match range {
            Some((min, max)) => {
                (if low < min { low } else { min }, if high > max { high } else { max })
            }
            None => (low, high),
        });
    }
    range
}

fn round_down(bound: Datum, length: usize) -> Datum {
    match (bound.data_type(), bound.literal()) {
        (_, PrimitiveLiteral::String(text)) => {
            Datum::string(text.chars().take(length).collect::<String>())
        }
        (PrimitiveType::Binary, PrimitiveLiteral::Binary(bytes)) => {
            Datum::binary(bytes.iter().copied().take(length))
        }
        _ => bound,
    }
}

/// `None` if no value that short is large enough.
fn round_up(bound: Datum, length: usize) -> Option<Datum> {
    fn above<T: Copy>(
        mut items: Vec<T>,
        length: usize,
        next: fn(T) -> Option<T>,
    ) -> Option<Vec<T>> {
        if items.len() <= length {
            return Some(items);
        }
        let (position, raised) = (0..length).rev().find_map(|i| Some((i, next(items[i])?)))?;
        items.truncate(position);
        items.push(raised);
        Some(items)
    }
    match (bound.data_type(), bound.literal()) {
        (_, PrimitiveLiteral::String(text)) => {
            let raised = above(text.chars().collect(), length, |c| (c..=char::MAX).nth(1))?;
            Some(Datum::string(String::from_iter(raised)))
        }
        (PrimitiveType::Binary, PrimitiveLiteral::Binary(bytes)) => {
            above(bytes.clone(), length, |byte| byte.checked_add(1)).map(Datum::binary)
        }
        _ => Some(bound),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shortened_upper_bound_stays_above_its_value() {
        for (value, bound) in [
            ("ab", Some("ab")),
            ("abc", Some("ac")),
            ("a\u{D7FF}c", Some("a\u{E000}")),
            ("a\u{10FFFF}c", Some("b")),
            ("\u{10FFFF}\u{10FFFF}c", None),
        ] {
            assert_eq!(round_up(Datum::string(value), 2), bound.map(Datum::string));
        }
        assert_eq!(round_up(Datum::binary([1, 255, 0]), 2), Some(Datum::binary([2])));
    }
}
