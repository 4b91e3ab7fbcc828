//! Single values, between Iceberg's literals and stored bytes, and Arrow.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Decimal128Array, FixedSizeBinaryArray, Float32Array,
    Float64Array, Int32Array, Int64Array, StringArray, make_array,
};
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use iceberg::spec::{Literal, NestedField, PrimitiveLiteral, PrimitiveType};
use lakeway_core::{Error, Result};

use crate::schema::arrow_primitive;

/// Decodes values in Iceberg's single-value serialization, as bounds are stored. One that does not
/// fit the type, as after a promotion from date to timestamp, is NULL: unknown.
pub(crate) fn decode<'a>(
    values: impl Iterator<Item = Option<&'a [u8]>>,
    primitive: &PrimitiveType,
) -> Result<ArrayRef> {
    let int = |bytes: &[u8]| bytes.try_into().ok().map(i32::from_le_bytes);
    let long = |bytes: &[u8]| bytes.try_into().ok().map(i64::from_le_bytes);
    let float = |bytes: &[u8]| bytes.try_into().ok().map(f32::from_le_bytes);
    let double = |bytes: &[u8]| bytes.try_into().ok().map(f64::from_le_bytes);
    let data_type = arrow_primitive(primitive)?;
    let array: ArrayRef = match data_type {
        DataType::Boolean => {
            Arc::new(BooleanArray::from_iter(values.map(|v| Some(*v?.first()? != 0))))
        }
        DataType::Int32 | DataType::Date32 => {
            Arc::new(Int32Array::from_iter(values.map(|v| int(v?))))
        }
        DataType::Int64 => {
            Arc::new(Int64Array::from_iter(values.map(|v| long(v?).or(int(v?).map(i64::from)))))
        }
        DataType::Time64(_) | DataType::Timestamp(..) => {
            Arc::new(Int64Array::from_iter(values.map(|v| long(v?))))
        }
        DataType::Float32 => Arc::new(Float32Array::from_iter(values.map(|v| float(v?)))),
        DataType::Float64 => Arc::new(Float64Array::from_iter(
            values.map(|v| double(v?).or(float(v?).map(f64::from))),
        )),
        DataType::Decimal128(..) => {
            Arc::new(Decimal128Array::from_iter(values.map(|v| unscaled(v?))))
        }
        DataType::Utf8 => Arc::new(StringArray::from_iter(values.map(|v| str::from_utf8(v?).ok()))),
        DataType::FixedSizeBinary(length) => {
            let whole = values.map(|v| v.filter(|bytes| bytes.len() == length as usize));
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(whole, length)?)
        }
        _ => Arc::new(BinaryArray::from_iter(values)),
    };
    if *array.data_type() == data_type {
        return Ok(array);
    }
    Ok(make_array(array.to_data().into_builder().data_type(data_type).build()?))
}

/// Big-endian two's complement, in as few bytes as the writer liked.
fn unscaled(bytes: &[u8]) -> Option<i128> {
    let mut extended = [if *bytes.first()? >= 0x80 { 0xff } else { 0 }; 16];
    extended[16usize.checked_sub(bytes.len())?..].copy_from_slice(bytes);
    Some(i128::from_be_bytes(extended))
}

/// A default of `field`, as the table's metadata gives it.
pub(crate) fn default_value(
    field: &NestedField,
    default: Option<&Literal>,
) -> Result<Option<ScalarValue>> {
    match (default, field.field_type.as_primitive_type()) {
        (None, _) => Ok(None),
        (Some(Literal::Primitive(literal)), Some(primitive)) => {
            scalar(literal, primitive).map(Some)
        }
        _ => Err(Error::unsupported(format!("field `{}` has a nested default value", field.name))),
    }
}

fn scalar(literal: &PrimitiveLiteral, primitive: &PrimitiveType) -> Result<ScalarValue> {
    let bytes = match literal {
        PrimitiveLiteral::Boolean(value) => vec![u8::from(*value)],
        PrimitiveLiteral::Int(value) => value.to_le_bytes().into(),
        PrimitiveLiteral::Long(value) => value.to_le_bytes().into(),
        PrimitiveLiteral::Float(value) => value.to_le_bytes().into(),
        PrimitiveLiteral::Double(value) => value.to_le_bytes().into(),
        PrimitiveLiteral::String(value) => value.as_bytes().into(),
        PrimitiveLiteral::Binary(value) => value.clone(),
        PrimitiveLiteral::Int128(value) => value.to_be_bytes().into(),
        PrimitiveLiteral::UInt128(value) => value.to_be_bytes().into(),
        PrimitiveLiteral::AboveMax | PrimitiveLiteral::BelowMin => {
            return Err(Error::corrupt(format!("a value is out of the range of {primitive}")));
        }
    };
    Ok(ScalarValue::try_from_array(&decode([Some(&*bytes)].into_iter(), primitive)?, 0)?)
}

/// A value in Iceberg's single-value serialization; `None` for NULL.
pub(crate) fn encode(value: &ScalarValue) -> Option<Vec<u8>> {
    use ScalarValue::*;
    Some(match value {
        Boolean(Some(value)) => vec![u8::from(*value)],
        Int32(Some(value)) | Date32(Some(value)) => value.to_le_bytes().into(),
        Int64(Some(value))
        | Time64Microsecond(Some(value))
        | TimestampMicrosecond(Some(value), _)
        | TimestampNanosecond(Some(value), _) => value.to_le_bytes().into(),
        Float32(Some(value)) => value.to_le_bytes().into(),
        Float64(Some(value)) => value.to_le_bytes().into(),
        Decimal128(Some(value), ..) => {
            let sign_bits = value.leading_zeros().max(value.leading_ones());
            value.to_be_bytes()[(sign_bits as usize - 1) / 8..].into()
        }
        Utf8(Some(value)) => value.as_bytes().into(),
        Binary(Some(value)) | FixedSizeBinary(_, Some(value)) => value.clone(),
        _ => return None,
    })
}
