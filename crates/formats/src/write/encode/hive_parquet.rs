//! Parquet in the types that Hive 2 and 3 read.
//!
//! Arrow's writer cannot write INT96. But its pages are those of 12 fixed bytes, so they are written
//! as such, and the footer is then written again with the true type.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray, RecordBatch};
use datafusion::arrow::datatypes::{
    DataType, FieldRef, Schema, SchemaRef, TimeUnit, TimestampMicrosecondType,
};
use datafusion::parquet::arrow::ArrowSchemaConverter;
use datafusion::parquet::basic::{Encoding, LogicalType, Type as Physical};
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetMetaDataWriter,
};
use datafusion::parquet::file::properties::{EnabledStatistics, WriterProperties};
use datafusion::parquet::schema::types::{SchemaDescPtr, SchemaDescriptor, Type, TypePtr};
use lakeway_core::{Error, Result};

use super::parquet::ParquetEncoder;
use super::{Encoder, encoding_error};
use crate::calendar::MICROS_PER_DAY;
use crate::convert::{map_leaf_types, map_leaves, retyped};

const INT96_BYTES: i32 = 12;

/// The Julian day number of 1970-01-01.
const EPOCH_DAY: i64 = 2_440_588;

pub(super) struct HiveParquetEncoder {
    inner: ParquetEncoder,
    /// With bytes in place of instants.
    schema: SchemaRef,
    declared: SchemaDescPtr,
}

impl HiveParquetEncoder {
    pub(super) fn new(schema: &SchemaRef, properties: &WriterProperties) -> Result<Self> {
        let usual = ArrowSchemaConverter::new().convert(schema).map_err(encoding_error)?;
        let with_instants_as = |physical| {
            let root = hive_type(&usual.root_schema_ptr(), physical).map_err(encoding_error)?;
            Ok::<_, Error>(SchemaDescriptor::new(root))
        };
        let declared = Arc::new(with_instants_as(Physical::INT96)?);
        let mut properties = properties.clone().into_builder();
        for column in declared.columns().iter().filter(|c| c.physical_type() == Physical::INT96) {
            properties = properties
                .set_column_statistics_enabled(column.path().clone(), EnabledStatistics::None)
                .set_column_encoding(column.path().clone(), Encoding::PLAIN);
        }
        let schema =
            Arc::new(Schema::new(schema.fields().iter().map(as_written).collect::<Vec<_>>()));
        let written = with_instants_as(Physical::FIXED_LEN_BYTE_ARRAY)?;
        let inner = ParquetEncoder::new(&schema, &properties.build(), Some(written))?;
        Ok(Self { inner, schema, declared })
    }
}

impl Encoder for HiveParquetEncoder {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = batch.columns().iter().zip(self.schema.fields());
        let columns =
            columns.map(|(values, field)| map_leaves(values, field.data_type(), &mut int96));
        let columns = columns.collect::<Result<_>>()?;
        self.inner.write(&RecordBatch::try_new(Arc::clone(&self.schema), columns)?)
    }

    fn output(&mut self) -> &mut Vec<u8> {
        self.inner.output()
    }

    fn pending_size(&self) -> usize {
        self.inner.pending_size()
    }

    fn buffered(&self) -> usize {
        self.inner.buffered()
    }

    fn flush(&mut self) -> Result<()> {
        self.inner.flush()
    }

    fn finish(&mut self) -> Result<Option<ParquetMetaData>> {
        self.inner.finish()?;
        let output = self.inner.output();
        let lost = || Error::failed("the Parquet writer gave no footer");
        let (body, &[a, b, c, d, ..]) = output.split_last_chunk::<8>().ok_or_else(lost)?;
        let length = u32::from_le_bytes([a, b, c, d]) as usize;
        let start = body.len().checked_sub(length).ok_or_else(lost)?;
        let options = ParquetMetaDataOptions::new()
            .with_schema(Arc::clone(&self.declared))
            .with_encoding_stats_as_mask(false);
        let footer =
            ParquetMetaDataReader::decode_metadata_with_options(&body[start..], Some(&options));
        let footer = footer.map_err(encoding_error)?;
        output.truncate(start);
        ParquetMetaDataWriter::new(output, &footer).finish().map_err(encoding_error)?;
        Ok(Some(footer))
    }
}

fn hive_type(usual: &TypePtr, instants: Physical) -> Result<TypePtr, ParquetError> {
    let info = usual.get_basic_info();
    let leaf = |physical| {
        Type::primitive_type_builder(info.name(), physical).with_repetition(info.repetition())
    };
    let changed = match (&**usual, info.logical_type_ref()) {
        (Type::GroupType { basic_info, fields }, _) => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(|f| hive_type(f, instants)).collect::<Result<_, _>>()?,
        },
        (_, Some(LogicalType::Timestamp(kind))) if kind.is_adjusted_to_u_t_c => leaf(instants)
            .with_length(if instants == Physical::INT96 { -1 } else { INT96_BYTES })
            .build()?,
        (
            &Type::PrimitiveType { precision, scale, .. },
            Some(decimal @ LogicalType::Decimal { .. }),
        ) => {
            let largest = 10_u128.pow(precision.unsigned_abs()) - 1;
            leaf(Physical::FIXED_LEN_BYTE_ARRAY)
                .with_length((largest.ilog2() + 2).div_ceil(8).cast_signed())
                .with_logical_type(Some(decimal.clone()))
                .with_precision(precision)
                .with_scale(scale)
                .build()?
        }
        _ => return Ok(Arc::clone(usual)),
    };
    Ok(Arc::new(changed))
}

fn as_written(field: &FieldRef) -> FieldRef {
    let data_type = map_leaf_types(field.data_type(), &mut |leaf| match leaf {
        DataType::Timestamp(_, Some(_)) => DataType::FixedSizeBinary(INT96_BYTES),
        other => other.clone(),
    });
    retyped(field, data_type)
}

/// Instants as nanoseconds of the day, and then the day.
fn int96(values: &ArrayRef, _: &DataType) -> Result<ArrayRef> {
    if !matches!(values.data_type(), DataType::Timestamp(TimeUnit::Microsecond, Some(_))) {
        return Ok(Arc::clone(values));
    }
    let mut bytes = Vec::with_capacity(values.len() * INT96_BYTES as usize);
    for micros in values.as_primitive::<TimestampMicrosecondType>().values() {
        bytes.extend((micros.rem_euclid(MICROS_PER_DAY) * 1000).to_le_bytes());
        bytes.extend(((micros.div_euclid(MICROS_PER_DAY) + EPOCH_DAY) as i32).to_le_bytes());
    }
    Ok(Arc::new(FixedSizeBinaryArray::try_new(INT96_BYTES, bytes.into(), values.nulls().cloned())?))
}
