//! Which values of a Parquet file are in the Julian calendar, by what its writer noted.

use datafusion::arrow::datatypes::DataType;
use datafusion::parquet::basic::{ConvertedType, Type};
use datafusion::parquet::file::statistics::Statistics;
use lakeway_core::Result;

use super::footer::Footer;
use crate::calendar::{FIRST_GREGORIAN_DAY, Julian, Zone};

/// What needs converting in the top-level column at `index`.
pub(super) fn julian_values(footer: &Footer, index: usize) -> Result<Julian> {
    let metadata = footer.metadata.file_metadata();
    let schema = metadata.schema_descr();
    let mut julian = Julian::default();
    if !has_dates_or_times(footer.schema.field(index).data_type()) {
        return Ok(julian);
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
    let is_modern = |statistics: Option<&Statistics>| match statistics {
        Some(Statistics::Int32(days)) => {
            days.min_opt().is_some_and(|&day| i64::from(day) >= FIRST_GREGORIAN_DAY)
        }
        Some(Statistics::Int64(ticks)) => ticks.min_opt().is_some_and(|&tick| tick >= 0),
        _ => false,
    };
    for leaf in (0..schema.num_columns()).filter(|&i| schema.get_column_root_idx(i) == index) {
        let column = schema.column(leaf);
        let is_int96 = column.physical_type() == Type::INT96;
        let mut groups = footer.metadata.row_groups().iter();
        if !is_julian(is_int96) || groups.all(|group| is_modern(group.column(leaf).statistics())) {
            continue;
        }
        let is_time = matches!(
            column.converted_type(),
            ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIMESTAMP_MICROS
        );
        julian.dates |= column.converted_type() == ConvertedType::DATE;
        if is_int96 || is_time {
            let zone = entry("org.apache.spark.timeZone").or(entry("writer.time.zone"));
            julian.times = Some(zone.map_or(Ok(Zone::UTC), Zone::parse)?);
        }
    }
    Ok(julian)
}

fn has_dates_or_times(data_type: &DataType) -> bool {
    let inner = lakeway_core::types::children(data_type);
    matches!(data_type, DataType::Date32 | DataType::Timestamp(..))
        || inner.iter().any(|field| has_dates_or_times(field.data_type()))
}
