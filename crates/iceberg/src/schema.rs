//! Iceberg's types and schemas, to and from Arrow's.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::{is_null, nullif};
use arrow::datatypes::{DataType, Field, Schema as ArrowSchema, TimeUnit};
use datafusion::parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use iceberg::spec::{
    ListType, MapType, MappedField, NameMapping, NestedField, NestedFieldRef, PrimitiveType,
    Schema, StructType, Type,
};
use lakeway_core::types::{UTC, children, instant, list_of, map_of, type_name};
use lakeway_core::{Error, Result, ResultExt};
use lakeway_formats::{FieldMatch, with_view_types};

use crate::error::corrupt;
use crate::state::TableState;
use crate::values::default_value;

pub(crate) const NAME_MAPPING: &str = "schema.name-mapping.default";

/// Whether Arrow fields carry their Iceberg ids. Those of files do. Those of queries must not, or
/// they would follow the rows into other tables.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ids {
    Keep,
    Omit,
}

pub(crate) fn arrow_schema(schema: &Schema, ids: Ids) -> Result<ArrowSchema> {
    let field = |f: &NestedFieldRef| arrow_field(f, ids).context(|| format!("column `{}`", f.name));
    let fields = schema.as_struct().fields().iter().map(field).collect::<Result<Vec<_>>>()?;
    Ok(with_view_types(&ArrowSchema::new(fields)))
}

fn arrow_field(field: &NestedField, ids: Ids) -> Result<Field> {
    let data_type = match &*field.field_type {
        Type::Primitive(primitive) => arrow_primitive(primitive)?,
        Type::Struct(inner) => {
            let fields = inner.fields().iter().map(|field| arrow_field(field, ids));
            DataType::Struct(fields.collect::<Result<_>>()?)
        }
        Type::List(list) => list_of(arrow_field(&list.element_field, ids)?),
        Type::Map(map) => {
            map_of(arrow_field(&map.key_field, ids)?, arrow_field(&map.value_field, ids)?)
        }
        Type::Variant(_) => return Err(Error::unsupported("the type `variant` is not supported")),
    };
    let mut metadata = HashMap::new();
    if ids == Ids::Keep {
        metadata.insert(PARQUET_FIELD_ID_META_KEY.to_owned(), field.id.to_string());
    }
    Ok(Field::new(&field.name, data_type, !field.required).with_metadata(metadata))
}

pub(crate) fn arrow_primitive(primitive: &PrimitiveType) -> Result<DataType> {
    let too_large = |_| Error::unsupported(format!("the type `{primitive}` is too large"));
    Ok(match *primitive {
        PrimitiveType::Boolean => DataType::Boolean,
        PrimitiveType::Int => DataType::Int32,
        PrimitiveType::Long => DataType::Int64,
        PrimitiveType::Float => DataType::Float32,
        PrimitiveType::Double => DataType::Float64,
        PrimitiveType::Decimal { precision, scale } => DataType::Decimal128(
            precision.try_into().map_err(too_large)?,
            scale.try_into().map_err(too_large)?,
        ),
        PrimitiveType::Date => DataType::Date32,
        PrimitiveType::Time => DataType::Time64(TimeUnit::Microsecond),
        PrimitiveType::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
        PrimitiveType::Timestamptz => instant(),
        PrimitiveType::TimestampNs => DataType::Timestamp(TimeUnit::Nanosecond, None),
        PrimitiveType::TimestamptzNs => DataType::Timestamp(TimeUnit::Nanosecond, Some(UTC.into())),
        PrimitiveType::String => DataType::Utf8,
        PrimitiveType::Uuid => DataType::FixedSizeBinary(16),
        PrimitiveType::Fixed(length) => {
            DataType::FixedSizeBinary(length.try_into().map_err(too_large)?)
        }
        PrimitiveType::Binary => DataType::Binary,
    })
}

/// The Iceberg field for a declared column. It and the fields inside it get the ids after `last_id`.
pub(crate) fn iceberg_field(field: &Field, last_id: &mut i32) -> Result<NestedField> {
    *last_id += 1;
    let id = *last_id;
    let inner = children(field.data_type()).iter().map(|f| iceberg_field(f, last_id).map(Arc::new));
    let inner = inner.collect::<Result<Vec<_>>>()?;
    let field_type = match (field.data_type(), inner.as_slice()) {
        (DataType::Struct(_), _) => Type::Struct(StructType::new(inner)),
        (DataType::List(_), [element]) => Type::List(ListType::new(Arc::clone(element))),
        (DataType::Map(..), [key, value]) => {
            Type::Map(MapType::new(Arc::clone(key), Arc::clone(value)))
        }
        (primitive, _) => Type::Primitive(iceberg_primitive(primitive)?),
    };
    Ok(NestedField::new(id, field.name(), field_type, !field.is_nullable()))
}

