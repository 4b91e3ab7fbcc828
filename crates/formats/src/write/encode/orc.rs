//! ORC, by `orc-rust`. Its writer cannot move between threads, so each stripe is written as a file
//! of its own, and their bodies are joined under one footer.

use std::sync::Arc;

use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, to_ffi};
use arrow_59::ffi as ffi_59;
use bytes::Bytes;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DataType, Date32Type, FieldRef, Schema, SchemaRef, TimeUnit, TimestampMicrosecondType,
};
use datafusion::parquet::file::metadata::ParquetMetaData;
use lakeway_core::types::type_name;
use lakeway_core::{Error, Result, ResultExt};
use orc_rust::ArrowWriterBuilder;
use orc_rust::compression::CompressionType;
use orc_rust::proto::{CalendarKind, ColumnStatistics, Footer, PostScript};
use prost::Message;
use serde::{Deserialize, Serialize};

use super::{Encoder, encoding_error};
use crate::calendar::{MICROS_PER_DAY, julian_day};
use crate::convert::retyped;
use crate::decode::orc::parse_tail;

const MAGIC: &[u8] = b"ORC";

/// Rows are held until they take this much memory.
const STRIPE_BYTES: usize = 64 << 20;

/// The first that a writer other than Java's may claim. Hive 2 fails on the one of `orc-rust`.
const WRITER_VERSION: u32 = 6;

/// The codec of an ORC file.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[expect(missing_docs, reason = "they are ORC's names")]
pub enum OrcCompression {
    None,
    Zlib,
    Snappy,
    Lz4,
    Zstd,
}

impl OrcCompression {
    /// By the name that Hive and Spark give it, in any case.
    pub fn parse(codec: &str) -> Result<Self> {
        Ok(match codec.trim().to_ascii_lowercase().as_str() {
            "none" | "uncompressed" => Self::None,
            "zlib" => Self::Zlib,
            "snappy" => Self::Snappy,
            "lz4" => Self::Lz4,
            "zstd" => Self::Zstd,
            _ => return Err(Error::unsupported(format!("cannot write the compression `{codec}`"))),
        })
    }

    fn apply<W: std::io::Write>(self, builder: ArrowWriterBuilder<W>) -> ArrowWriterBuilder<W> {
        let codec = match self {
            Self::None => return builder,
            Self::Zlib => CompressionType::Zlib,
            Self::Snappy => CompressionType::Snappy,
            Self::Lz4 => CompressionType::Lz4,
            Self::Zstd => CompressionType::Zstd,
        };
        builder.with_compression(codec)
    }
}

pub(super) fn stored_type(data_type: &DataType) -> Result<DataType> {
    use DataType::*;
    match data_type {
        Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Date32 => {
            Ok(data_type.clone())
        }
        Utf8 | Utf8View => Ok(Utf8),
        Binary | BinaryView => Ok(Binary),
        Timestamp(TimeUnit::Microsecond, Some(_)) => Ok(Timestamp(TimeUnit::Microsecond, None)),
        _ => Err(Error::unsupported(format!(
            "{} cannot be written to ORC files; Parquet takes every type",
            type_name(data_type)?
        ))),
    }
}

pub(super) struct OrcEncoder {
    schema: SchemaRef,
    compression: OrcCompression,
    held: Vec<RecordBatch>,
    held_bytes: usize,
    /// How many NULLs each column has had.
    nulls: Vec<u64>,
    output: Vec<u8>,
    script: PostScript,
    footer: Footer,
}

impl OrcEncoder {
    pub(super) fn new(schema: &SchemaRef, compression: OrcCompression) -> Result<Self> {
        let stored = |field: &FieldRef| Ok(retyped(field, stored_type(field.data_type())?));
        let fields: Vec<_> = schema.fields().iter().map(stored).collect::<Result<_>>()?;
        let schema = Arc::new(Schema::new(fields));
        let (script, footer) = parse_tail(&encode(&schema, compression, Vec::new())?)?;
        let (output, nulls) = (MAGIC.to_vec(), vec![0; schema.fields().len()]);
        Ok(Self {
            schema,
            compression,
            held: Vec::new(),
            held_bytes: 0,
            nulls,
            output,
            script,
            footer,
        })
    }
}

fn encode(schema: &SchemaRef, codec: OrcCompression, batches: Vec<RecordBatch>) -> Result<Bytes> {
    let mut file = Vec::new();
    let schema = to_arrow_59(RecordBatch::new_empty(Arc::clone(schema)))?.schema();
    let builder = codec.apply(ArrowWriterBuilder::new(&mut file, schema));
    let mut writer = builder.try_build().map_err(encoding_error)?;
    for batch in batches {
        writer.write(&to_arrow_59(batch)?).map_err(encoding_error)?;
    }
    writer.close().map_err(encoding_error)?;
    Ok(file.into())
}

