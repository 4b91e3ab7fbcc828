//! Hive and Spark 2 count old dates in the Julian calendar, and old times in local mean time.
//! Read as they are, such values would be off by minutes or days, so they are refused.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, make_array};
use datafusion::arrow::compute::min;
use datafusion::arrow::datatypes::{DataType, Date32Type, TimeUnit, TimestampMicrosecondType};
use datafusion::parquet::basic::{ConvertedType, Type};
use datafusion::parquet::file::statistics::Statistics;
use lakeway_core::{Error, Result};

use super::footer::Footer;

/// 1582-10-15, in days since 1970.
const FIRST_GREGORIAN_DAY: i32 = -141_427;

/// 1900-01-01, in microseconds since 1970.
const FIRST_AGREED_INSTANT: i64 = -2_208_988_800_000_000;

/// Whether the top-level column at `index` may hold a value that depends on the calendar.
pub(super) fn may_hold_julian_values(footer: &Footer, index: usize) -> bool {
    let metadata = footer.metadata.file_metadata();
    let schema = metadata.schema_descr();
    if !has_dates_or_times(footer.schema.field(index).data_type()) {
        return false;
    }
    let entry = |key: &str| {
        let found = metadata.key_value_metadata()?.iter().find(|entry| entry.key == key)?;
        Some(found.value.as_deref().unwrap_or_default())
    };
    let is_julian = |is_int96: bool| match entry("org.apache.spark.version") {
        Some(version) if version.starts_with("2.") => true,
        Some(version) if is_int96 && version.starts_with("3.0.") => true,
        Some(_) if is_int96 => entry("org.apache.spark.legacyINT96").is_some(),
        Some(_) => entry("org.apache.spark.legacyDateTime").is_some(),
        None => match entry("writer.date.proleptic") {
            Some(proleptic) => proleptic != "true" || is_int96,
            None => {
                schema.name() == "hive_schema"
                    || entry("org.apache.spark.sql.parquet.row.metadata").is_some()
            }
        },
    };
    let mut leaves = (0..schema.num_columns()).filter(|&i| schema.get_column_root_idx(i) == index);
    leaves.any(|leaf| {
        let column = schema.column(leaf);
        let is_modern = |statistics: Option<&Statistics>| match statistics {
            Some(Statistics::Int32(days)) if column.converted_type() == ConvertedType::DATE => {
                days.min_opt().is_some_and(|&day| day >= FIRST_GREGORIAN_DAY)
            }
            Some(Statistics::Int64(ticks)) => ticks.min_opt().is_some_and(|&tick| tick >= 0),
            _ => false,
        };
        let mut groups = footer.metadata.row_groups().iter();
        is_julian(column.physical_type() == Type::INT96)
            && !groups.all(|group| is_modern(group.column(leaf).statistics()))
    })
}

fn has_dates_or_times(data_type: &DataType) -> bool {
    let inner = lakeway_core::types::children(data_type);
    matches!(data_type, DataType::Date32 | DataType::Timestamp(..))
        || inner.iter().any(|field| has_dates_or_times(field.data_type()))
}

pub(super) fn refuse_ancient(values: &ArrayRef) -> Result<()> {
    let is_ancient = match values.data_type() {
        DataType::Date32 => {
            min(values.as_primitive::<Date32Type>()).is_some_and(|day| day < FIRST_GREGORIAN_DAY)
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            min(values.as_primitive::<TimestampMicrosecondType>())
                .is_some_and(|instant| instant < FIRST_AGREED_INSTANT)
        }
        _ => {
            let data = values.to_data();
            let mut children = data.child_data().iter().cloned().map(make_array);
            return children.try_for_each(|child| refuse_ancient(&child));
        }
    };
    if is_ancient {
        return Err(Error::unsupported(
            "it holds a date before 1582-10-15 or a time before 1900 in the Julian calendar of \
             Hive and Spark 2, which cannot be converted yet",
        ));
    }
    Ok(())
}