fn iceberg_primitive(data_type: &DataType) -> Result<PrimitiveType> {
    Ok(match *data_type {
        DataType::Boolean => PrimitiveType::Boolean,
        DataType::Int8 | DataType::Int16 | DataType::Int32 => PrimitiveType::Int,
        DataType::Int64 => PrimitiveType::Long,
        DataType::Float32 => PrimitiveType::Float,
        DataType::Float64 => PrimitiveType::Double,
        DataType::Decimal128(precision, scale @ 0..) => PrimitiveType::Decimal {
            precision: precision.into(),
            scale: scale.unsigned_abs().into(),
        },
        DataType::Date32 => PrimitiveType::Date,
        DataType::Timestamp(_, None) => PrimitiveType::Timestamp,
        DataType::Timestamp(_, Some(_)) => PrimitiveType::Timestamptz,
        DataType::Utf8 => PrimitiveType::String,
        DataType::Binary => PrimitiveType::Binary,
        _ => return Err(Error::unsupported(format!("Iceberg has no type for {data_type}"))),
    })
}

/// The fields directly inside a type, in the order of their Arrow twins.
pub(crate) fn inner_fields(field_type: &Type) -> Vec<&NestedFieldRef> {
    match field_type {
        Type::Struct(inner) => inner.fields().iter().collect(),
        Type::List(list) => vec![&list.element_field],
        Type::Map(map) => vec![&map.key_field, &map.value_field],
        Type::Primitive(_) | Type::Variant(_) => Vec::new(),
    }
}

/// A field's type in Spark's spelling, or in Iceberg's where Spark has none.
pub(crate) fn spark_type_name(field: &NestedField) -> String {
    use PrimitiveType::{Fixed, TimestampNs, TimestamptzNs, Uuid};
    let spark = match field.field_type.as_primitive_type() {
        Some(Uuid | Fixed(_) | TimestampNs | TimestamptzNs) => None,
        _ => arrow_field(field, Ids::Omit).and_then(|field| type_name(field.data_type())).ok(),
    };
    spark.unwrap_or_else(|| field.field_type.to_string())
}

/// How to find each column of `schema` in a data file: by id, or by the table's name mapping in a
/// file that came from Hive.
pub(crate) fn field_matches(state: &TableState, schema: &Schema) -> Result<Vec<FieldMatch>> {
    fn collect(field: &MappedField, names: &mut HashMap<i32, Vec<String>>) {
        names.extend(field.field_id().map(|id| (id, field.names().to_vec())));
        field.fields().iter().for_each(|inner| collect(inner, names));
    }
    fn matcher(field: &NestedField, names: &HashMap<i32, Vec<String>>) -> Result<FieldMatch> {
        let inner = inner_fields(&field.field_type).into_iter().map(|inner| matcher(inner, names));
        Ok(FieldMatch {
            id: Some(field.id),
            names: names.get(&field.id).cloned().unwrap_or_default(),
            default: default_value(field, field.initial_default.as_ref())?,
            size: None,
            children: inner.collect::<Result<_>>()?,
        })
    }
    let mut names = HashMap::new();
    if let Some(json) = state.text(NAME_MAPPING) {
        let mapping: NameMapping = json.parse().map_err(corrupt)?;
        mapping.fields().iter().for_each(|field| collect(field, &mut names));
    }
    schema.as_struct().fields().iter().map(|field| matcher(field, &names)).collect()
}

/// A field's position among `fields` and then in each struct on the way to it, and its type.
pub(crate) fn locate(fields: &[NestedFieldRef], id: i32) -> Option<(Vec<usize>, &Type)> {
    fields.iter().enumerate().find_map(|(position, field)| {
        let (mut path, source) = match &*field.field_type {
            source if field.id == id => (Vec::new(), source),
            Type::Struct(inner) => locate(inner.fields(), id)?,
            _ => return None,
        };
        path.insert(0, position);
        Some((path, source))
    })
}

/// The values at `path` inside a column of structs.
pub(crate) fn field_at(column: &ArrayRef, path: &[usize]) -> Result<ArrayRef> {
    // The fields of a NULL struct hold anything.
    path.iter().try_fold(Arc::clone(column), |values, &position| {
        Ok(nullif(values.as_struct().column(position), &is_null(&values)?)?)
    })
}
