//! Partition values: the metastore's text to and from typed values.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use datafusion::arrow::compute::{CastOptions, cast, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, Metadata, SchemaRef};
use datafusion::arrow::util::display::FormatOptions;
use datafusion::common::ScalarValue;
use lakeway_core::{Error, Result};
use lakeway_formats::Clock;
use lakeway_metastore::NULL_PARTITION;

use crate::columns::HiveColumn;

const TIMESTAMP_FORMAT: &str = "%Y-%m-%d %H:%M:%S%.f";

/// Marks the field of a `char`.
const PADDED: &str = "lakeway.padded";

/// The field by which [`parse`] reads the values of a partition column.
pub(crate) fn key_field(column: &HiveColumn) -> Field {
    let mark = column.is_padded().then(|| (PADDED.to_owned(), String::new()));
    column.field().with_metadata(Metadata::from_iter(mark))
}

/// A row for each partition, with a column for each of `keys`.
pub(crate) fn parse(keys: &SchemaRef, partitions: &[impl AsRef<[String]>]) -> Result<RecordBatch> {
    let count = keys.fields().len();
    if let Some(values) = partitions.iter().map(AsRef::as_ref).find(|values| values.len() != count)
    {
        return Err(Error::corrupt(format!("partition {values:?} does not have {count} values")));
    }
    let column = |position: usize| -> Result<ArrayRef> {
        let key = keys.field(position);
        let padding: &[char] = if key.metadata().contains_key(PADDED) { &[' '] } else { &[] };
        let texts: StringArray = (partitions.iter().map(|values| &values.as_ref()[position]))
            .map(|text| Some(text.trim_end_matches(padding)).filter(|text| *text != NULL_PARTITION))
            .collect();
        let values = cast(&texts, key.data_type())?;
        match (0..texts.len()).find(|&row| values.is_null(row) && texts.is_valid(row)) {
            Some(row) => Err(Error::corrupt(format!(
                "a partition has `{}` for `{}`, which is not a valid {}",
                texts.value(row),
                key.name(),
                key.data_type()
            ))),
            None => Ok(values),
        }
    };
    Ok(RecordBatch::try_new(Arc::clone(keys), (0..count).map(column).collect::<Result<_>>()?)?)
}

/// Like [`parse`], with timestamps in a session's zone.
pub(crate) fn parse_in(
    clock: Clock,
    keys: &SchemaRef,
    partitions: &[impl AsRef<[String]>],
) -> Result<RecordBatch> {
    let values = parse(keys, partitions)?;
    let columns = values.columns().iter().map(|values| clock.instants(values));
    Ok(RecordBatch::try_new(values.schema(), columns.collect::<Result<_>>()?)?)
}

/// A value as Spark and Hive write it. They keep the empty string in NULL's partition.
pub(crate) fn text(value: &ScalarValue) -> Result<String> {
    let format_options = FormatOptions::new()
        .with_timestamp_format(Some(TIMESTAMP_FORMAT))
        .with_timestamp_tz_format(Some(TIMESTAMP_FORMAT));
    let options = CastOptions { safe: false, format_options };
    let texts = cast_with_options(&value.to_array()?, &DataType::Utf8, &options)?;
    let is_timestamp = matches!(value.data_type(), DataType::Timestamp(..));
    Ok(match texts.as_string::<i32>().iter().next().flatten() {
        None | Some("") => NULL_PARTITION,
        Some(text) if is_timestamp && text.contains('.') => text.trim_end_matches('0'),
        Some(text) => text,
    }
    .to_owned())
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::datatypes::Schema;
    use lakeway_core::Column;

    use super::*;

    fn round_trip(type_name: &str, value: &str) -> Result<String> {
        let keys = Arc::new(Schema::new(vec![Column::new("k", type_name).field()?]));
        let parsed = parse(&keys, &[[value.to_owned()]])?;
        text(&ScalarValue::try_from_array(parsed.column(0), 0)?)
    }

    #[test]
    fn values_are_written_in_sparks_spelling() {
        for (type_name, stored, written) in [
            ("int", "02", "2"),
            ("int", NULL_PARTITION, NULL_PARTITION),
            ("string", "", NULL_PARTITION),
            ("boolean", "TRUE", "true"),
            ("decimal(5,2)", "1.5", "1.50"),
            ("date", "2024-02-29", "2024-02-29"),
            ("timestamp", "2024-02-29 01:02:30.0", "2024-02-29 01:02:30"),
            ("timestamp_ntz", "2024-02-29 01:02:30.120", "2024-02-29 01:02:30.12"),
        ] {
            assert_eq!(round_trip(type_name, stored).unwrap(), written);
        }
    }

    #[test]
    fn a_value_of_the_wrong_type_is_not_taken_for_null() {
        let error = round_trip("int", "soon").unwrap_err().to_string();
        assert!(error.contains("`soon` for `k`"), "{error}");
    }
}
