//! Spark's type names as Gravitino's types.

use datafusion::arrow::datatypes::DataType;
use lakeway_core::types::{children, parse_type};
use serde_json::{Value, json};

use super::Format;

pub(super) fn gravitino_type(format: Format, spark_name: &str) -> Option<Value> {
    let data_type = parse_type(spark_name).ok()?;
    let compact = spark_name.split_whitespace().collect::<String>().to_ascii_lowercase();
    // Arrow's types have no length, and Iceberg keeps none.
    if format != Format::Iceberg && compact.contains("char(") {
        return (data_type == DataType::Utf8).then(|| json!(compact));
    }
    convert(format, &data_type)
}

fn convert(format: Format, data_type: &DataType) -> Option<Value> {
    let inner = |at: usize| convert(format, children(data_type).get(at)?.data_type());
    Some(match data_type {
        DataType::Boolean => json!("boolean"),
        DataType::Int8 if format != Format::Iceberg => json!("byte"),
        DataType::Int16 if format != Format::Iceberg => json!("short"),
        DataType::Int8 | DataType::Int16 | DataType::Int32 => json!("integer"),
        DataType::Int64 => json!("long"),
        DataType::Float32 => json!("float"),
        DataType::Float64 => json!("double"),
        DataType::Decimal128(precision, scale) => json!(format!("decimal({precision},{scale})")),
        DataType::Utf8 => json!("string"),
        DataType::Binary => json!("binary"),
        DataType::Date32 => json!("date"),
        // Hive has one kind of timestamp, which Spark reads as an instant.
        DataType::Timestamp(_, zone) => match (format, zone) {
            (Format::Hive, None) => return None,
            (Format::Hive, Some(_)) | (Format::Iceberg, None) => json!("timestamp"),
            (Format::Iceberg, Some(_)) => json!("timestamp_tz"),
            // MySQL would keep whole seconds.
            (Format::Other, None) => json!("timestamp(6)"),
            (Format::Other, Some(_)) => json!("timestamp_tz(6)"),
        },
        DataType::List(_) => {
            json!({ "type": "list", "containsNull": true, "elementType": inner(0)? })
        }
        DataType::Map(..) => json!({
            "type": "map", "keyType": inner(0)?, "valueType": inner(1)?, "valueContainsNull": true
        }),
        DataType::Struct(fields) => {
            let fields = fields.iter().enumerate().map(|(at, field)| {
                let plain = field.name().chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                (plain || format != Format::Hive).then_some(())?;
                Some(json!({ "name": field.name(), "type": inner(at)?, "nullable": true }))
            });
            json!({ "type": "struct", "fields": fields.collect::<Option<Vec<_>>>()? })
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_keeps_its_meaning_or_is_left_to_the_backend() {
        for (name, hive, iceberg) in [
            ("TINYINT", Some("byte"), Some("integer")),
            ("timestamp", Some("timestamp"), Some("timestamp_tz")),
            ("timestamp_ntz", None, Some("timestamp")),
            ("VARCHAR( 5 )", Some("varchar(5)"), Some("string")),
            ("dec(9)", Some("decimal(9,0)"), Some("decimal(9,0)")),
            ("geometry", None, None),
        ] {
            assert_eq!(gravitino_type(Format::Hive, name), hive.map(Value::from), "{name}");
            assert_eq!(gravitino_type(Format::Iceberg, name), iceberg.map(Value::from), "{name}");
        }
        assert_eq!(gravitino_type(Format::Hive, "array<char(2)>"), None);
    }
}