/// `orc-rust` is built on an older Arrow. This passes a batch across without a copy.
#[expect(unsafe_code)]
fn to_arrow_59(batch: RecordBatch) -> Result<arrow_59::array::RecordBatch> {
    let (array, schema) = to_ffi(&StructArray::from(batch).into_data())?;
    // SAFETY: both versions' structs are those of the Arrow C data interface, and were just made
    // from a valid array.
    let data = unsafe {
        let array: ffi_59::FFI_ArrowArray = std::mem::transmute::<FFI_ArrowArray, _>(array);
        let schema: ffi_59::FFI_ArrowSchema = std::mem::transmute::<FFI_ArrowSchema, _>(schema);
        ffi_59::from_ffi(array, &schema)
    };
    Ok(arrow_59::array::StructArray::from(data.map_err(encoding_error)?).into())
}

impl Encoder for OrcEncoder {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let column = |(values, field): (&ArrayRef, &FieldRef)| {
            in_julian_calendar(cast(values, field.data_type())?)
                .context(|| format!("column `{}`", field.name()))
        };
        let columns = batch.columns().iter().zip(self.schema.fields()).map(column);
        let batch =
            RecordBatch::try_new(Arc::clone(&self.schema), columns.collect::<Result<_>>()?)?;
        for (values, nulls) in batch.columns().iter().zip(&mut self.nulls) {
            *nulls += values.null_count() as u64;
            self.held_bytes += values.to_data().get_slice_memory_size()?;
        }
        self.held.push(batch);
        if self.held_bytes < STRIPE_BYTES { Ok(()) } else { self.flush() }
    }

    fn output(&mut self) -> &mut Vec<u8> {
        &mut self.output
    }

    fn pending_size(&self) -> usize {
        self.held_bytes / 4
    }

    fn buffered(&self) -> usize {
        self.held_bytes
    }

    fn flush(&mut self) -> Result<()> {
        self.held_bytes = 0;
        let file = encode(&self.schema, self.compression, std::mem::take(&mut self.held))?;
        let (_, part) = parse_tail(&file)?;
        self.output.extend_from_slice(&file[MAGIC.len()..part.content_length() as usize]);
        let shift = self.footer.content_length() - MAGIC.len() as u64;
        self.footer.content_length = Some(shift + part.content_length());
        self.footer.number_of_rows = Some(self.footer.number_of_rows() + part.number_of_rows());
        for mut stripe in part.stripes {
            stripe.offset = Some(stripe.offset() + shift);
            self.footer.stripes.push(stripe);
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<Option<ParquetMetaData>> {
        self.flush()?;
        // Hive plans its splits from these, and fails without them. The first is of the rows.
        let rows = self.footer.number_of_rows();
        let counts = |&nulls: &u64| ColumnStatistics {
            number_of_values: Some(rows - nulls),
            has_null: Some(nulls > 0),
            ..ColumnStatistics::default()
        };
        self.footer.statistics = std::iter::once(&0).chain(&self.nulls).map(counts).collect();
        self.footer.set_calendar(CalendarKind::JulianGregorian);
        let (footer, start) = (self.footer.encode_to_vec(), self.output.len());
        match self.script.compression_block_size {
            None => self.output.extend(footer),
            Some(size) => {
                for block in footer.chunks(size as usize) {
                    // The low bit says that the block is not compressed.
                    self.output.extend(&(block.len() << 1 | 1).to_le_bytes()[..3]);
                    self.output.extend(block);
                }
            }
        }
        self.script.footer_length = Some((self.output.len() - start) as u64);
        self.script.metadata_length = Some(0);
        self.script.writer_version = Some(WRITER_VERSION);
        self.output.extend(self.script.encode_to_vec());
        self.output.push(self.script.encoded_len() as u8);
        Ok(None)
    }
}

fn in_julian_calendar(values: ArrayRef) -> Result<ArrayRef> {
    let julian = |day: i64| {
        julian_day(day).ok_or_else(|| {
            Error::unsupported("Hive's calendar has no days between 1582-10-04 and 1582-10-15")
        })
    };
    Ok(match values.data_type() {
        DataType::Date32 => {
            let days = values.as_primitive::<Date32Type>();
            Arc::new(
                days.try_unary::<_, Date32Type, _>(|day| julian(day.into()).map(|d| d as i32))?,
            )
        }
        DataType::Timestamp(..) => {
            let times = values.as_primitive::<TimestampMicrosecondType>();
            Arc::new(times.try_unary::<_, TimestampMicrosecondType, Error>(|micros| {
                let day = micros.div_euclid(MICROS_PER_DAY);
                Ok(micros.saturating_add((julian(day)? - day) * MICROS_PER_DAY))
            })?)
        }
        _ => values,
    })
}
